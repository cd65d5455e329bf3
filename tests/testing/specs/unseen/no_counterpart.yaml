op: no_counterpart
doc: An op that torch_npu lacks.
inputs:
  x: {dtype: [float32]}
outputs:
  y: {like: x}
op_api:
  steps: aclnnNeg(x, y)
