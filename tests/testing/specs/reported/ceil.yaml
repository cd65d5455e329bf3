op: ceil
doc: The vendor's launch does not fit this project's table of kernels.
aten: true
inputs:
  self: {dtype: [float32, float16]}
outputs:
  y: {like: self}
op_api: hand_written
