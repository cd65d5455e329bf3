# yaml-language-server: $schema=../../generated/opspec.schema.json
kernels:
  aclnnRmsNorm:
    params: x, gamma, double epsilon, out y, out rstd
    socs: [Ascend310P, A2, A3, Ascend950]
    requires:
      - y.dtype == x.dtype and rstd.dtype == float32
      - soc not in Ascend310P or x.dtype != bfloat16 and gamma.dtype == x.dtype
      - soc not in Ascend310P or x.shape[-1] * itemsize(x.dtype) >= 32
    model: y, rstd = reference.npu_rms_norm(x, gamma, epsilon)

  aclnnRmsNormGrad:
    params: dy, x, rstd, gamma, out dx, out dgamma
    socs: [Ascend310P, A2, A3, Ascend950]
    requires:
      - dx.dtype == x.dtype and rstd.dtype == float32 and dgamma.dtype == float32
      - soc not in Ascend310P or x.dtype != bfloat16 and gamma.dtype == x.dtype
      - soc not in Ascend310P or x.shape[-1] * itemsize(x.dtype) >= 32
    model: dx, dgamma = reference.npu_rms_norm_backward(dy, x, gamma, rstd)
