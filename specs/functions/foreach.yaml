# Launches over lists of tensors.
functions: |
  TENSORS_PER_LAUNCH = 48

  def addcmul_in_chunks(
      self: list[Tensor], tensor1: list[Tensor], tensor2: list[Tensor], value: Scalar, result: list[Tensor], size: int
  ) -> None:
      """A launch takes `size` items of each list. That of an older CANN takes them all."""
      if not has_kernel(aclnnForeachAddcmulScalarV2):
          own_dtype = self[0].dtype
          require(own_dtype in [float16, float32], f"this CANN has no kernel for lists of {own_dtype}")
          aclnnForeachAddcmulScalar(self, tensor1, tensor2, self[0].new_scalar(value, own_dtype), result)
          return
      # The kernel wants a floating value beside floating tensors.
      factor: Scalar = value
      if is_integral(value) and not is_bool(value):
          factor = float(value)
      for x1, x2, x3, out in chunks(size, self, tensor1, tensor2, result):
          aclnnForeachAddcmulScalarV2(x1, x2, x3, factor, out)

  def addcmul_list_in_chunks(
      self: list[Tensor], tensor1: list[Tensor], tensor2: list[Tensor], values: Tensor, result: list[Tensor], size: int
  ) -> None:
      """The same, with a value for each item."""
      require(self[0].dtype in [float16, float32, bfloat16], f"there is no kernel for lists of {self[0].dtype}")
      start = 0
      for x1, x2, x3, out in chunks(size, self, tensor1, tensor2, result):
          aclnnForeachAddcmulScalarList(x1, x2, x3, values.narrow(0, start, len(x1)), out)
          start += size
