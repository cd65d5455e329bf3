# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_rms_norm
doc: Divides self by its root mean square over gamma's axes, and scales it by gamma.
exposed: true

inputs:
  self: {shape: [...batch, ...norm], dtype: [float32, float16, bfloat16]}
  gamma: {shape: [...norm], dtype: [float32, float16, bfloat16]}
  epsilon: {type: float = 1e-06, min: 0, samples: [1e-06, 0.1]}
where:
  - gamma.ndim >= 1 and self.ndim <= 8 and gamma.numel() > 0
  - gamma.dtype in [self.dtype, float32]
sizes:
  norm: [[16], [2, 32]]
examples:
  - self=nz(f16[32, 32]), gamma=f16[32]
checks:
  - require: gamma.ndim <= self.ndim
    message: gamma has {gamma.ndim} dimensions, but the input has only {self.ndim}

outputs:
  y: {like: self}
  rstd:
    doc: The inverse root mean square.
    shape: statistics_shape(self.shape, gamma.ndim)
    dtype: float32
    differentiable: false

op_api:
  fallback: acl_op
  formats: ND
  steps: aclnnRmsNorm(self, gamma, epsilon, y, rstd)
acl_op: hand_written
waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.

backward:
  self, gamma: ops.npu_rms_norm_backward(grad_y, self, gamma, rstd)

reference: |
  rstd = torch.rsqrt(self.square().mean(list(range(-gamma.ndim, 0)), keepdim=True) + epsilon)
  y = self * rstd * gamma
oracle: |
  y = torch.nn.functional.rms_norm(self, gamma.shape, gamma, epsilon)
  norm = torch.linalg.vector_norm(self, dim=list(range(-gamma.ndim, 0)), keepdim=True)
  rstd = (norm**2 / gamma.numel() + epsilon) ** -0.5
