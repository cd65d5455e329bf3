# yaml-language-server: $schema=../../generated/opspec.schema.json
# The scales and dtypes that some SoC's aclnnQuantMatmulV5 takes, by its page. `sizes` is [M, N, K].
functions: |
  def is_in_order_of(x: Tensor, scale: Tensor, axis: int) -> bool:
      """Whether x's matrix and the scale's, which starts at `axis`, are both transposed or neither."""
      if x.shape[-2:] == [1, 1] or scale.shape[axis] == scale.shape[axis + 1] == 1:
          return True
      return is_transposed_at(x, -2) == is_transposed_at(scale, axis)

  def are_in_order(x1: Tensor, x1_scale: Tensor, x2: Tensor, x2_scale: Tensor, kind: acl_dtype) -> bool:
      """Whether scales for blocks lie in memory as their operands do. Other scales may lie in any way."""
      extra = 1 if kind == acl_dtype(float8_e8m0fnu) else 0
      if min(x1.ndim, x2.ndim) < 2 or x1_scale.ndim != x1.ndim + extra or x2_scale.ndim != x2.ndim + extra:
          return True
      return is_in_order_of(x1, x1_scale, x1.ndim - 2) and is_in_order_of(x2, x2_scale, x2.ndim - 2)

  def is_product_bias(bias: Tensor, batch: list[int], columns: int) -> bool:
      """Whether it is one row, or a row for each matrix of a batch that has one axis."""
      return bias.shape == [columns] or (len(batch) <= 1 and bias.shape == batch + [1, columns])

  def has_dtype_among(bias: Tensor | None, first: dtype, second: dtype, third: dtype) -> bool:
      return bias is None or bias.dtype in [first, second, third]

  def has_dtype(bias: Tensor | None, kind: dtype) -> bool:
      return bias is None or bias.dtype == kind

  def are_float8(x1: Tensor, x2: Tensor) -> bool:
      return is_float8_type(acl_dtype(x1.dtype)) and is_float8_type(acl_dtype(x2.dtype))

  def has_groups(groups: list[int], wanted: list[int], sizes: list[int]) -> bool:
      """Whether group_sizes comes to `wanted`. The kernel works out a 0 only where the groups fill their axis."""
      given = groups if len(groups) > 0 else [0, 0, 0]
      return all(given[i] == wanted[i] or (given[i] == 0 and sizes[i] % wanted[i] == 0) for i in range(3))

  def are_vector_scales(x1: Tensor, x1_scale: Tensor | None, x2_scale: Tensor, columns: int) -> bool:
      """Whether there is a scale for each column or for all, and perhaps one for each row or, with float8, for all."""
      if x2_scale.ndim != 1 or x2_scale.numel() not in [1, columns]:
          return False
      if x1_scale is None or is_float32_of(x1_scale, [x1.shape[-2]]):
          return True
      return is_floating(x1.dtype) and is_float32_of(x1_scale, [1])

  def takes_vector_result(
      x1: Tensor, x2: Tensor, scale: Tensor, is_packed: bool, per_token: bool, bias: Tensor | None, result: dtype
  ) -> bool:
      """Whether the dtypes go together, for such scales."""
      if are_float8(x1, x2):
          fits = scale.dtype == float32 if per_token else is_packed
          return fits and has_dtype(bias, float32) and result in [float32, float16, bfloat16]
      if x1.dtype != x2.dtype or x1.dtype not in [int8, int32]:
          return False
      if is_packed:
          fits = result == float16 or (x1.dtype == int8 and result in [int8, bfloat16])
          return fits and not per_token and has_dtype(bias, int32)
      if scale.dtype not in [float32, bfloat16]:
          return False
      if result == int32:
          return x1.dtype == int8 and not per_token and has_dtype(bias, int32)
      fits = result == bfloat16 or (result == float16 and scale.dtype == float32)
      return fits and (per_token or x1.dtype == int8) and has_dtype_among(bias, int32, float32, result)

  def are_block_scales(
      x1: Tensor, x1_scale: Tensor | None, x2: Tensor, x2_scale: Tensor, sizes: list[int], groups: list[int]
  ) -> bool:
      """Whether x2 has a scale for each block, and x1 one for each block or for each row of one."""
      blocks = [ceil_div(size, SCALE_BLOCK) for size in sizes]
      if x1_scale is None or not is_float32_of(x2_scale, x2.shape[:-2] + [blocks[2], blocks[1]]):
          return False
      if is_float32_of(x1_scale, x1.shape[:-1] + [blocks[2]]) and has_groups(groups, [1, SCALE_BLOCK, SCALE_BLOCK], sizes):
          return True
      fits = is_float32_of(x1_scale, x1.shape[:-2] + [blocks[0], blocks[2]])
      return fits and x1.dtype != int8 and has_groups(groups, [SCALE_BLOCK] * 3, sizes)

  def takes_block_result(x1: Tensor, x2: Tensor, bias: Tensor | None, result: dtype) -> bool:
      if x1.dtype == x2.dtype == int8:
          return has_dtype(bias, float32) and result == bfloat16
      return are_float8(x1, x2) and bias is None and result in [float32, float16, bfloat16]

  def are_mx_scales(
      x1: Tensor, x1_scale: Tensor | None, x2: Tensor, x2_scale: Tensor, sizes: list[int], groups: list[int]
  ) -> bool:
      pairs = ceil_div(sizes[2], 2 * MX_BLOCK)
      if x1_scale is None or x1_scale.shape != x1.shape[:-1] + [pairs, 2]:
          return False
      return x2_scale.shape == x2.shape[:-2] + [pairs, sizes[1], 2] and has_groups(groups, [1, 1, MX_BLOCK], sizes)

  def takes_mx_result(x1: Tensor, x2: Tensor, bias: Tensor | None, result: dtype) -> bool:
      """float8 by float4 has no batch."""
      if x1.dtype != uint8 and x2.dtype == uint8:
          return x1.ndim == x2.ndim == 2 and has_dtype(bias, result) and result in [float16, bfloat16]
      return has_dtype(bias, float32) and result in [float32, float16, bfloat16]

  def are_int4_group_scales(
      scale: Tensor, x1_scale: Tensor | None, offset: Tensor | None, sizes: list[int], groups: list[int]
  ) -> bool:
      """For int8 by int4: a packed scale for each column, or for each group of its terms."""
      if x1_scale is None or offset is None or offset.shape != [sizes[1]] or not is_packed_scale(scale):
          return False
      if scale.ndim == 1:
          return scale.numel() == sizes[1] and is_float32_of(x1_scale, [sizes[0]]) and sizes[2] % 2 == 0 and sum(groups) == 0
      fits = sizes[2] % INT4_GROUP == 0 and sizes[2] < 29576 and scale.shape == [sizes[2] // INT4_GROUP, sizes[1]]
      return fits and is_float32_of(x1_scale, [sizes[0], 1]) and groups == [0, 0, INT4_GROUP]

  def packed_scale(scale: Tensor, offset: Tensor | None) -> Tensor:
      """A float32 scale and its offset, in the 64 bits that the cube unit reads."""
      shape = scale.shape
      if offset is not None and scale.ndim == 1 and offset.shape[0] >= scale.shape[0]:
          shape = offset.shape
      packed = scale.new_empty(shape, int64)
      if has_kernel(aclnnTransQuantParamV3):
          aclnnTransQuantParamV3(scale, offset, 0, packed)
      else:
          aclnnTransQuantParamV2(scale, offset, packed)
      return packed
