op: affine
doc: Has an autocast policy, and an input that it must leave alone.
inputs:
  x: {dtype: [float32, float16, bfloat16]}
  weight: {like: x}
  bias: {shape: x.shape, dtype: [float32]}
outputs:
  y: {like: x}
op_api:
  steps: y = (x * weight + bias).to(x.dtype)
reference: y = x * weight + bias
backward:
  x: grad_y * weight
  weight: grad_y * x
autocast: lower_precision
