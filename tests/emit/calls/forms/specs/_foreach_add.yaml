op: _foreach_add
aten: true
doc: torch_npu's own op does the work.
overloads:
  ScalarList:
    inputs:
      self: "Tensor[]"
      scalars: {type: "Scalar[]", length: len(self)}
    outputs:
      ys: {like: self}
    op_api: hand_written
    reference: aten
    inplace: ScalarList
