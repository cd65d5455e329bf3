# Dropout's masks, which hold a bit for each element.
functions: |
  DRAWS_PER_MASK = 10

  def mask_bytes(count: int) -> int:
      """The size of a mask for this many elements. Kernels write it 128 bits at a time."""
      return ceil_div(count, 128) * 16

  def draws_per_thread(count: int) -> int:
      """How far the 950's kernel advances a generator. Up to 624 blocks of 256 threads each draw 4 numbers at a time."""
      threads = 256 * min(ceil_div(count, 256), 624)
      return ceil_div(count, threads * 4) * 4

  def dropout_scale(p: float, train: bool | None) -> float:
      """What dropout has multiplied the kept elements by."""
      if not value_or(train, True):
          return 1
      return 0 if p == 1 else 1 / (1 - p)

  def draw_mask(shape: list[int], p: float, dtype: dtype, mask: Tensor) -> None:
      """Fills the mask with bits that are each 0 with probability p."""
      if options.capturing:
          # Each replay of the graph must draw new bits, so the seed stays on the device.
          seed_on_device, offset_on_device, offset_in_graph = philox_in_graph(None, DRAWS_PER_MASK)
          aclnnDropoutGenMaskV2Tensor(shape, p, seed_on_device, offset_on_device, offset_in_graph, dtype, mask)
      else:
          seed, offset = philox(None, DRAWS_PER_MASK)
          aclnnDropoutGenMaskV2(shape, p, seed, offset, dtype, mask)
