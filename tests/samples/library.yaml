kernels:
  aclnnScale:
    params: x, bias?, double factor, out y
  aclnnEveryType:
    params: >
      x, Tensor[] others, Scalar amount?, int[] dims?, bool[] mask, char* mode, char* note?, float eps,
      int32_t count, dtype kind, inout state?, out y, out extra?

functions: |
  def doubled(shape: list[int], dim: int = -1) -> list[int]:
      """The shape with one axis doubled."""
      result: list[int] = []
      for axis in range(len(shape)):
          if axis == wrap_dim(dim, len(shape)):
              size = shape[axis] * 2
          else:
              size = shape[axis]
          result.append(size)
      return result
