op: signs
inputs:
  x: {dtype: [float32]}
  mode: {type: str = same, samples: [HALF, Double, same_again]}
outputs:
  plus: Tensor
  minus: {type: "Tensor?", like: x, present_if: x.ndim > 1}
  count: int
  is_matrix: {type: bool, value: x.ndim == 2}
op_api:
  steps: |
    plus, negated, count = both_signs(scaled(x, factor_of(mode)))
    if x.ndim > 1:
        minus = negated
reference: |
  plus = x * {"half": 0.5, "double": 2.0}.get(mode.lower(), 1.0)
  minus = -plus if x.ndim > 1 else None
  count = x.numel()
