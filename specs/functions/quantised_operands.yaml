# yaml-language-server: $schema=../../generated/opspec.schema.json
# The operands of quantised matmuls. An int32 holds eight int4 values, and a uint8 that is labelled float4_e2m1 holds two.
# They are neighbours in memory, so a transposed matrix packs its rows. A 64-bit scale has a float32 in its low half.
# Sources: aclnnQuantMatmulV5.md (ops-nn) and aclnnGroupedMatmulV5.md (ops-transformer).
functions: |
  # How many terms of a sum share a microscaling (MX) scale, which is a power of two. Such scales come in pairs.
  MX_BLOCK = 32
  # The side of a block that shares a float32 scale.
  SCALE_BLOCK = 128
  # How many terms share a scale where int8 meets int4.
  INT4_GROUP = 256

  def element_type(x: Tensor, code: int | None) -> acl_dtype:
      """What the kernel is told that x holds."""
      return acl_dtype(x.dtype) if code is None else acl_dtype(code)

  def can_hold(x: Tensor, kind: acl_dtype) -> bool:
      """Whether x has the dtype, or is bytes that stand for one which older releases of torch lack."""
      if x.dtype == uint8:
          return kind == float4_e2m1 or kind == acl_dtype(float8_e8m0fnu) or is_unread_packing(x, kind)
      return kind == acl_dtype(x.dtype)

  def is_float8_type(kind: acl_dtype) -> bool:
      return kind == acl_dtype(float8_e4m3fn) or kind == acl_dtype(float8_e5m2)

  def is_unread_packing(x: Tensor, kind: acl_dtype) -> bool:
      """Whether an operand is bytes that are labelled as 8-bit floats, which the references do not decode."""
      return x.dtype == uint8 and (kind == hifloat8 or is_float8_type(kind))

  def values_per_item(x: Tensor) -> int:
      if x.dtype == int32:
          return 8
      return 2 if x.dtype == uint8 else 1

  def is_transposed_at(x: Tensor, axis: int) -> bool:
      """Whether the axis and the next have changed places in memory."""
      return x.stride(axis + 1) == x.stride(axis) * x.shape[axis]

  def is_transposed(x: Tensor) -> bool:
      return x.shape[-2] > 1 and x.stride(-2) == 1 and is_transposed_at(x, -2)

  def term_count(x: Tensor) -> int:
      """The length of the sum that a left operand is part of."""
      return x.shape[-1] * values_per_item(x)

  def column_count(x: Tensor, weight: Tensor) -> int:
      """The columns of the product. Under float8, a float4 weight is always packed along its rows."""
      if values_per_item(weight) == 1 or is_transposed(weight) or (weight.dtype == uint8 and x.dtype != uint8):
          return weight.shape[-1]
      return weight.shape[-1] * values_per_item(weight)

  def can_multiply(x: Tensor, weight: Tensor) -> bool:
      """Whether both have the same number of terms, and lie in memory as their packing needs."""
      if x.ndim < 2 or weight.ndim < 2 or (values_per_item(x) > 1 and not x.is_contiguous()):
          return False
      if values_per_item(weight) == 1:
          return weight.shape[-2] == term_count(x)
      if is_transposed(weight):
          return weight.shape[-2] * values_per_item(weight) == term_count(x)
      # With one row, the strides would not tell which way it is packed.
      fits = weight.shape[-2] == term_count(x) > 1 and weight.is_contiguous()
      return fits and (weight.dtype == int32 or x.dtype == uint8)

  def is_packed_scale(scale: Tensor) -> bool:
      return scale.dtype in [int64, uint64]

  def is_mx_pair(x_type: acl_dtype, weight_type: acl_dtype) -> bool:
      """Whether some SoC multiplies these under MX scales."""
      if weight_type == float4_e2m1:
          return x_type == float4_e2m1 or x_type == acl_dtype(float8_e4m3fn)
      return is_float8_type(x_type) and is_float8_type(weight_type)

  def is_nz(x: Tensor) -> bool:
      return x.format in [NZ, NZ_C0_2, NZ_C0_4, NZ_C0_16]
