functions: |
  def is_short(x: Tensor) -> bool:
      return x.numel() < 1000

  @external("team::limit", header="specs/limit.h")
  def limit() -> int:
      return 8
kernels:
  aclnnFlipSign:
    params: x, out y
    socs: [A2]
    model: y = reference.callee(x) * 1.0
  aclnnWhole:
    params: x, out y
