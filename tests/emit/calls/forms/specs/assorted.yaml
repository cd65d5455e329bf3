op: assorted
doc: A mapping, strings, a tuple, an offset, other ops in each position, and an error code.
inputs:
  x: {dtype: [float32]}
  mode: str = "Twice"
  dtype: ScalarType = 6
checks:
  - require: 'mode.lower() in {"twice": 2, "thrice": 3}'
    message: no mode is named {mode}
    code: VALUE
outputs:
  y: {shape: x.shape, dtype: dtype}
  starts_storage: {type: bool, value: x.storage_offset == 0}
op_api:
  steps: |
    plus, minus = both_signs(x)
    scratch = x.new_empty(x.shape, x.dtype)
    ops.times.out(plus, minus, y=scratch)
    ops.scale_each_([scratch], [float({"twice": 2, "thrice": 3}[mode.lower()])])
    y = (scratch + ops.packed(plus)).to(dtype)
reference: y = -x * x * (2 if mode.lower() == "twice" else 3) + x + 1
