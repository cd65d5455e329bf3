op: index
aten: true
doc: torch_npu's own op does the work. It takes one index, for the last axis.
overloads:
  Tensor:
    inputs:
      self: {shape: [R, C]}
      indices: {type: "Tensor?[]", length: 2}
    outputs:
      y: {shape: [R, 2], dtype: self.dtype}
    op_api: hand_written
    reference: aten
