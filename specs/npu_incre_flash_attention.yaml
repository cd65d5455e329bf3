# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_incre_flash_attention
doc: Attends from one new token of each sequence to its cached keys and values, which may be paged and quantised.
exposed: true

inputs:
  query: {dtype: [float16, bfloat16]}
  key:
    dtype: [float16, bfloat16, int8]
    doc: In the layout of query. With a block_table it holds pages, as [P, block_size, N * D] or [P, N, block_size, D].
  value: {like: key}
keyword_inputs:
  padding_mask: Tensor? = None
  atten_mask: {type: Tensor? = None, dtype: [bool, int8, uint8], min: 0, max: 1, doc: "1 hides a key. It is [B, S], [B, 1, S] or [B, 1, 1, S]."}
  pse_shift: {type: Tensor? = None, dtype: query.dtype, doc: "Added to the scaled scores, as [B or 1, N, 1, S]."}
  actual_seq_lengths: {type: "SymInt[]? = None", min: 0, doc: How many keys each sequence has. One length may serve them all.}
  antiquant_scale:
    type: Tensor? = None
    dtype: query.dtype
    doc: An int8 cache stands for (x + offset) * scale. This holds the keys' scales and then the values', one or one a channel.
  antiquant_offset: {type: Tensor? = None, dtype: query.dtype}
  block_table:
    type: Tensor? = None
    dtype: int32
    min: -1
    max: key.shape[0] - 1
    doc: Each sequence's pages, in order. Those past its length are not read.
  dequant_scale1: Tensor? = None
  quant_scale1: Tensor? = None
  dequant_scale2: Tensor? = None
  quant_scale2: {type: Tensor? = None, dtype: [float32, bfloat16], doc: "Makes the result int8, as round(x * scale + offset)."}
  quant_offset2: {type: Tensor? = None, dtype: [float32, bfloat16]}
  kv_padding_size:
    type: Tensor? = None
    shape: [1]
    dtype: int64
    doc: With lengths, each sequence's keys end this far from the end of its row, and do not start the row.
  num_heads: {type: int = 1, min: 1, samples: [4]}
  scale_value: {type: float = 1.0, samples: [0.25]}
  input_layout: {type: str = BSH, values: [BSH, BNSD, BSND]}
  num_key_value_heads: {type: int = 0, min: 0, samples: [2], doc: 0 means num_heads.}
  block_size: {type: int = 0, min: 0, max: 512, samples: [16]}
  inner_precise: {type: int = 1, min: 0, max: 1}
let:
  B: query.shape[0]
  D: head_size(query, input_layout, num_heads)
  kv_heads: num_heads if num_key_value_heads == 0 else num_key_value_heads
  S: token_count(key, input_layout) if block_table is None else block_table.shape[-1] * block_size
  scores: "[B, num_heads, 1, S]"
where:
  - has_heads(query, input_layout, num_heads) and token_count(query, input_layout) == 1
  - query.numel() > 0 and key.numel() > 0 and num_heads % kv_heads == 0
  - B <= 65536 and num_heads <= min(256, 64 * kv_heads) and D <= 512
  - block_table is not None or (key.ndim == query.ndim and is_cache(key, input_layout, B, kv_heads, S, D))
  - block_table is None or (block_table.ndim == 2 and block_table.shape[0] == B and S > 0)
  - block_table is None or key.ndim == 3 or (key.ndim == 4 and input_layout == "BNSD")
  - block_table is None or is_cache(key, page_layout(key), key.shape[0], kv_heads, block_size, D)
  - block_table is None or (block_size * itemsize(key.dtype) % 32 == 0 and actual_seq_lengths is not None)
  - block_table is None or kv_padding_size is None
  - are_batch_lengths(actual_seq_lengths, B, S)
  - atten_mask is None or is_inference_mask(atten_mask, True, scores)
  - pse_shift is None or is_inference_bias(pse_shift, scores)
  - key.dtype == (query.dtype if antiquant_scale is None else int8) and is_offset_of(antiquant_offset, antiquant_scale)
  - antiquant_scale is None or (antiquant_scale.shape[:1] == [2] and antiquant_scale.numel() in [2, 2 * kv_heads * D])
  - is_output_scale(quant_scale2, query, num_heads * D) and is_offset_of(quant_offset2, quant_scale2)
  # These three are for an int8 query, which the kernel does not take.
  - dequant_scale1 is None and quant_scale1 is None and dequant_scale2 is None
checks:
  - require: soc not in Ascend950
    message: npu_incre_flash_attention is not supported on Ascend950
    code: NOT_SUPPORT
unsupported: [padding_mask]
examples:
  - query=f16[3, 1, 64], key=f16[3, 5, 64], value=f16[3, 5, 64], num_heads=4, actual_seq_lengths=[2, 5, 3]
  - >-
    query=bf16[3, 4, 1, 16], key=bf16[3, 2, 5, 16], value=bf16[3, 2, 5, 16], atten_mask=bool[3, 1, 1, 5],
    num_heads=4, num_key_value_heads=2, input_layout="BNSD"
  - >-
    query=f16[3, 1, 4, 16], key=f16[3, 5, 2, 16], value=f16[3, 5, 2, 16], pse_shift=f16[3, 4, 1, 5],
    actual_seq_lengths=[3], kv_padding_size=int64[1], num_heads=4, num_key_value_heads=2, input_layout="BSND",
    scale_value=0.25
  - >-
    query=f16[3, 1, 64], key=f16[5, 16, 32], value=f16[5, 16, 32], atten_mask=bool[3, 32], actual_seq_lengths=[20, 3, 16],
    block_table=int32[3, 2], num_heads=4, num_key_value_heads=2, block_size=16
  - >-
    query=f16[2, 4, 1, 32], key=int8[3, 2, 32, 32], value=int8[3, 2, 32, 32], actual_seq_lengths=[34, 4],
    antiquant_scale=f16[2, 2, 1, 32], antiquant_offset=f16[2, 2, 1, 32], block_table=int32[2, 2], num_heads=4,
    input_layout="BNSD", num_key_value_heads=2, block_size=32
  - query=f16[3, 1, 64], key=f16[3, 5, 64], value=f16[3, 5, 64], quant_scale2=f32[64], quant_offset2=f32[64], num_heads=2

outputs:
  out: {shape: query.shape, dtype: query.dtype if quant_scale2 is None else int8}

op_api:
  steps: |
    aclnnIncreFlashAttentionV4(query, [key], [value], pse_shift, atten_mask, actual_seq_lengths, dequant_scale1,
                               quant_scale1, dequant_scale2, quant_scale2, quant_offset2, antiquant_scale,
                               antiquant_offset, block_table, kv_padding_size, num_heads, scale_value, input_layout,
                               num_key_value_heads, block_size, inner_precise, out)
waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.

reference: |
  out, _ = reference.npu_fused_infer_attention_score(
      query, key, value, pse_shift=pse_shift, atten_mask=atten_mask, actual_seq_lengths_kv=actual_seq_lengths,
      quant_scale2=quant_scale2, quant_offset2=quant_offset2, antiquant_scale=antiquant_scale,
      antiquant_offset=antiquant_offset, block_table=block_table, kv_padding_size=kv_padding_size, num_heads=num_heads,
      scale=scale_value, input_layout=input_layout, num_key_value_heads=num_key_value_heads, block_size=block_size,
  )

# A sequence with every key hidden has no defined result, and scales must neither saturate nor round everything to 0.
prepare: |
  atten_mask = None if atten_mask is None else atten_mask.index_fill(-1, torch.tensor(0), 0)
  antiquant_scale = None if antiquant_scale is None else antiquant_scale / 10
  quant_scale2 = None if quant_scale2 is None else quant_scale2 * 20
  block_table = None if block_table is None else block_table.abs() % len(key)
  kv_padding_size = None if kv_padding_size is None else kv_padding_size % 3
oracle: |
  size = query[0].numel() // num_heads
  rows = []
  for i in range(len(query)):
      cache = []
      for side, x in enumerate([key, value]):
          parts = [x[i]] if block_table is None else x[block_table[i]]
          x = torch.cat([part.transpose(0, 1) if input_layout == "BNSD" and x.ndim == 4 else part for part in parts])
          x = x.flatten(1).double()
          x = x if antiquant_offset is None else x + antiquant_offset[side].flatten()
          x = x if antiquant_scale is None else x * antiquant_scale[side].flatten()
          cache.append(x.unflatten(1, (-1, size)).transpose(0, 1))
      k, v = cache
      kept = torch.arange(actual_seq_lengths[min(i, len(actual_seq_lengths) - 1)] if actual_seq_lengths else k.shape[1])
      if actual_seq_lengths and kv_padding_size is not None:
          start = k.shape[1] - max(kv_padding_size.item(), 0) - len(kept)
          kept = kept + start if start >= 0 else kept[:0]
      kept = kept if atten_mask is None else kept[atten_mask[min(i, len(atten_mask) - 1)].flatten()[kept] == 0]
      bias = None if pse_shift is None else pse_shift[min(i, len(pse_shift) - 1), :, :1][..., kept]
      q = query[i].view(num_heads, 1, size)
      rows.append(F.scaled_dot_product_attention(q, k[:, kept], v[:, kept], bias, scale=scale_value, enable_gqa=True))
  out = torch.stack(rows).flatten(1)
  if quant_scale2 is not None:
      out = (out * quant_scale2.flatten() + (0 if quant_offset2 is None else quant_offset2.flatten())).round().clamp(-128, 127)
  out = out.view(query.shape)

differences:
  - what: [only ours raises]
    when: input_layout not in ["BSH", "BNSD", "BSND"]
    reason: The vendor leaves an unknown layout to the kernel.
