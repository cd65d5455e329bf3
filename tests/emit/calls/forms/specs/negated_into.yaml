op: negated_into
doc: Its schema is spelled as teams write theirs, and it returns nothing.
inputs:
  x: {dtype: [float32]}
  target: {type: Tensor!, like: x}
op_api:
  steps: aclnnFormsScale(x, -1.0, target)
reference: target = -x
