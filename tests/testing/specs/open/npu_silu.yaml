# Wrong: torch_npu's op keeps the shape, and the spec has no other backend that the rule could be meant for.
op: npu_silu
inputs: {self: {dtype: [float32]}}
outputs:
  out: {shape: "[self.numel(), 2]", dtype: self.dtype}
acl_op: hand_written
domain: kernels
