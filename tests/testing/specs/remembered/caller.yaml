op: caller
inputs:
  x: {shape: [N], dtype: [float32]}
outputs:
  y: {like: x, differentiable: false}
op_api:
  steps: y = op_api.callee(x)
reference: y = -x
