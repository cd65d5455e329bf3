# Wrong: the model refuses this `rstd`, and takes that of torch_npu's op.
op: npu_gemma_rms_norm
inputs: {self: Tensor, gamma: Tensor, epsilon: float = 1e-06}
outputs:
  y: {like: self}
  rstd: {shape: [77], dtype: float32}
op_api:
  steps: aclnnGemmaRmsNorm(self, gamma, epsilon, y, rstd)
domain: kernels
reference: kernels
