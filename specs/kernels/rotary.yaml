# yaml-language-server: $schema=../../generated/opspec.schema.json
# Sources, in ops-transformer: rope_rotate_half_tiling.cpp, rope_interleaved_tiling.cpp, rope_half_grad_tiling.cpp,
# rope_interleaved_grad_tiling.cpp, and for the 950 and `rotate`, aclnnRotaryPositionEmbeddingV2.md.
# The modes are 0: half, 1: interleave, 2: quarter, 3: interleave-half.
kernels:
  aclnnRotaryPositionEmbedding:
    params: x, cos, sin, int64_t mode, out out
    socs: [Ascend310P, A2, A3, Ascend950]
    complete: true
    requires:
      - &forward is_soc_float(x.dtype) and is_like(out, x) and takes_rotary(x, cos, sin, mode)
      - has_rotary_layout(x, cos, mode)
    model: out = reference.npu_rotary_mul(x, cos, sin, ["half", "interleave", "quarter", "interleave-half"][mode])

  aclnnRotaryPositionEmbeddingV2:
    params: x, cos, sin, int64_t mode, rotate?, out out
    socs: [A2, A3, Ascend950]
    complete: true
    requires:
      - *forward
      - rotate is not None or has_rotary_layout(x, cos, mode)
      - rotate is None or (soc in [A2, A3] and rotate.dtype == x.dtype and rotate.shape == [x.shape[-1]] * 2)
    model: |
      name = ["half", "interleave", "quarter", "interleave-half"][mode]
      out = reference.npu_rotary_mul(x, cos, sin, name, rotate)

  aclnnRotaryPositionEmbeddingGrad:
    params: dy, cos, sin, x?, int64_t mode, out dx, out dcos, out dsin
    socs: [A2, A3, Ascend950]
    complete: true
    requires:
      - is_soc_float(dy.dtype) and (x is None or is_like(x, dy)) and takes_rotary(dy, cos, sin, mode)
      - has_rotary_grad_layout(dy, cos, mode)
      - is_like(dx, dy) and is_like(dcos, cos) and is_like(dsin, sin)
    model: |
      name = ["half", "interleave", "quarter", "interleave-half"][mode]
      dx, dcos, dsin = reference.npu_rotary_mul_backward(dy, dy if x is None else x, cos, sin, name)
      if x is None:
          dcos = dsin = None

  RotaryMul:
    params: x, r1, r2, out y
    requires: x.ndim == 4 and r2.shape == r1.shape and is_like(y, x)
    model: y = reference.npu_rotary_mul(x, r1, r2)

  RotaryMulGrad:
    params: x, r1, r2, dy, out dx, out dr1, out dr2, bool need_backward
    requires:
      - x.ndim == 4 and r2.shape == r1.shape and dy.shape == x.shape
      - is_like(dx, x) and is_like(dr1, r1) and is_like(dr2, r2)
    model: |
      dx, dr1, dr2 = reference.npu_rotary_mul_backward(dy, x, r1, r2)
      if not need_backward:
          dr1 = dr2 = None

functions: |
  def takes_rotary(x: Tensor, cos: Tensor, sin: Tensor, mode: int) -> bool:
      """Whether this SoC's aclnn kernels have the mode, and take these tables and this size of head."""
      if not (3 <= x.ndim <= 4 and cos.ndim == x.ndim and cos.dtype == x.dtype and is_like(sin, cos)):
          return False
      size = x.shape[-1]
      if cos.shape[-1] != size or any(cos.shape[axis] not in [1, x.shape[axis]] for axis in range(x.ndim)):
          return False
      if soc in Ascend950:
          return 0 <= mode <= 3 and size <= 1024 and size % (4 if mode == 2 else 2) == 0
      if soc in Ascend310P:
          return mode == 0 and size in [32, 64, 96, 128]
      return 0 <= mode <= 1 and size <= 896 and size % 2 == 0

  def outer_axes(x: Tensor) -> list[int]:
      """The sizes of the three axes before the last. A tensor with only two counts as a batch of one."""
      return [1] * (4 - x.ndim) + x.shape[:-1]

  def follows_one_axis(table: list[int], sizes: list[int]) -> bool:
      """Whether a table is S11D, 1S1D or 11SD."""
      return any(table == replace([1, 1, 1], axis, sizes[axis]) for axis in range(3))

  def has_rotary_layout(x: Tensor, cos: Tensor, mode: int) -> bool:
      """Whether the forward kernels can broadcast the table to x. The 950's take any broadcast."""
      sizes = outer_axes(x)
      table = outer_axes(cos)
      if soc in Ascend950 or x.numel() == 0:
          return True
      if mode == 1:
          return follows_one_axis(table, sizes)
      if table == [1, 1, 1]:
          return 1 in sizes
      if table[0] == sizes[0]:
          return True
      if table[1] == sizes[1]:
          return table[1] == 1 or table[2] == 1
      # This is BNSD, which needs few heads for its length. The count of vector cores is the smallest of A2 and A3.
      heads = sizes[0] * sizes[1]
      if x.shape[-1] // 2 * itemsize(x.dtype) % 32 == 0:
          return heads <= 8 * sizes[2]
      cores = 40
      return x.shape[-1] >= 80 or 2 * heads <= ceil_div(sizes[2], cores)

  def has_rotary_grad_layout(dy: Tensor, cos: Tensor, mode: int) -> bool:
      """Whether the backward kernel can broadcast the table to dy."""
      sizes = outer_axes(dy)
      table = outer_axes(cos)
      if soc in Ascend950 or follows_one_axis(table, sizes):
          return True
      is_b1sd = table == replace(sizes, 1, 1) and sizes[0] < sizes[2]
      return mode == 0 and (table == sizes or table == replace(sizes, 2, 1) or is_b1sd)
