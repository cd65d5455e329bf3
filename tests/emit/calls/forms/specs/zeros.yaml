op: zeros
aten: true
doc: torch_npu's own op does the work, with no tensor to go by.
inputs:
  size: "SymInt[]"
keyword_inputs:
  dtype: ScalarType? = None
  layout: Layout? = None
  device: Device? = None
  pin_memory: bool? = None
symint: true
outputs:
  y: {shape: size, dtype: "float32 if dtype is None else dtype"}
op_api: hand_written
reference: aten
