# Shapes that many ops share.
functions: |
  def broadcast(a: list[int], b: list[int]) -> list[int]:
      """The shape that two shapes broadcast to."""
      require(broadcastable(a, b), f"the shapes {a} and {b} do not broadcast")
      common = [b[i] if a[i] == 1 else a[i] for i in range(-min(len(a), len(b)), 0)]
      if len(a) == len(b):
          return common
      return (a[: len(a) - len(b)] if len(a) > len(b) else b[: len(b) - len(a)]) + common

  def broadcastable(a: list[int], b: list[int]) -> bool:
      """Whether two shapes broadcast."""
      return all(a[i] == 1 or b[i] == 1 or a[i] == b[i] for i in range(-min(len(a), len(b)), 0))

  def broadcast_optional(shape: list[int], x: Tensor | None) -> list[int]:
      """A shape, broadcast with a tensor's if that is given."""
      return shape if x is None else broadcast(shape, x.shape)

  def reduce_shape(shape: list[int], dims: list[int], keepdim: bool) -> list[int]:
      """The shape left by reducing over `dims`, or over every axis if there are none."""
      axes = [wrap_dim(dim, len(shape)) for dim in dims]
      if keepdim:
          return [shape[i] if len(axes) > 0 and i not in axes else 1 for i in range(len(shape))]
      return [shape[i] for i in range(len(shape)) if len(axes) > 0 and i not in axes]

  def are_distinct_axes(dims: list[int], ndim: int) -> bool:
      """Whether no two of `dims` name the same axis."""
      axes = [wrap_dim(dim, ndim) for dim in dims]
      return all(axes[i] not in axes[:i] for i in range(len(axes)))

  def halved(shape: list[int], dim: int = -1) -> list[int]:
      """The shape with one axis halved, rounding down, as gated activations give."""
      return replace(shape, dim, shape[dim] // 2)

  def stacked_shape(tensors: list[Tensor], dim: int) -> list[int]:
      """The shape of equal tensors joined along a new axis."""
      shape = tensors[0].shape
      axis = wrap_dim(dim, len(shape) + 1)
      return shape[:axis] + [len(tensors)] + shape[axis:]

  def repeated_shape(shape: list[int], repeats: list[int]) -> list[int]:
      """The shape tiled `repeats[i]` times along axis i. Extra repeats add leading axes."""
      require(len(repeats) >= len(shape), f"a tensor of shape {shape} needs a repeat for each axis, but got {repeats}")
      full = [1] * (len(repeats) - len(shape)) + shape
      return [full[i] * repeats[i] for i in range(len(repeats))]

  def statistics_shape(shape: list[int], axes: int) -> list[int]:
      """The shape of a statistic over the last `axes` axes, which are kept with size 1."""
      require(axes <= len(shape), f"cannot normalise {axes} axes of a tensor of shape {shape}")
      return shape[: len(shape) - axes] + [1] * axes

  def gathered_shape(shape: list[int], index: list[int]) -> list[int]:
      """The shape of a tensor's rows, picked by an index of any rank."""
      if len(shape) == 0:
          return shape
      require(len(index) + len(shape) <= 9, f"indexing shape {shape} by shape {index} gives more than 8 axes")
      return index + shape[1:]

  def diag_shape(shape: list[int], offset: int) -> list[int]:
      """The matrix that has a vector as its diagonal, or the diagonal of a matrix."""
      require(1 <= len(shape) <= 2, f"expected a vector or a matrix, but the shape is {shape}")
      if len(shape) == 1:
          return [shape[0] + abs(offset)] * 2
      return [max(min(shape[0] + min(offset, 0), shape[1] - max(offset, 0)), 0)]

  def batch_shape(a: list[int], b: list[int]) -> list[int]:
      """The common batch axes of two batches of matrices."""
      require(len(a) >= 2 and len(b) >= 2, f"expected matrices, but the shapes are {a} and {b}")
      return broadcast(a[:-2], b[:-2])

  def pairwise_shape(a: list[int], b: list[int]) -> list[int]:
      """The shape that has a value for each pair of rows of two batches of matrices."""
      batch = batch_shape(a, b)
      return batch + [a[-2], b[-2]]
