op: scale_by_host
doc: A CPU tensor comes before the device's.
inputs:
  factors: {on_host: true, dtype: [int64]}
  x: {dtype: [float32]}
  spare: Tensor? = None
outputs:
  y: {like: x}
op_api:
  steps: aclnnFormsScale(x, sum(factors.read_ints()), y)
reference: y = x * factors.sum()
