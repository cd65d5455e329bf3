# Faults: the vendor takes a number for `other`, and falls back without aclnnSubs even for two tensors.
op: sub
doc: Subtracts.
aten: true
inputs:
  self: {shape: [N], dtype: [float32]}
  other: {like: self}
keyword_inputs:
  alpha: {type: Scalar = 1, samples: [2]}
outputs:
  y: {like: self}
op_api:
  fallback: acl_op
  steps: aclnnSub(self, other, alpha, y)
acl_op: hand_written
overloads:
  Tensor: {}
