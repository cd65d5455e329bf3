# yaml-language-server: $schema=../../generated/opspec.schema.json
# What npu_fused_infer_attention_score and npu_incre_flash_attention share. `scores` is [sequences, heads, queries, keys].
functions: |
  # What a quantised cache has a scale for. The paged scales lie in pages, as the cache does.
  PER_CHANNEL = 0
  PER_TOKEN = 1
  PER_HEAD = 2
  PER_TOKEN_AND_HEAD = 3
  PAGED_PER_TOKEN = 4

  def layout_of_query(layouts: str) -> str:
      """Where two layouts are joined by an underscore, the inputs have the first."""
      return {
          "BSH_BNSD": "BSH", "BSH_NBSD": "BSH", "BSND_BNSD": "BSND", "BSND_NBSD": "BSND",
          "BNSD_BSND": "BNSD", "BNSD_NBSD": "BNSD", "TND_NTD": "TND", "NTD_TND": "NTD",
      }.get(layouts, layouts)

  def layout_of_result(layouts: str) -> str:
      """Where two layouts are joined by an underscore, the result has the second."""
      return {
          "BSH_BNSD": "BNSD", "BSH_NBSD": "NBSD", "BSND_BNSD": "BNSD", "BSND_NBSD": "NBSD",
          "BNSD_BSND": "BSND", "BNSD_NBSD": "NBSD", "TND_NTD": "NTD", "NTD_TND": "TND",
      }.get(layouts, layouts)

  def page_layout(cache: Tensor) -> str:
      """A paged cache has pages for its batch. In the layout BNXSD a head is cut into X tiles of D elements."""
      return {3: "BSH", 5: "BNXSD"}.get(cache.ndim, "BNSD")

  def cache_head_size(cache: Tensor, layout: str, heads: int) -> int:
      """An int32 holds eight int4 values."""
      stored = cache.shape[2] * cache.shape[4] if layout == "BNXSD" else head_size(cache, layout, heads)
      return stored * 8 if cache.dtype == int32 else stored

  def result_head_size(query_size: int, value_size: int) -> int:
      """Values that are left empty do not say it, so the query does."""
      return value_size if value_size > 0 else query_size

  def float_dtype_of(query: Tensor, query_rope: Tensor | None) -> dtype:
      """That of the result, unless it is quantised."""
      if query.dtype != int8:
          return query.dtype
      return float16 if query_rope is None else query_rope.dtype

  def is_cache(cache: Tensor, layout: str, rows: int, heads: int, tokens: int, size: int) -> bool:
      """Whether the cache has these sizes. Its rows are sequences or pages."""
      if not has_heads(cache, layout, heads):
          return False
      is_arranged = batch_size(cache, layout) == rows and token_count(cache, layout) == tokens
      return is_arranged and cache_head_size(cache, layout, heads) == size

  def is_cache_scale(shape: list[int], kind: dtype, mode: int, query: Tensor, cache: list[int],
                     pages: list[int]) -> bool:
      """Whether a scale or an offset suits its mode. `cache` is [B, N, S, D], and `pages` is [count, tokens] or []."""
      if kind != (query.dtype if mode in [PER_CHANNEL, PER_HEAD] else float32):
          return False
      if mode == PER_CHANNEL:
          channels = cache[1] * cache[3]
          return prod(shape) in [1, channels]
      if mode == PER_HEAD:
          return shape == [cache[1]]
      if mode == PER_TOKEN:
          rows = prod(shape[:-1])
          return len(shape) >= 2 and shape[-2] == rows and rows == cache[0] and shape[-1] >= cache[2]
      if mode == PER_TOKEN_AND_HEAD:
          return shape[:-1] == cache[:2] and shape[-1] >= cache[2]
      return len(pages) > 0 and shape == (pages if mode == PAGED_PER_TOKEN else [pages[0], cache[1], pages[1]])

  def is_offset_of(offset: Tensor | None, scale: Tensor | None) -> bool:
      """Whether the offset is absent, or goes with a scale that is like it."""
      return offset is None or scale is not None and is_like(offset, scale)

  def is_output_scale(scale: Tensor | None, query: Tensor, channels: int) -> bool:
      """Whether the scale is absent, or has one number for the whole result or for each of its channels."""
      if scale is None:
          return True
      return scale.numel() in [1, channels] and (scale.dtype == float32 or scale.dtype == query.dtype == bfloat16)

  def are_batch_lengths(lengths: list[int] | None, batch: int, tokens: int) -> bool:
      """Whether each sequence has a length that fits its row. One length may serve them all."""
      if lengths is None:
          return True
      return (len(lengths) == 1 or len(lengths) >= batch > 0) and max(lengths) <= tokens

  def is_inference_mask(mask: Tensor, one_token: bool, scores: list[int]) -> bool:
      """Whether the mask covers the scores of one head. For a single token it needs no axis of queries."""
      if not 2 <= mask.ndim <= 4 or mask.shape[-1] < scores[3]:
          return False
      if one_token:
          return mask.shape[0] in [1, scores[0]] and prod(mask.shape[1:-1]) == 1
      is_batched = mask.shape[0] in [1, scores[0]] and prod(mask.shape[1:-2]) == 1
      return mask.shape[-2] >= scores[2] and (mask.ndim == 2 or is_batched)

  def is_inference_bias(pse: Tensor, scores: list[int]) -> bool:
      """Whether the bias covers the scores."""
      if pse.ndim != 4 or pse.shape[0] not in [1, scores[0]]:
          return False
      return pse.shape[1] == scores[1] and pse.shape[2] >= scores[2] and pse.shape[3] >= scores[3]
