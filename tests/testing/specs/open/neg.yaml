# Wrong, and torch_npu's op is not.
op: neg
aten: true
inputs: {self: {dtype: [float32]}}
outputs:
  out: {like: self}
op_api:
  steps: aclnnAbs(self, out)
domain: kernels
reference: aten
