op: borrower
inputs:
  x: {shape: [N], dtype: [float32]}
outputs:
  y: {like: x, differentiable: false}
op_api:
  steps: aclnnMuls(x, -1.0, y)
reference: y = reference.callee(x)
