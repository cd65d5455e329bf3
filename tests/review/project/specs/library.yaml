functions: |
  def halved(shape: list[int]) -> list[int]:
      """The shape with its last axis halved."""
      size = shape[-1] // 2
      return replace(shape, -1, size)
kernels:
  aclnnPool:
    params: input, offset?, int64_t n, int64_t kind, out result, out sums?
    socs: [Ascend910A, Ascend310P, A2, Ascend310B, A3, Ascend950]
    requires:
      - n <= 16
    model: |
      result = input[..., : result.shape[-1]]
      sums = input.reshape(-1, input.shape[-1]).sum(0)
  aclnnSpread:
    params: x, out y
