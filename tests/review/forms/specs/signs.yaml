op: signs
inputs:
  x: {shape: [rows, width], dtype: [float32, float16]}
  scale: {takes_number: true, shape: []}
  mode: {type: str = half, samples: [double]}
autocast: float32
outputs:
  plus: Tensor
  minus: {like: x, strides: x}
op_api:
  steps: |
    # The names are those of the vendor's docs.
    factor = {"half": 0.5, "double": 2.0}.get(mode, 1.0)
    plus, minus = both_signs(x, factor)
