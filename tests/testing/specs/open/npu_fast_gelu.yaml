# Wrong: torch_npu's op keeps the shape.
op: npu_fast_gelu
inputs: {self: Tensor}
outputs:
  out: {shape: "[self.numel(), 2]", dtype: self.dtype}
op_api: hand_written
acl_op: hand_written
domain: kernels
