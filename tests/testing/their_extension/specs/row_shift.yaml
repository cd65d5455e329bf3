op: row_shift
inputs:
  x: {shape: [N], dtype: [float32]}
  places: int
outputs:
  y: {like: x}
op_api:
  internal_formats: true
  steps: aclnnRowShift(x, places, 0.5, y)
differences:
  - {what: only theirs raises, when: places == 3, reason: Three is as good as any.}
