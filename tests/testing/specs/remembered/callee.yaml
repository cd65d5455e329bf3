op: callee
inputs:
  x: {shape: [N], dtype: [float32]}
outputs:
  y: {like: x, differentiable: false}
op_api:
  steps: aclnnNeg(x, y)
reference: y = -x
