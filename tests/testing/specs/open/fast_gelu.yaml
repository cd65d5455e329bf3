# The rule is wrong for the aclop adapter alone, as if that gave another shape than the aclnn one.
op: fast_gelu
inputs: {self: {dtype: [float32]}}
outputs:
  out: {shape: "[self.numel(), 2] if jit else self.shape", dtype: self.dtype}
op_api: hand_written
acl_op: hand_written
domain: kernels
