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

  def draw_mask(x: Tensor, p: float) -> Tensor:
      """A bit for each element of x, which is 0 with probability p."""
      mask = x.new_empty([mask_bytes(x.numel())], uint8)
      seed, offset = philox(None, DRAWS_PER_MASK)
      aclnnDropoutGenMaskV2(x.shape, p, seed, offset, x.dtype, mask)
      return mask

  @external("catalogue::draw_mask_aside", header="specs/csrc/dropout_mask.h")
  def draw_mask_aside(x: Tensor, p: float) -> Tensor:
      """Draws on a second stream, beside the kernels that the caller has queued."""
      return draw_mask(x, p)

  def draw_mask_in_graph(x: Tensor, p: float) -> Tensor:
      """Each replay of the graph must draw new bits, so the seed stays on the device."""
      mask = x.new_empty([mask_bytes(x.numel())], uint8)
      seed_on_device, offset_on_device, offset_in_graph = philox_in_graph(None, DRAWS_PER_MASK)
      aclnnDropoutGenMaskV2Tensor(x.shape, p, seed_on_device, offset_on_device, offset_in_graph, x.dtype, mask)
      return mask
