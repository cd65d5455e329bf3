# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_scatter_pa_kv_cache
exposed: true
doc: Writes each token's key and value into its slot of a paged cache.

inputs:
  key:
    shape: [tokens, heads, key_size]
    dtype: [float16, bfloat16, int8, float32, uint8, int16, uint16, int32, uint32, float8_e5m2, float8_e4m3fn]
    differentiable: false
  value: {shape: [tokens, heads, value_size], dtype: key.dtype, differentiable: false}
  key_cache: {type: Tensor(a!), dtype: key.dtype, differentiable: false, doc: See cache_mode.}
  value_cache: {type: Tensor(b!), dtype: key.dtype, differentiable: false}
  slot_mapping:
    shape: [tokens]
    dtype: [int32, int64]
    min: 0
    max: slots - 1
    doc: Each token's page times the length of a page, plus its place there. No two tokens may share a slot.
keyword_inputs:
  compress_lens: Tensor? = None
  compress_seq_offsets: Tensor? = None
  seq_lens: Tensor? = None
  cache_mode:
    type: str? = "PA_NZ"
    samples: [PA_NZ, Norm]
    doc: >-
      With Norm or None, a cache is [pages, length, heads, size]. With PA_NZ, each head is cut into tiles of 32 bytes, and a
      cache is [pages, heads * tiles, length, tile] or [pages, heads, tiles, length, tile].
let:
  layout: value_or(cache_mode, "Norm")
  is_tiled: layout == "PA_NZ"
  page_length: 0 if key_cache.ndim < 4 else key_cache.shape[-2 if is_tiled else 1]
  pages: 0 if key_cache.ndim < 4 else key_cache.shape[0]
  slots: pages * page_length
unsupported:
  - when: compress_lens is not None or compress_seq_offsets is not None or seq_lens is not None
    message: compressed heads are not supported, since the kernel's page does not say what they hold
  - when: value.ndim == 0
    message: a cache of keys alone is not supported, since the simulator has no model of it
where:
  - layout in ["Norm", "PA_NZ"]
  - key.numel() > 0 and value.numel() > 0 and tokens <= slots
  - is_paged_cache(key_cache, key, pages, page_length, is_tiled)
  - is_paged_cache(value_cache, value, pages, page_length, is_tiled)
examples:
  - f16[5, 2, 32], f16[5, 2, 16], f16[3, 4, 6, 16], f16[3, 2, 6, 16], int32[5]
  - int8[5, 3, 64], int8[5, 3, 64], int8[4, 3, 2, 6, 32], int8[4, 3, 2, 6, 32], int32[5]
  - bf16[5, 2, 8], bf16[5, 2, 6], bf16[3, 4, 2, 8], bf16[3, 4, 2, 6], int64[5], cache_mode="Norm"
  - f32[5, 2, 8], f32[5, 2, 8], f32[3, 4, 2, 8], f32[3, 4, 2, 8], int32[5], cache_mode=None

op_api:
  internal_formats: true
  steps: |
    # The strides and the offsets count only in a scatter mode that this op never asks for.
    aclnnScatterPaKvCache(key, key_cache, slot_mapping, value, value_cache, compress_lens, compress_seq_offsets, seq_lens,
                          layout, "None", [1, 1], [0, 0])
waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.

reference: |
  def written(cache, rows):
      by_token = cache.movedim(-2, 1) if cache_mode == "PA_NZ" else cache
      flat = by_token.flatten(0, 1).flatten(1).contiguous()
      # Not every dtype of a cache can be indexed.
      flat.view(torch.uint8)[slot_mapping] = rows.flatten(1).contiguous().view(torch.uint8)
      by_token = flat.view(by_token.shape)
      return by_token.movedim(1, -2) if cache_mode == "PA_NZ" else by_token

  key_cache, value_cache = written(key_cache, key), written(value_cache, value)

prepare: |
  length = key_cache.shape[-2 if cache_mode == "PA_NZ" else 1]
  slot_mapping = torch.randperm(len(key_cache) * length)[: len(key)]
oracle: |
  key_cache, value_cache = key_cache.detach().double(), value_cache.detach().double()
  for cache, rows in ((key_cache, key), (value_cache, value)):
      axis = cache.ndim - 2 if cache_mode == "PA_NZ" else 1
      for slot, row in zip(slot_mapping.tolist(), rows.detach()):
          page, place = divmod(slot, cache.shape[axis])
          target = cache[page].select(axis - 1, place)
          target.copy_(row.reshape(target.shape))
