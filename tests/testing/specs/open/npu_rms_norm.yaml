op: npu_rms_norm
inputs: {self: Tensor, gamma: Tensor, epsilon: float = 1e-06}
outputs:
  y: {like: self}
  rstd: {shape: "statistics_shape(self.shape, gamma.ndim)", dtype: float32}
op_api:
  steps: aclnnRmsNorm(self, gamma, epsilon, y, rstd)
domain: kernels
reference: kernels
