# No call has 123456 elements, so one branch of the steps and one of the shared function are never taken.
op: abs
doc: The absolute value.
aten: true
inputs:
  self: {dtype: [float32, float16]}
outputs:
  y: {like: self}
op_api:
  fallback: acl_op
  steps: |
    if is_special(self):
        warn("never")
    aclnnAbs(self, y)
acl_op: hand_written
