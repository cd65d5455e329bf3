op: flip
inputs:
  x: {shape: [N], dtype: [float32]}
outputs:
  y: {like: x, differentiable: false}
op_api:
  steps: aclnnFlipSign(x, y)
reference: y = -x
oracle: |
  from helpers import negated
  y = negated(x)
