op: spread
inputs:
  x: {shape: [...batch, width], dtype: [float32, float16]}
outputs:
  y: {shape: [...batch, 2 * width], dtype: x.dtype}
op_api:
  steps: aclnnSpread(x, y)
out: out
reference: y = x.repeat_interleave(2, -1)
