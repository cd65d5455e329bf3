op: row_fill
inputs:
  x: {shape: [N], dtype: [float32]}
outputs:
  y: {like: x}
op_api:
  internal_formats: true
  steps: aclnnRowFill(x, y)
