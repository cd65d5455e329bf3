# torch_npu's cast to float64 gives float32. With no elements, the kernel so gets just what it does in torch_npu's op.
op: abs
aten: true
inputs: {self: {dtype: [float32], shape: [0]}}
outputs:
  out: {like: self}
op_api:
  steps: aclnnAbs(aten.to.dtype(self, float64), out)
acl_op: hand_written
domain: kernels
reference: aten
