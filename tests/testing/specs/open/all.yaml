# Wrong: its first launch departs from the plan as that of `abs` does, and its second then negates the answer.
op: all
aten: true
inputs: {self: {dtype: [float32], shape: [0]}}
outputs:
  out: {shape: [], dtype: bool}
op_api:
  steps: |
    aclnnAll(aten.to.dtype(self, float64), [0], False, out)
    aclnnInplaceLogicalNot(out)
acl_op: hand_written
domain: kernels
reference: aten
