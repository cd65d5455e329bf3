# yaml-language-server: $schema=../../generated/opspec.schema.json
# Sources, in ops-nn: rms_norm_def.cpp, rms_norm_tiling.cpp, the same two for the gradient, and the kernels' pages.
# The definitions have the 910A family, although the pages leave it out.
kernels:
  aclnnRmsNorm:
    params: x, gamma, double epsilon, out y, out rstd
    socs: [Ascend910A, Ascend310P, A2, A3, Ascend950]
    complete: true
    requires:
      - is_soc_float(x.dtype) and is_normalised_by(x, gamma) and epsilon >= 0
      - is_like(y, x) and is_float32_of(rstd, statistics_shape(x.shape, gamma.ndim))
      - gamma.dtype == x.dtype or (gamma.dtype == float32 and soc in [A2, A3, Ascend950])
      - soc not in Ascend310P or x.shape[-1] * itemsize(x.dtype) >= 32
    model: y, rstd = reference.npu_rms_norm(x, gamma, epsilon)

  aclnnRmsNormGrad:
    params: dy, x, rstd, gamma, out dx, out dgamma
    socs: [Ascend910A, Ascend310P, A2, A3, Ascend950]
    complete: true
    requires:
      - is_soc_float(x.dtype) and is_normalised_by(x, gamma) and is_like(dy, x)
      - rstd.dtype == float32 and rstd.numel() * gamma.numel() == x.numel()
      - is_like(dx, x) and is_float32_of(dgamma, gamma.shape)
      - gamma.dtype == x.dtype or (gamma.dtype == float32 and soc in [A2, A3, Ascend950])
      - soc not in Ascend310P or x.shape[-1] * itemsize(x.dtype) >= 32
      - soc not in Ascend910A or gamma.numel() % 64 == 0
      - soc in Ascend950 or x.numel() > 0
    model: dx, dgamma = reference.npu_rms_norm_backward(dy, x, gamma, rstd)
