op: packed
doc: Keeps its input's layout, and hands its kernel any strides.
inputs:
  x: {dtype: [float32]}
outputs:
  y: {like: x, strides: x}
op_api:
  steps: aclnnFormsPacked(x, y)
reference: y = x + 1
