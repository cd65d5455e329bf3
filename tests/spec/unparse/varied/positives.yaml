op: positives
inputs:
  x: {dtype: [float32]}
value_sizes:
  count: x.numel()
outputs:
  y: {shape: [count], dtype: x.dtype}
op_api:
  steps: aclnnTestPositives(x, y)
acl_op:
  steps: aclop.TestPositives(x, out=y)
reference: y = x[x > 0]
out: out
