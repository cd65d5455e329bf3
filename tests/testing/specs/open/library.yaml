kernels:
  aclnnPicky:
    params: x, out y
    model: |
      if x.ndim != 11:
          raise ValueError("it takes eleven axes")
      y = x
functions: |
  @external("planted::doubled", header="specs/csrc/doubled.h")
  def doubled(x: Tensor) -> Tensor:
      return x + x
