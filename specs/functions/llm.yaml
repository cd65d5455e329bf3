# yaml-language-server: $schema=../../generated/opspec.schema.json
# The quantised ops take their output's dtype as an int, and pack eight int4 values into each int32.
functions: |
  def is_int4(code: int | None) -> bool:
      """Whether the code asks for int4, which torch spells quint4x2."""
      return code is not None and code == torch_code(quint4x2)

  def is_plain_quant_code(code: int | None) -> bool:
      """Whether the code is absent, or is one of torch's dtypes that the quantising kernels write."""
      return code is None or code in [
          torch_code(int8), torch_code(quint4x2), torch_code(float8_e5m2), torch_code(float8_e4m3fn)
      ]

  def quant_type(code: int | None) -> acl_dtype:
      """The dtype in which the kernel sees the output: int8 by default."""
      return acl_dtype(int32) if is_int4(code) else acl_dtype(value_or(code, torch_code(int8)))

  def quant_shape(shape: list[int], code: int | None) -> list[int]:
      """The shape that holds the quantised values."""
      if not is_int4(code):
          return shape
      require(shape[-1] % 8 == 0, f"int4 needs a last axis that is a multiple of 8, but the shape is {shape}")
      return replace(shape, -1, shape[-1] // 8)

  def is_quantised(y: Tensor, x: Tensor) -> bool:
      """Whether y has a byte for each of x's values, or an int32 for each eight."""
      if y.dtype == int32:
          return x.shape[-1] % 8 == 0 and y.shape == replace(x.shape, -1, x.shape[-1] // 8)
      return y.dtype in [int8, float8_e5m2, float8_e4m3fn] and y.shape == x.shape

  def are_quant_dtypes(x: dtype, scale: dtype, offset: dtype) -> bool:
      """Whether some SoC's aclnnRmsNormQuant takes a scale and an offset of these dtypes with x's."""
      if x == float32:
          return scale == offset == float32
      return (scale == x and offset in [x, int8]) or (scale == float32 and offset in [float32, int32])

  def are_embedded_by(query: Tensor, key: Tensor, table: Tensor, layout: int) -> bool:
      """Whether query and key differ only in their heads, and the table has one head and their batch or a batch of one.

      The layouts are 1: BSND, 2: SBND, 3: BNSD and 4: TND.
      """
      if not query.ndim == key.ndim == (3 if layout == 4 else 4):
          return False
      head_axis = 1 if layout >= 3 else 2
      one_head = replace(query.shape, head_axis, 1)
      shared = one_head if layout == 4 else replace(one_head, 1 if layout == 2 else 0, 1)
      return replace(key.shape, head_axis, 1) == one_head and (table.shape == one_head or table.shape == shared)
