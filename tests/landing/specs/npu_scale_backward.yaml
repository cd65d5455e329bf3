op: npu_scale_backward
doc: The checkout lacks it.
symint: true
inputs:
  grad: Tensor
  size: "SymInt[]"
  factor: float
outputs:
  dx: {shape: size, dtype: grad.dtype}
op_api:
  steps: aclnnSampleScaleGrad(grad, factor, dx)
