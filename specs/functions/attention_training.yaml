# yaml-language-server: $schema=../../generated/opspec.schema.json
# What npu_fusion_attention and its backward share. `scores` is [sequences, heads, queries, keys]; for packed sequences
# the last two are those of the longest.
functions: |
  # The newer kernels can also add pse after the scale, or make it themselves.
  PSE_BEFORE_SCALE = 1
  # How far a call with dropout advances the generator, whatever its size.
  PHILOX_STEP = 10
  COMPRESSED_BIAS_ROWS = 1024

  def scores_shape(query: Tensor, key: Tensor, layout: str, heads: int, query_ends: list[int],
                   key_ends: list[int]) -> list[int]:
      if layout == "TND":
          return [len(query_ends), heads, max(sequence_lengths(query_ends)), max(sequence_lengths(key_ends))]
      return [batch_size(query, layout), heads, token_count(query, layout), token_count(key, layout)]

  def score_count(query: Tensor, key: Tensor, layout: str, heads: int, query_ends: list[int],
                  key_ends: list[int]) -> int:
      """How many scores there are, each of which has a bit in the dropout mask."""
      if layout != "TND":
          return prod(scores_shape(query, key, layout, heads, query_ends, key_ends))
      query_lengths = sequence_lengths(query_ends)
      key_lengths = sequence_lengths(key_ends)
      count = 0
      for queries, keys in zip(query_lengths, key_lengths):
          count += heads * queries * keys
      return count

  def has_a_key_for_each_query(query_ends: list[int], key_ends: list[int]) -> bool:
      """Whether no packed sequence has more queries than keys."""
      query_lengths = sequence_lengths(query_ends)
      key_lengths = sequence_lengths(key_ends)
      return all(queries <= keys for queries, keys in zip(query_lengths, key_lengths))

  def softmax_statistics_shape(query: Tensor, layout: str, heads: int) -> list[int]:
      """Each query's number stands 8 times, which fills one of the device's blocks of 32 bytes."""
      if layout == "TND":
          return [query.shape[0], heads, 8]
      return [batch_size(query, layout), heads, token_count(query, layout), 8]

  def has_sparse_mode(layout: str, sparse_mode: int) -> bool:
      if layout == "TND":
          return DEFAULT_MASK <= sparse_mode <= BAND_THEN_CAUSAL and sparse_mode != PREFIX
      return DEFAULT_MASK <= sparse_mode <= COMPRESSED_PREFIX

  def is_causal(sparse_mode: int, before: int, after: int, scores: list[int]) -> bool:
      """Whether the scores are square, and the mode shows just their lower triangle."""
      if scores[2] != scores[3]:
          return False
      if sparse_mode == DEFAULT_MASK:
          return after == 0 and before >= scores[2]
      return sparse_mode in [LEFT_UP_CAUSAL, RIGHT_DOWN_CAUSAL]

  def is_compressed_bias(pse: Tensor, packed: bool, scores: list[int]) -> bool:
      """Whether pse has only the last rows of an ALiBi bias."""
      return pse.ndim == 4 and pse.shape[2] == COMPRESSED_BIAS_ROWS and (packed or scores[2] > COMPRESSED_BIAS_ROWS)

  def is_training_mask(mask: Tensor, sparse_mode: int, packed: bool, scores: list[int]) -> bool:
      """Whether the mask has the fixed size that its mode compresses it to, or else covers the scores."""
      if sparse_mode not in [DEFAULT_MASK, ANY_MASK, PREFIX]:
          return mask.shape == [3072 if sparse_mode == COMPRESSED_PREFIX else 2048, 2048]
      if mask.ndim == 2:
          return sparse_mode != PREFIX and mask.shape == scores[2:]
      if packed or mask.shape[2:] != scores[2:]:
          return False
      return mask.shape[:2] == [1, 1] or mask.shape[0] == scores[0] and mask.shape[1] in [1, scores[1]]

  def is_training_bias(pse: Tensor, packed: bool, scores: list[int], count: int, key_ends: list[int]) -> bool:
      """Whether pse is compressed, has a number for each of the `count` scores, or has one row for each sequence."""
      is_compressed = is_compressed_bias(pse, packed, scores)
      if packed and not is_compressed:
          keys = max(key_ends)
          in_single_rows = scores[1] * keys
          return pse.ndim == 1 and pse.numel() in [count, in_single_rows]
      if pse.ndim != 4 or pse.shape[1] != scores[1] or pse.shape[3] != scores[3]:
          return False
      return pse.shape[0] in [1, scores[0]] and (is_compressed or pse.shape[2] in [1, scores[2]])

  def band_meets_scores(sparse_mode: int, before: int, after: int, scores: list[int]) -> bool:
      """Whether some query sees a key, if the mode has a band."""
      if sparse_mode not in [DEFAULT_MASK, BAND]:
          return True
      shift = scores[3] - scores[2] if sparse_mode == BAND else 0
      return before >= -after and after > -scores[2] - shift and before > shift - scores[3]

  def mask_bits(mask: Tensor | None, drawn: int) -> int:
      """How many scores a dropout mask covers. Without one, a mask of `drawn` bits is drawn."""
      return drawn if mask is None else mask.numel() * 8

  def draw_drop_mask(query: Tensor, keep_prob: float, seed: int, offset: int, count: int) -> Tensor:
      """A bit for each of `count` scores, which is set if dropout keeps it."""
      # The generator gives 128 bits at a time.
      mask = query.new_empty([ceil_div(count, 128) * 16], uint8)
      # In float32, as torch_npu has it, so that a seed gives the same mask here and there.
      drop_prob = to_float32(1 - to_float32(keep_prob))
      aclnnDropoutGenMaskV2([count], drop_prob, seed, offset, query.dtype, mask)
      return mask

  @external("catalogue::draw_drop_mask_aside", header="specs/csrc/second_stream.h")
  def draw_drop_mask_aside(query: Tensor, keep_prob: float, seed: int, offset: int, count: int, sync: bool) -> Tensor:
      """Draws on a second stream, beside the kernels that the caller has queued. `sync` then waits for both."""
      return draw_drop_mask(query, keep_prob, seed, offset, count)

  @external("catalogue::release_drop_mask", header="specs/csrc/second_stream.h")
  def release_drop_mask(query: Tensor) -> None:
      """The second stream may reuse the mask's memory only after the kernels that have been queued so far."""
      return

  @external("catalogue::count_flops", header="specs/csrc/flop_count.h")
  def count_flops(flops: int) -> None:
      """Reports to torch_npu's FlopsCounter, which counts a multiplication and its addition as one."""
      return

  def zero_after(x: Tensor, ends: list[int]) -> None:
      """Clears the tokens that follow the last packed sequence, which no kernel writes."""
      used = max(ends)
      if 0 <= used < x.shape[0]:
          x.narrow(0, used, x.shape[0] - used).zero_()
