# Fault: the vendor cuts the list after 24 tensors.
op: _foreach_exp
aten: true
inputs:
  self: {type: "Tensor[]", shape: [N], dtype: [float32]}
where: [len(self) > 0]
outputs:
  result: {like: self}
op_api:
  steps: aclnnForeachExp(self, result)
