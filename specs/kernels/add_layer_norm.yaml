# yaml-language-server: $schema=../../generated/opspec.schema.json
# Sources, in ops-nn: add_layer_norm_def.cpp, add_layer_norm_tiling.cpp and, for the 950, add_layer_norm_tiling_arch35.cpp;
# the same three for the gradient; and aclnnAddLayerNorm.md. The aclop kernels go through the same tiling code.
kernels:
  aclnnAddLayerNorm:
    doc: On the 310P, CANN says that mean and rstd are invalid, so the model leaves them unwritten.
    params: x1, x2, gamma, beta, bias?, double epsilon, bool additional_output, out y, out mean, out rstd, out x
    socs: [Ascend310P, A2, A3, Ascend950]
    complete: true
    requires:
      - is_soc_float(x1.dtype) and is_soc_float(x2.dtype) and is_soc_float(gamma.dtype)
      - &shapes is_normalised_by(x1, gamma) and x2.shape == x1.shape
      - is_like(beta, gamma) and (bias is None or bias.shape == gamma.shape or bias.shape == x1.shape)
      - x1.dtype == x2.dtype or x1.dtype == float32 or x2.dtype == float32
      - gamma.dtype == y.dtype or gamma.dtype == float32
      - soc not in Ascend310P or (x1.dtype == x2.dtype == gamma.dtype and x1.shape[-1] * itemsize(x1.dtype) >= 32)
      - &sums y.shape == x1.shape and y.dtype == promote(x1.dtype, x2.dtype) and is_like(x, y)
      - &statistics is_float32_of(mean, statistics_shape(x1.shape, gamma.ndim)) and is_like(rstd, mean)
    model: |
      y, mean, rstd, x = reference.npu_add_layer_norm(x1, x2 if bias is None else x2 + bias, gamma, beta, epsilon)
      x = x if additional_output else None
      if env.family == "Ascend310P":
          mean = rstd = None

  AddLayerNorm:
    params: x1, x2, gamma, beta, out y, out mean, out rstd, out x, float epsilon, bool additional_output
    named_slots: true
    requires: [*shapes, *sums, *statistics]
    model: |
      y, mean, rstd, x = reference.npu_add_layer_norm(x1, x2, gamma, beta, epsilon)
      x = x if additional_output else None
      if env.family == "Ascend310P":
          mean = rstd = None

  aclnnAddLayerNormGrad:
    params: dy, x1, x2, rstd, mean, gamma, dsum?, out dx, out dgamma, out dbeta
    socs: [Ascend310P, A2, A3, Ascend950]
    complete: true
    requires:
      - is_soc_float(dy.dtype) and dy.numel() > 0 and (dsum is None or is_like(dsum, dy))
      - *shapes
      - &one_dtype is_like(x1, dy) and is_like(x2, dy) and gamma.dtype == dy.dtype
      - *statistics
      - &grads is_like(dx, dy) and is_float32_of(dgamma, gamma.shape) and is_like(dbeta, dgamma)
    model: &backward |
      rstd, mean = (each.flatten(-gamma.ndim) for each in (rstd, mean))
      dx, dgamma, dbeta = reference.npu_add_layer_norm_backward(dy, x1, x2, rstd, mean, gamma, dsum)

  AddLayerNormGrad:
    params: dy, x1, x2, rstd, mean, gamma, dsum, out dx, out dgamma, out dbeta
    named_slots: true
    requires: [*shapes, *one_dtype, *statistics, *grads]
    model: *backward
