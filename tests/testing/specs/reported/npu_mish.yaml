op: npu_mish
doc: The vendor has no meta for it.
inputs:
  self: {dtype: [float32, float16]}
outputs:
  y: {like: self}
acl_op: hand_written
