op: scale_shift
doc: Computes x * scale + shift + bias, and the sum of x over its last axis.
inputs:
  x: {shape: [...batch, H], dtype: [float32, float16]}
  scale: {shape: [H], dtype: x.dtype}
  shift: {like: scale}
  bias: float = 0.1
checks:
  - require: x.ndim >= 2
    message: expected at least 2 dimensions, but got {x.ndim}
outputs:
  y: {like: x}
  total: {shape: [...batch], dtype: float32, differentiable: false}
op_api:
  steps: aclnnScaleShift(x, scale, shift, bias, y, total)
reference: |
  y = x * scale + shift + bias
  total = x.sum(-1)
oracle: |
  y = torch.addcmul(shift + bias, x, scale)
  total = x @ torch.ones_like(scale)
backward:
  x: grad_y * scale
  scale: (grad_y * x).sum_to_size(scale.shape)
  shift: grad_y.sum_to_size(shift.shape)
