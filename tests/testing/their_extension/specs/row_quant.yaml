op: row_quant
inputs:
  x: {shape: [N, H], dtype: [float16]}
  levels: int = 127
checks:
  - {require: x.ndim == 2, message: x must be a matrix}
  - {require: 1 <= levels <= 127, message: levels must be from 1 to 127}
named_outputs: true
outputs:
  y: {shape: x.shape, dtype: int8}
  scale: {shape: [N], dtype: float32}
op_api:
  internal_formats: true
  steps: aclnnRowQuant(x, levels, y, scale)
