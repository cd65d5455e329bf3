# yaml-language-server: $schema=../../generated/opspec.schema.json
# Source: aclnnScatterPaKvCache.md, in an ops-transformer newer than the table's. The model is the simulator's.
kernels:
  aclnnScatterPaKvCache:
    params: >-
      key, inout key_cache, slot_mapping, value, inout value_cache, compress_lens?, compress_seq_offsets?, seq_lens?,
      char* cache_mode?, char* scatter_mode, int[] strides, int[] offsets
    socs: [A2, A3, Ascend950]
    requires:
      - soc in Ascend950 or key.dtype in [float16, bfloat16, int8]
      - key.numel() > 0 and key_cache.numel() > 0 and slot_mapping.dtype in [int32, int64]

functions: |
  TILE_BYTES = 32

  def is_paged_cache(cache: Tensor, rows: Tensor, pages: int, length: int, is_tiled: bool) -> bool:
      """Whether the cache has these pages, for rows that are [tokens, heads, size]."""
      heads = rows.shape[1]
      size = rows.shape[2]
      if not is_tiled:
          return cache.shape == [pages, length, heads, size]
      tile = TILE_BYTES // itemsize(rows.dtype)
      tiles = [heads * size // tile] if cache.ndim == 4 else [heads, size // tile]
      return size % tile == 0 and length < 65535 and cache.shape == [pages, *tiles, length, tile]
