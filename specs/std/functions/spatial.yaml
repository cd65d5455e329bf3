# Shapes of ops on images and volumes, whose input is [channels, *spatial] or [batch, channels, *spatial].
functions: |
  def leading_shape(shape: list[int], axes: int) -> list[int]:
      """The batch and channel sizes in front of `axes` spatial axes."""
      require(
          axes + 1 <= len(shape) <= axes + 2,
          f"expected {axes + 1} or {axes + 2} dimensions, but the shape is {shape}",
      )
      return shape[: len(shape) - axes]

  def resized_shape(shape: list[int], size: list[int], axes: int) -> list[int]:
      """The shape with its `axes` spatial sizes replaced, as adaptive pooling and unpooling give."""
      require(len(size) == axes, f"expected {axes} output sizes, but got {size}")
      return leading_shape(shape, axes) + size

  def padded_shape(shape: list[int], padding: list[int], axes: int) -> list[int]:
      """The shape with its `axes` spatial axes padded. `padding` has a pair for each, from the last axis backwards."""
      require(len(padding) == 2 * axes, f"expected {2 * axes} padding sizes, but got {padding}")
      leading = leading_shape(shape, axes)
      return leading + [shape[-1 - i] + padding[2 * i] + padding[2 * i + 1] for i in range(axes)][::-1]

  def folded_shape(columns: list[int], size: list[int], window: list[int]) -> list[int]:
      """The image that sliding windows, laid out as [batch, channels * window, positions], add up to."""
      leading = leading_shape(columns, 1)
      require(columns[-2] > 0 and columns[-1] > 0, f"only the batch may be empty, but the shape is {columns}")
      require(window[0] * window[1] != 0, f"the window must not be empty, but it is {window}")
      return leading[:-1] + [columns[-2] // (window[0] * window[1]), size[0], size[1]]

  def pooled_size(size: int, window: int, pad: int, stride: int, dilation: int, ceil_mode: bool) -> int:
      """How many windows fit along a padded axis. With `ceil_mode` the last may stick out, if it starts in time."""
      require(stride != 0, "the stride must not be zero")
      reach = dilation * (window - 1) + 1
      require(0 <= pad <= trunc_div(reach, 2), f"the padding must be at most half of {reach}, but is {pad}")
      if not ceil_mode:
          return (size + 2 * pad - reach) // stride + 1
      count = ceil_div(size + 2 * pad - reach, stride) + 1
      return count - 1 if (count - 1) * stride >= size + pad else count
