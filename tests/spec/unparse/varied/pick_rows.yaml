op: pick_rows
inputs:
  x: {shape: [R, C], dtype: [float32]}
  extras: "Tensor?[]"
  count: {shape: [], dtype: [int64], min: 0, max: R}
outputs:
  y: {like: x}
  given: {type: int, value: "len([extra for extra in extras if extra is not None])"}
op_api:
  steps: |
    rows = int(count.read())
    y = ops.rows(x) if rows > 0 else ops.signs(x)[0]
    if rows > 1:
        ops.scale_list_([y], [2])
    ops.gram.out(x, y=x.new_empty([0], float32))
reference: |
  y = x + 1 if count > 0 else x
  if count > 1:
      y = y * 2
