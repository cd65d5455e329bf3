# yaml-language-server: $schema=../../generated/opspec.schema.json
# The arrangements and dtypes that some SoC's grouped matmul takes. An argument that is absent is an empty list here.
# Sources, in ops-transformer: grouped_matmul's README.md, aclnn_grouped_matmul.cpp and aclnnGroupedMatmulV5.md.
functions: |
  NO_GROUPS = -1
  GROUPS_OF_ROWS = 0
  GROUPS_OF_TERMS = 2

  def list_type(tensors: list[Tensor], code: int | None) -> acl_dtype:
      """What the kernel is told that a list's tensors hold. It is told nothing of an empty list."""
      if code is not None:
          return acl_dtype(code)
      return acl_dtype(tensors[0].dtype if len(tensors) > 0 else float32)

  def all_hold(tensors: list[Tensor], kind: acl_dtype) -> bool:
      return all(can_hold(tensor, kind) for tensor in tensors)

  def all_have(tensors: list[Tensor], kind: dtype) -> bool:
      return all(tensor.dtype == kind for tensor in tensors)

  def is_stacked(weight: list[Tensor]) -> bool:
      """Whether one tensor has the weights of all groups."""
      return len(weight) == 1 and weight[0].ndim == 3

  def group_count(weight: list[Tensor]) -> int:
      return weight[0].shape[0] if is_stacked(weight) else len(weight)

  def total_rows(x: list[Tensor]) -> int:
      return sum([tensor.shape[0] for tensor in x])

  def are_group_operands(x: list[Tensor], weight: list[Tensor]) -> bool:
      """Whether each weight can multiply its own x, or the only one."""
      if not (len(x) in [1, len(weight)] and all_have(x, x[0].dtype) and all_have(weight, weight[0].dtype)):
          return False
      if not (all(tensor.ndim == x[0].ndim for tensor in x) and 2 <= x[0].ndim <= 6):
          return False
      if not (is_stacked(weight) or all(tensor.ndim == 2 for tensor in weight)):
          return False
      for i in range(len(weight)):
          if weight[i].numel() == 0 or not can_multiply(x[min(i, len(x) - 1)], weight[i]):
              return False
      return len(weight) <= 128 and group_count(weight) <= 1024

  def are_per_column(tensors: list[Tensor], weight: list[Tensor], columns: list[int], middle: list[int]) -> bool:
      """Whether each group has a tensor whose shape is `middle` and then its columns, or none has."""
      if len(tensors) == 0:
          return True
      if len(tensors) != len(weight):
          return False
      return all(tensors[i].shape == weight[i].shape[:-2] + middle + [columns[i]] for i in range(len(weight)))

  def term_groups(scale: list[Tensor], weight: list[Tensor]) -> list[int]:
      """[G] if the scales divide each column's terms into G groups, and otherwise []."""
      if len(scale) == 0 or scale[0].ndim != weight[0].ndim:
          return []
      return [scale[0].shape[-2]]

  def divide_terms(groups: list[int], x: list[Tensor]) -> bool:
      """Whether there are no such groups, or they have the same even number of terms in every product."""
      if len(groups) == 0:
          return True
      is_shared = all(tensor.shape[-1] == x[0].shape[-1] for tensor in x)
      return is_shared and groups[0] > 0 and term_count(x[0]) % (2 * groups[0]) == 0

  def is_float_bias(bias: list[Tensor], x: dtype) -> bool:
      return all_have(bias, x) or (x == bfloat16 and all_have(bias, float32))

  def takes_int8_scales(scale: list[Tensor], per_token: bool, result: dtype) -> bool:
      """Whether int8 by int8 gives this dtype with such scales. An int32 result is not scaled."""
      if result == int32:
          return not per_token and all(itemsize(tensor.dtype) > 1 for tensor in scale)
      if len(scale) == 0 or not all_have(scale, scale[0].dtype):
          return False
      if result == int8:
          return is_packed_scale(scale[0]) and not per_token
      return result in [float16, bfloat16] and scale[0].dtype in [float32, result]

  def are_narrow_float_scales(x_scale: Tensor, scale: Tensor, is_mx: bool, groups: int, sizes: list[int]) -> bool:
      """Whether they are MX scales, or float32 ones for rows and columns or for blocks. `sizes` is [M, N, K]."""
      if is_mx:
          pairs = ceil_div(sizes[2], 2 * MX_BLOCK)
          return sizes[2] > 2 and x_scale.shape == [sizes[0], pairs, 2] and scale.shape == [groups, pairs, sizes[1], 2]
      if scale.ndim == 2:
          return is_float32_of(x_scale, [sizes[0]]) and is_float32_of(scale, [groups, sizes[1]])
      blocks = [ceil_div(size, SCALE_BLOCK) for size in sizes]
      return is_float32_of(x_scale, [sizes[0], blocks[2]]) and is_float32_of(scale, [groups, blocks[2], blocks[1]])
