op: each
inputs:
  xs: {type: "Tensor[]", dtype: [float32]}
  others: {type: "Tensor[]", each_like: xs}
  weights: {type: "float[]", length: len(xs)}
  extras: "Tensor?[]"
  room: Tensor? = None
outputs:
  ys: {for: item in xs, shape: item.shape, dtype: item.dtype}
  count: {type: int, value: len(xs)}
op_api:
  steps: |
    for part, results in chunks(PER_LAUNCH, xs, ys):
        aclnnStretchEach(part, results)
