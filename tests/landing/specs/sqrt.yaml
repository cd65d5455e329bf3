op: sqrt
aten: true
doc: It calls a function of ATen's that torch 2.1 lacks.
inputs:
  self: Tensor
outputs:
  out: {like: self}
op_api:
  steps: aclnnSqrt(aten._safe_softmax(self, 0), out)
