op: positives
doc: Its sizes depend on values.
inputs:
  x: {dtype: [float32]}
value_sizes:
  count: x.numel()
outputs:
  values: {shape: [count], dtype: x.dtype}
  doubled: {shape: [2 * count], dtype: x.dtype}
op_api:
  steps: aclnnFormsPositives(x, values, doubled)
reference: |
  values = x[x > 0]
  doubled = values.repeat(2)
out: out
