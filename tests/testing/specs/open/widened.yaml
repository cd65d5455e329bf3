# Wrong: the kernel does not get the float64 that the steps ask for, and no op of torch_npu's does the same.
op: widened
inputs: {self: {dtype: [float32]}}
outputs:
  out: {like: self}
op_api:
  steps: aclnnAbs(aten.to.dtype(self, float64), out)
domain: kernels
reference: kernels
