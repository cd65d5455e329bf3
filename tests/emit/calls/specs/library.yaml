kernels:
  aclnnDouble: {params: "x, out y", model: y = 2 * x}
  aclnnDoubleInPlace: {params: inout x, model: x = 2 * x}
  aclnnAccumulate: {params: "x, inout total", model: total = total + x}
  DoubleInPlace: {params: inout x, model: x = 2 * x}
  aclnnNarrow:
    params: x, int8_t a, uint8_t b, int32_t c, uint32_t d, uint64_t e, float f, out y
    model: y = x + c
  Narrow:
    params: x, axes, fill, out y, float gain, float[] gains
    model: y = x + 0
  aclnnNullable:
    params: x, int[] sizes?, bool[] mask?, Tensor[] extra?, Scalar[] weights?, char* mode?, char* tag?, Scalar bias?, out y
    model: y = x + 0
functions: |
  def same(x: Tensor) -> Tensor:
      return x

  def dense(x: Tensor) -> Tensor:
      return x.contiguous()
