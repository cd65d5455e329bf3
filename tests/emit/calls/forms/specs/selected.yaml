op: selected
doc: The steps assign an output whose size depends on values.
inputs:
  x: {dtype: [float32]}
value_sizes:
  count: x.numel()
outputs:
  values: {shape: [count], dtype: x.dtype}
op_api:
  steps: values = ops.positives(x)[0]
reference: values = x[x > 0]
out: out
