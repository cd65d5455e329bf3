kernels:
  aclnnTestScale:
    params: x, double factor, out y
    model: y = x * factor
  aclnnTestScaleEach:
    params: Tensor[] xs, Scalar[] factors, out Tensor[] ys
    requires: len(xs) <= 3
    model: ys = [x * factor for x, factor in zip(xs, factors)]
  aclnnTestPositives:
    params: x, out y
    model: |
      kept = x[x > 0]
      y = y.resize_(len(kept)).copy_(kept)
  aclnnTestRows:
    params: x, int64_t row_stride, out y
    requires: [x.stride(-1) == 1, row_stride == x.stride(0)]
    model: y = x + 1
  aclnnTestNoise:
    params: int64_t seed, uint64_t offset, out y
    model: y = torch.rand(y.shape, generator=torch.Generator().manual_seed((seed + offset) % 2**62))
  aclnnTestPacked:
    params: Tensor[] xs, bias?, uint64_t bits, char* name, out y
  TestOld:
    params: x, out y

functions: |
  MAX_LIST = 3
  TWICE = 2.0

  def scaled(x: Tensor, factor: float) -> Tensor:
      """A new tensor, which the kernel fills."""
      y = x.new_empty(x.shape, x.dtype)
      # The kernel refuses a tensor with no elements.
      if x.numel() != 0:
          aclnnTestScale(x, factor, y)
      return y

  def both_signs(x: Tensor) -> tuple[Tensor, Tensor, int]:
      return scaled(x, 1.0), scaled(x, -1.0), x.numel()

  def scale_each(xs: list[Tensor], factors: list[Scalar], ys: list[Tensor]) -> None:
      for part, own_factors, results in chunks(MAX_LIST, xs, factors, ys):
          aclnnTestScaleEach(part, own_factors, results)

  def factor_of(mode: str) -> float:
      name = mode.lower()
      require(name in {"half": 0, "double": 0} or name.startswith("same"), f"no mode is named {name}", code=VALUE)
      return {"half": 0.5, "double": TWICE}.get(name, 1.0)

  def minus_one() -> Scalar:
      return -1

  def next_rows(x: Tensor) -> Tensor:
      return op_api.rows(x)

  @external("team::halves", header="specs/csrc/halves.h")
  def halves(x: Tensor, sizes: list[int], name: str) -> list[Tensor]:
      return [x.clone() for _ in sizes if len(name) > 0]
