# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_rms_norm_backward
doc: The gradients of npu_rms_norm.

inputs:
  dy: {shape: [...batch, ...norm], dtype: [float32, float16, bfloat16]}
  self: {like: dy}
  gamma: {shape: [...norm], dtype: [float32, float16, bfloat16]}
  rstd: {shape: "batch + [1] * len(norm)", dtype: float32}
where:
  - gamma.ndim >= 1 and self.ndim <= 8 and gamma.numel() > 0
  - gamma.dtype in [self.dtype, float32]
sizes:
  norm: [[16], [2, 32]]

outputs:
  dx: {like: self}
  dgamma: {shape: gamma.shape, dtype: float32}

op_api:
  fallback: acl_op
  formats: ND
  steps: aclnnRmsNormGrad(dy, self, rstd, gamma, dx, dgamma)
acl_op: hand_written
waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.

reference: |
  h = self * rstd
  t = dy * gamma
  dx = rstd * (t - h * (t * h).mean(list(range(-gamma.ndim, 0)), keepdim=True))
  dgamma = (dy * h).sum_to_size(gamma.shape)

prepare: rstd = reference.npu_rms_norm(self, gamma, 1e-3)[1]
oracle: dx, dgamma = torch.autograd.grad(F.rms_norm(self, gamma.shape, gamma, 1e-3), [self, gamma], dy)
