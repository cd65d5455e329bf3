# Result dtypes that many ops share.
functions: |
  def is_integer(source: dtype) -> bool:
      """Whether the dtype is integral, and not bool."""
      return is_integral(source) and not is_bool(source)

  def floating_dtype(source: dtype) -> dtype:
      """What a function such as sin gives: float32 for integers and bools, else the dtype itself."""
      return float32 if is_integral(source) else source

  def real_dtype(source: dtype) -> dtype:
      """The dtype of a complex number's parts. Any other is left alone."""
      if source == complex32:
          return float16
      if source == complex64:
          return float32
      return float64 if source == complex128 else source

  def complex_dtype(source: dtype) -> dtype:
      """The complex dtype whose parts have this dtype, where there is one. Any other is left alone."""
      if source == float16:
          return complex32
      if source == float32:
          return complex64
      return complex128 if source == float64 else source

  def acl_itemsize(source: acl_dtype) -> int:
      """The bytes of an element as the torch_npu 2.13.0 wheel counts them: one for a pair of 4-bit numbers."""
      require(source not in [uint1, float6_e3m2, float6_e2m3], "the dtype has no size in bytes", code=NOT_SUPPORT)
      return itemsize(storage_dtype(source))

  def bounded_dtype(x: Tensor, low: Tensor | None, high: Tensor | None) -> dtype:
      """The dtype that a tensor and its optional bounds promote to."""
      return result_type([x, value_or(low, x), value_or(high, x)])

  def scalar_bounded_dtype(x: Tensor, low: Scalar | None, high: Scalar | None) -> dtype:
      """The dtype that a tensor and its optional scalar bounds promote to."""
      below = x.dtype if low is None else result_type(x, low)
      above = x.dtype if high is None else result_type(x, high)
      return promote(below, above)

  def scalar_dtype(value: Scalar) -> dtype:
      """The dtype that ATen holds a Scalar in."""
      if is_bool(value):
          return bool
      if is_complex(value):
          return complex128
      return float64 if is_floating(value) else int64
