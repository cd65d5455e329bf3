op: bounded
doc: Its kernel checks nothing.
inputs:
  x: {shape: [...batch, H], dtype: [float32, float16]}
  gain: {type: Tensor?, shape: [H], dtype: x.dtype}
  parts: {type: "Tensor[]", broadcasts_to: x.shape}
  limit: {shape: [], cpu_scalar: true, min: 0.5}
  count: {type: int = 1, min: -4, max: H}
  sizes: {type: "int[]? = None", min: 1}
  rate: {type: float = 0.5, max: 1}
  alpha: {type: Scalar? = None, min: 0}
checks:
  - require: count != 99
where:
  - H % 2 == 0
outputs:
  y: {like: x}
  rest: {shape: [count], dtype: x.dtype}
op_api:
  steps: |
    aclnnDouble(x, y)
    rest.zero_()
acl_op: hand_written
reference: y, rest = 2 * x, x.new_zeros(count)
