# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_deep_norm
doc: DeepNorm, which layer-normalises alpha * x + gx over gamma's axes.

inputs:
  x: {shape: [...batch, ...norm], dtype: [float32, float16, bfloat16]}
  gx: {like: x}
  beta: {like: gamma}
  gamma: {shape: [...norm], dtype: x.dtype}
  alpha: {type: float = 0.3, samples: [0.3, 2.0]}
  epsilon: {type: float = 1e-06, samples: [1e-06, 0.1]}
let:
  stats_shape: statistics_shape(x.shape, gamma.ndim)
where:
  - 1 <= gamma.ndim < x.ndim <= 8 and gamma.numel() > 0

outputs:
  mean: {shape: stats_shape, dtype: float32, differentiable: false}
  rstd: {like: mean, differentiable: false}
  y: {like: x}

op_api:
  fallback: acl_op
  formats: x
  steps: aclnnDeepNorm(x, gx, beta, gamma, alpha, epsilon, mean, rstd, y)
acl_op:
  formats: x
  steps: aclop.DeepNorm(x, gx, beta, gamma, out=[mean, rstd, y], alpha=alpha, epsilon=epsilon)

backward:
  x, gx, beta, gamma: ops.npu_deep_norm_backward(grad_y, x, gx, gamma, mean, rstd, alpha)

reference: |
  dims = list(range(-gamma.ndim, 0))
  z = alpha * x + gx
  mean = z.mean(dims, keepdim=True)
  rstd = torch.rsqrt((z - mean).square().mean(dims, keepdim=True) + epsilon)
  y = (z - mean) * rstd * gamma + beta
oracle: y, mean, rstd = torch.native_layer_norm(alpha * x + gx, gamma.shape, gamma, beta, epsilon)

waive:
  unsupported-kernel: The vendor's adapter also leaves those SoCs to the kernel, and they may have the aclop one.
