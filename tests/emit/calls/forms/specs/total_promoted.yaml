op: total_promoted
doc: Has an autocast policy, and takes a list.
inputs:
  x: Tensor
  parts: {type: "Tensor[]", like: x}
outputs:
  y: {like: x}
op_api:
  steps: y = x + parts[0]
reference: y = x + parts[0]
autocast: promote
