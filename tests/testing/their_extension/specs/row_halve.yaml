op: row_halve
inputs:
  x: {shape: [N], dtype: [float32]}
  unused: {type: "Tensor? = None", shape: [...], dtype: [float32]}
outputs:
  y: {shape: ["(N + 1) // 2"], dtype: x.dtype}
op_api:
  internal_formats: true
  steps: aclnnRowHalve(x, y)
checks:
  - {require: x.ndim == 1, message: x must be a vector}
