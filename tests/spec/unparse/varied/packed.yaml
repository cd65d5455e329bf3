op: packed
inputs:
  x: {shape: [R, C], dtype: [float32, float16]}
  scale: {takes_number: true, shape: []}
  sizes: {on_host: true, dtype: [int64], shape: [N]}
  from: SymInt = 0
  bias: Tensor? = None
  name: str? = None
autocast: lower_precision
symint: false
outputs:
  y: {shape: "[1, R, C, 1]", dtype: x.dtype, strides: channels_last}
  parts: "Tensor[]"
  rest: {absent: none}
  total: {type: SymInt, value: from_ + (R << 2 | 1)}
op_api:
  steps: |
    # Each part is a copy.
    parts = halves(x, sizes.read_ints(), given(name).upper())
    aclnnTestPacked(wrap(parts, int4), wrap(bias, hifloat8), as_uint64(float_bits(float(scale.item()))), given(name), y, uncached=True)
    if from_ > 0 and next_rows(x).is_dense():
        rest = device_scalar(from_, int64) + sizes.upload()
backward:
  x: aten.sum(grad_y, [0, 3])
