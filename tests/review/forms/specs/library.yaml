kernels:
  aclnnStretch: {params: "x, double factor, out y"}
  aclnnStretchEach: {params: "Tensor[] xs, out Tensor[] ys"}
  aclnnKeep: {params: "x, int64_t seed, out y"}
functions: |
  PER_LAUNCH = 2

  def both_signs(x: Tensor, factor: float) -> tuple[Tensor, Tensor]:
      plus = x.new_empty(x.shape, x.dtype)
      aclnnStretch(x, factor, plus)
      return plus, -plus

  @external("team::seed_for", header="csrc/seeds.h", sources=["csrc/seeds.cpp"])
  def seed_for(size: int) -> int:
      return size + 1
