op: npu_scale
doc: Its op_api function shares a file and a helper with another overload, and its acl_op one stays.
exposed: true
inputs:
  x: Tensor
  bias: {type: "Tensor? = None", differentiable: false}
  factor: float = 2.0
checks:
  - require: x.dtype != float8_e8m0fnu
    message: x cannot hold {{scales}}
outputs:
  y: {like: x}
op_api:
  fallback: acl_op
  steps: aclnnSampleScale(x, bias, factor, y)
acl_op: hand_written
backward:
  x: ops.npu_scale_backward(grad_y, x.shape, factor)
