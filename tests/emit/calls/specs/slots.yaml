op: slots
inputs:
  x: Tensor
  numbers: int[]
  gains: float[]
  fill: Scalar = 0
  way: int = 0
  sizes: int[]? = None
  mode: str? = None
  bias: Scalar? = None
outputs:
  y: {like: x}
op_api:
  steps: |
    if way == 0:
        aclnnNarrow(x, numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], gains[0], y)
    elif way == 1:
        aclnnUndeclared(x, c_int8(numbers[0]), c_int32(numbers[2]), c_uint64(numbers[4]), c_float(gains[0]), y)
    elif way == 2:
        aclop.Narrow(x, host(numbers, int32), host(fill, float16), out=y, gain=gains[0], gains=gains)
    elif way == 3:
        aclnnNullable(x, sizes, None, None, None, mode, None, bias, y)
    else:
        aclnnNullable(x, [], [], [x], [], "", "", bias, y)
