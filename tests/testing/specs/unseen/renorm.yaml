# Fault: the vendor adds the rank to a negative dim, which this domain never draws.
op: renorm
doc: Scales each slice to a largest norm.
aten: true
inputs:
  self: {shape: [M, N], dtype: [float32]}
  p: {type: Scalar, samples: [2]}
  dim: {type: int, min: 0, max: 1}
  maxnorm: {type: Scalar, samples: [1.5]}
outputs:
  y: {like: self}
op_api:
  fallback: acl_op
  steps: aclnnRenorm(self, p, dim, maxnorm, y)
acl_op: hand_written
