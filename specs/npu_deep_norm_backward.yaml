# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_deep_norm_backward
doc: The gradients of DeepNorm, which layer-normalises alpha * x + gx over gamma's axes.

inputs:
  dy: {shape: [...batch, ...norm], dtype: [float32, float16, bfloat16]}
  x: {like: dy}
  gx: {like: dy}
  gamma: {shape: [...norm], dtype: dy.dtype}
  mean: {shape: "batch + [1] * len(norm)", dtype: float32}
  rstd: {like: mean}
  alpha: {type: float = 0.3, samples: [0.3, 2.0]}
where:
  - 1 <= gamma.ndim < dy.ndim <= 8 and dy.numel() > 0

outputs:
  dx: {like: x}
  dgx: {like: gx}
  dbeta: {shape: gamma.shape, dtype: float32}
  dgamma: {like: dbeta}

op_api:
  fallback: acl_op
  formats: &formats {dx: x, dgx: gx, dbeta: gamma, dgamma: gamma}
  steps: aclnnDeepNormGrad(dy, x, gx, gamma, mean, rstd, alpha, dx, dgx, dbeta, dgamma)
acl_op:
  formats: *formats
  steps: aclop.DeepNormGrad(dy, x, gx, gamma, mean, rstd, out=[dx, dgx, dbeta, dgamma], alpha=alpha)

reference: |
  dims = list(range(-gamma.ndim, 0))
  h = (alpha * x + gx - mean) * rstd
  t = dy * gamma
  dgx = rstd * (t - t.mean(dims, keepdim=True) - h * (t * h).mean(dims, keepdim=True))
  dx = alpha * dgx
  dbeta = dy.sum_to_size(gamma.shape)
  dgamma = (dy * h).sum_to_size(gamma.shape)
prepare: _, mean, rstd = torch.native_layer_norm(alpha * x + gx, gamma.shape, None, None, 1e-3)
oracle: |
  beta = torch.zeros_like(gamma, requires_grad=True)
  y = F.layer_norm(alpha * x + gx, gamma.shape, gamma, beta, 1e-3)
  dx, dgx, dbeta, dgamma = torch.autograd.grad(y, [x, gx, beta, gamma], dy)

waive:
  unsupported-kernel: The vendor's adapter also leaves those SoCs to the kernel, and they may have the aclop one.
