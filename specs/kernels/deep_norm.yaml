# yaml-language-server: $schema=../../generated/opspec.schema.json
# Sources, in ops-nn: deep_norm_def.cpp, deep_norm_tiling.cpp, deep_norm_tiling_arch35.cpp, and the same for the gradient.
kernels:
  aclnnDeepNorm:
    params: x, gx, beta, gamma, double alpha, double epsilon, out mean, out rstd, out y
    socs: [Ascend310P, A2, A3, Ascend950]
    complete: true
    requires:
      - is_soc_float(x.dtype) and gamma.ndim < x.ndim
      - &inputs is_like(gx, x) and is_like(beta, gamma) and gamma.dtype == x.dtype
      - &norm is_normalised_by(x, gamma)
      - &statistics is_float32_of(mean, statistics_shape(x.shape, gamma.ndim)) and is_like(rstd, mean)
      - is_like(y, x)
    model: &forward mean, rstd, y = reference.npu_deep_norm(x, gx, beta, gamma, alpha, epsilon)

  DeepNorm:
    params: x, gx, beta, gamma, out mean, out rstd, out y, float alpha, float epsilon
    named_slots: true
    requires: [*inputs, *norm, *statistics, "is_like(y, x)"]
    model: *forward

  aclnnDeepNormGrad:
    params: dy, x, gx, gamma, mean, rstd, double alpha, out dx, out dgx, out dbeta, out dgamma
    socs: [Ascend310P, A2, A3, Ascend950]
    complete: true
    requires:
      - is_soc_float(x.dtype) and gamma.ndim < x.ndim
      - &grad_inputs dy.numel() > 0 and is_like(dy, x) and is_like(gx, x) and gamma.dtype == x.dtype
      - *norm
      - *statistics
      - &grads is_like(dx, x) and is_like(dgx, x) and is_float32_of(dgamma, gamma.shape) and is_like(dbeta, dgamma)
    model: &backward dx, dgx, dbeta, dgamma = reference.npu_deep_norm_backward(dy, x, gx, gamma, mean, rstd, alpha)

  DeepNormGrad:
    params: dy, x, gx, gamma, mean, rstd, out dx, out dgx, out dbeta, out dgamma, float alpha
    named_slots: true
    requires: [*grad_inputs, *norm, *statistics, *grads]
    model: *backward
