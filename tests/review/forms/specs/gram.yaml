op: gram
inputs:
  x: {shape: [rows, width], dtype: [float32]}
outputs:
  y: Tensor
op_api:
  steps: |
    wide = x.new_empty(x.shape, x.dtype)
    aclnnStretch(x, 2.0, wide)
    y = aten.mm(wide, aten.t(wide))
