functions: |
  def is_special(x: Tensor) -> bool:
      """Whether the tensor has one certain size."""
      if x.numel() == 123456:
          return x.ndim == 1
      return False

  def is_unused(x: Tensor) -> bool:
      """No steps call it, so its branches are not counted."""
      if x.ndim == 0:
          return True
      return x.shape[0] == 1
