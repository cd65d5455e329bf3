op: kept
inputs:
  x: {dtype: [float32]}
  limit: {shape: [], dtype: [int64]}
  size: SymInt = 1
checks:
  - {require: size > 0, code: VALUE}
value_sizes:
  count: x.numel()
outputs:
  y: {shape: [count], dtype: x.dtype}
op_api:
  steps: aclnnKeep(x, seed_for(size), y)
