# yaml-language-server: $schema=../../generated/opspec.schema.json
functions: |
  def is_soc_float(kind: dtype) -> bool:
      """Whether this SoC's kernels compute in the dtype. The 910A and 310P families have no bfloat16."""
      return kind in [float32, float16] or (kind == bfloat16 and soc not in [Ascend910A, Ascend310P])

  def is_like(a: Tensor, b: Tensor) -> bool:
      """Whether two tensors have one shape and one dtype."""
      return a.shape == b.shape and a.dtype == b.dtype

  def is_float32_of(x: Tensor, shape: list[int]) -> bool:
      """Whether a tensor is float32, as statistics are, and has this shape."""
      return x.dtype == float32 and x.shape == shape

  def is_normalised_by(x: Tensor, gamma: Tensor) -> bool:
      """Whether gamma has the shape of x's last axes, and they have elements to take a mean over."""
      return 1 <= gamma.ndim <= x.ndim <= 8 and gamma.shape == x.shape[-gamma.ndim:] and gamma.numel() > 0

  def is_float32_or_of(vector: Tensor | None, x: Tensor) -> bool:
      """Whether an optional tensor is float32, or has x's dtype."""
      return vector is None or vector.dtype in [float32, x.dtype]

  def is_dtype_pair(a: Tensor | None, b: Tensor | None, x: Tensor) -> bool:
      """Whether two optional tensors have one dtype, which is float32 or x's."""
      return is_float32_or_of(a, x) and is_float32_or_of(b, x) and (a is None or b is None or a.dtype == b.dtype)

  def is_per_channel(vector: Tensor | None, x: Tensor) -> bool:
      """Whether an optional vector has one float for each of x's channels."""
      return vector is None or (vector.shape == [x.shape[1]] and is_soc_float(vector.dtype))

  def with_rank_of(statistic: Tensor, x: Tensor) -> Tensor:
      """A view of a mean or a deviation with trailing axes of size 1, so that it has as many axes as x."""
      if statistic.ndim >= x.ndim:
          return statistic
      return statistic.view(statistic.shape + [1] * (x.ndim - statistic.ndim))

  def to_batch_norm_layout(x: Tensor, training: bool) -> Tensor:
      """x as aclop's batch norm takes it. Only training has 5-axis kernels, so inference folds depth into the batch."""
      require(x.ndim <= 5, f"the aclop backend takes at most 5 dimensions, but got {x.ndim}")
      if x.ndim <= 4:
          return x.reshape(x.shape + [1] * (4 - x.ndim))
      if training:
          return x
      return x.transpose(1, 2).reshape([x.shape[0] * x.shape[2], x.shape[1], x.shape[3], x.shape[4]])

  def from_batch_norm_layout(y: Tensor, x: Tensor) -> Tensor:
      """A result in the layout of `to_batch_norm_layout`, back in x's shape. A view would keep the kernel's format."""
      if y.ndim < x.ndim:
          unfolded = y.view([x.shape[0], x.shape[2], x.shape[1], x.shape[3], x.shape[4]]).clone()
          return format_cast(unfolded, NCDHW).transpose(1, 2).clone()
      return y if y.ndim == x.ndim else y.view(x.shape).clone()

  def rotate_half(x: Tensor) -> Tensor:
      """The halves (a, b) of a 4-axis tensor's last axis, as (-b, a)."""
      halves = x.chunk(2, -1)
      return cat([halves[1] * -1, halves[0]], 3)
