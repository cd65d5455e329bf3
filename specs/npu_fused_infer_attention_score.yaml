# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_fused_infer_attention_score
exposed: true
doc: >-
  Attention for inference, softmax(mask(scale * query @ key.T + pse_shift)) @ value, for a prompt or one new token.
  The cache of keys and values may be paged and quantised.

inputs:
  query: {dtype: [float16, bfloat16, int8]}
  key:
    dtype: [float16, bfloat16, int8, int32]
    doc: >-
      In the layout of query. With a block_table it holds pages, as [P, block_size, N * D], [P, N, block_size, D] or
      [P, N, D / tile, block_size, tile]. An int32 holds eight int4 values, lowest first.
  value: {dtype: key.dtype, doc: "As key, but its heads may be smaller."}
keyword_inputs:
  pse_shift: {type: Tensor? = None, dtype: float_dtype, doc: "Added to the scaled scores, as [B or 1, N, Sq, Skv] or larger."}
  atten_mask: {type: Tensor? = None, dtype: [bool, int8, uint8], min: 0, max: 1, doc: 1 hides a key.}
  actual_seq_lengths:
    type: SymInt[]? = None
    min: 0
    doc: How many queries each sequence has, or where they end if they are packed. The other rows of the result are 0.
  actual_seq_lengths_kv: {type: "SymInt[]? = None", min: 0, doc: The same for the keys. A paged cache always takes lengths.}
  dequant_scale1: {type: Tensor? = None, shape: [1], dtype: [float32, uint64], doc: Scales the scores of an int8 query.}
  quant_scale1: {type: Tensor? = None, shape: [1], dtype: float32, doc: Then takes exp(score - highest) to int8.}
  dequant_scale2: {type: Tensor? = None, shape: [1], dtype: [float32, uint64], doc: Then scales the result.}
  quant_scale2: {type: Tensor? = None, dtype: [float32, bfloat16], doc: "Makes the result int8, as round(x * scale + offset)."}
  quant_offset2: {type: Tensor? = None, dtype: [float32, bfloat16]}
  antiquant_scale:
    type: Tensor? = None
    doc: An integer cache stands for (x + offset) * scale. This holds the keys' scales and then the values'.
  antiquant_offset: Tensor? = None
  key_antiquant_scale: {type: Tensor? = None, doc: "The same for the keys alone, in place of antiquant_scale."}
  key_antiquant_offset: Tensor? = None
  value_antiquant_scale: Tensor? = None
  value_antiquant_offset: Tensor? = None
  block_table:
    type: Tensor? = None
    dtype: int32
    min: -1
    max: key.shape[0] - 1
    doc: Each sequence's pages, in order. Those past its length are not read.
  query_padding_size:
    type: Tensor? = None
    shape: [1]
    dtype: int64
    doc: With lengths, each sequence's queries end this far from the end of its row, and do not start the row.
  kv_padding_size: {type: Tensor? = None, shape: [1], dtype: int64, doc: The same for the keys.}
  key_shared_prefix: {type: Tensor? = None, dtype: key.dtype, doc: "Keys that precede those of every sequence, as a batch of one."}
  value_shared_prefix: {type: Tensor? = None, dtype: key.dtype}
  actual_shared_prefix_len: {type: "SymInt[]? = None", length: 1, min: 0}
  query_rope: {type: Tensor? = None, dtype: query.dtype, doc: "In latent attention, 64 more elements of each head."}
  key_rope: {type: Tensor? = None, dtype: query.dtype}
  key_rope_antiquant_scale: Tensor? = None
  num_heads: {type: int = 1, max: 256, samples: [2, 4]}
  scale: {type: float = 1.0, samples: [0.25]}
  pre_tokens: {type: int = 2147483647, samples: [1], doc: How far a band reaches back from its diagonal.}
  next_tokens: {type: int = 2147483647, samples: [0, 1], doc: How far it reaches ahead.}
  input_layout:
    type: str = BSH
    values: [BSH, BSND, BNSD, NSD, TND, NTD, BSH_BNSD, BSH_NBSD, BSND_BNSD, BSND_NBSD, BNSD_BSND, BNSD_NBSD, TND_NTD, NTD_TND]
    doc: That of the inputs, and after an underscore that of the result.
  num_key_value_heads: {type: int = 0, min: 0, samples: [1, 2], doc: 0 means num_heads.}
  sparse_mode:
    type: int = 0
    min: 0
    max: 4
    doc: >-
      0: the mask, which also hides all that is outside a band on the upper left diagonal. 1: any mask.
      2 and 3: causal, on the upper left and the lower right diagonal. 4: a band on the lower right diagonal.
      The last three take the mask ones(2048, 2048).triu(1). One token with no query_rope always has mode 1.
  inner_precise: {type: int = 0, min: 0, max: 3, doc: "Bit 0 prefers speed. With bit 1, a query that sees no key is sure to give 0."}
  block_size: {type: int = 0, min: 0, max: 1024, samples: [16]}
  antiquant_mode: {type: int = 0, min: 0, max: 1, doc: As key_antiquant_mode.}
  key_antiquant_mode:
    type: int = 0
    min: 0
    max: 5
    doc: >-
      What has a scale. 0: the whole cache, or each channel. 1: each token. 2: each head. 3: each head of each token.
      4 and 5: as 1 and 3, but the scales are in pages too.
  value_antiquant_mode: {type: int = 0, min: 0, max: 5}
  softmax_lse_flag: bool = False
let:
  layout: layout_of_query(input_layout)
  packed: '"T" in layout'
  paged: block_table is not None
  float_dtype: float_dtype_of(query, query_rope)
  query_lengths: value_or(actual_seq_lengths, [])
  key_lengths: value_or(actual_seq_lengths_kv, [])
  B: batch_size(query, layout)
  Sq: token_count(query, layout)
  D: head_size(query, layout, num_heads)
  sequences: len(query_lengths) if packed else B
  one_token: Sq == 1 and not packed
  kv_heads: num_heads if num_key_value_heads == 0 else num_key_value_heads
  has_cache_rank: 3 <= value.ndim <= 5 if paged else value.ndim == query.ndim
  cache_layout: page_layout(value) if paged else layout
  rows: batch_size(value, cache_layout) if paged else B
  row_tokens: block_size if paged else token_count(value, layout)
  Skv: row_tokens if block_table is None else block_table.shape[-1] * block_size
  Dv: cache_head_size(value, cache_layout, kv_heads)
  prefix_tokens: 0 if key_shared_prefix is None else token_count(key_shared_prefix, layout)
  prefix_length: prefix_tokens if actual_shared_prefix_len is None else actual_shared_prefix_len[0]
  scores: "[sequences, num_heads, Sq, prefix_length + Skv]"
  cache: "[sequences, kv_heads, prefix_length + Skv, D]"
  pages: "[rows, block_size] if paged else []"
  is_compressed: sparse_mode >= LEFT_UP_CAUSAL and (query_rope is not None or not one_token)
  is_left_padded: query_padding_size is not None or kv_padding_size is not None
  has_cache_scales: antiquant_scale is not None or key_antiquant_scale is not None
  result_shape: attention_shape(layout_of_result(input_layout), B, num_heads, Sq, result_head_size(D, Dv))
  result_dtype: float_dtype if quant_scale2 is None else int8
  lse_shape: "[Sq, num_heads, 1] if packed else [B, num_heads, Sq, 1]"
checks:
  - require: num_heads > 0
    message: num_heads must be positive, but got {num_heads}
  - require: query.ndim == len(layout)
    message: query needs the axes {layout}, but has {query.ndim}
  - require: has_cache_rank
    message: value needs as many axes as query, or 3 to 5 if it is paged, but has {value.ndim}
unsupported: [key_rope_antiquant_scale]
where:
  # Heads, and the cache
  - has_heads(query, layout, num_heads) and 0 < Dv <= D <= 512 and B <= 65536
  - num_heads % kv_heads == 0 and (num_heads <= 64 * kv_heads or query_rope is not None)
  - is_cache(key, cache_layout, rows, kv_heads, row_tokens, D)
  - is_cache(value, cache_layout, rows, kv_heads, row_tokens, Dv)
  - block_table is None or (block_table.ndim == 2 and block_table.shape[0] == sequences and rows > 0 and Skv > 0)
  - not paged or (block_size % 16 == 0 and actual_seq_lengths_kv is not None)
  # Lengths
  - not packed or (are_sequence_ends(query_lengths, Sq) and query_lengths[-1] == Sq and len(key_lengths) == sequences)
  - packed or one_token or are_batch_lengths(actual_seq_lengths, B, Sq)
  - are_sequence_ends(key_lengths, Skv) if packed and not paged else are_batch_lengths(actual_seq_lengths_kv, sequences, Skv)
  - not is_left_padded or not (paged or packed or key_shared_prefix is not None)
  # The mask and the bias
  - atten_mask is not None or sparse_mode == DEFAULT_MASK or one_token
  - atten_mask is None or not is_compressed or (atten_mask.shape[-2:] == [2048, 2048] and atten_mask.numel() == 2048 * 2048)
  - atten_mask is None or is_compressed or (not packed and is_inference_mask(atten_mask, one_token, scores))
  - atten_mask is None or sparse_mode not in [DEFAULT_MASK, BAND] or pre_tokens >= -next_tokens
  - pse_shift is None or (not packed and is_inference_bias(pse_shift, scores))
  # The shared prefix, and latent attention
  - (key_shared_prefix is None) == (value_shared_prefix is None) and (query_rope is None) == (key_rope is None)
  - key_shared_prefix is None or (not paged and not packed and query.dtype != int8 and key_shared_prefix.ndim == query.ndim)
  - key_shared_prefix is None or is_cache(key_shared_prefix, layout, 1, kv_heads, prefix_tokens, D)
  - value_shared_prefix is None or is_cache(value_shared_prefix, layout, 1, kv_heads, prefix_tokens, Dv)
  - prefix_length <= prefix_tokens
  - query_rope is None or query_rope.shape == attention_shape(layout, B, num_heads, Sq, 64)
  - key_rope is None or is_cache(key_rope, cache_layout, rows, kv_heads, row_tokens, 64)
  - query_rope is None or (key.dtype == query.dtype != int8 and key_shared_prefix is None and not is_left_padded)
  # Quantisation
  - (query.dtype == int8) == (dequant_scale1 is not None) == (quant_scale1 is not None) == (dequant_scale2 is not None)
  - query.dtype != int8 or not (paged or packed or one_token)
  - is_output_scale(quant_scale2, query, num_heads * Dv) and is_offset_of(quant_offset2, quant_scale2)
  - (key.dtype in [int8, int32] and query.dtype != int8 and Dv == D) if has_cache_scales else key.dtype == query.dtype
  - antiquant_scale is None or (antiquant_scale.shape[:1] == [2] and key_antiquant_scale is None)
  - antiquant_scale is None or is_cache_scale(antiquant_scale.shape[1:], antiquant_scale.dtype, antiquant_mode, query, cache, pages)
  - (key_antiquant_scale is None) == (value_antiquant_scale is None)
  - (key_antiquant_offset is None) == (value_antiquant_offset is None)
  - key_antiquant_mode == value_antiquant_mode or (key_antiquant_mode == PER_CHANNEL and value_antiquant_mode == PER_TOKEN)
  - >-
    key_antiquant_scale is None
    or is_cache_scale(key_antiquant_scale.shape, key_antiquant_scale.dtype, key_antiquant_mode, query, cache, pages)
  - >-
    value_antiquant_scale is None
    or is_cache_scale(value_antiquant_scale.shape, value_antiquant_scale.dtype, value_antiquant_mode, query, cache, pages)
  - is_offset_of(antiquant_offset, antiquant_scale) and is_offset_of(key_antiquant_offset, key_antiquant_scale)
  - is_offset_of(value_antiquant_offset, value_antiquant_scale)
  - workspace is None or workspace.is_contiguous()

outputs:
  attention_out: {shape: result_shape, dtype: result_dtype}
  softmax_lse:
    shape: lse_shape
    dtype: float32
    present_if: softmax_lse_flag
    absent: empty
    doc: The log of the sum of exp(score). It is infinite for a query that sees no key.

op_api:
  internal_formats: true
  steps: |
    if soc in Ascend950:
        aclnnFusedInferAttentionScoreV5(
            query, [key], [value], pse_shift, atten_mask, actual_seq_lengths, actual_seq_lengths_kv, dequant_scale1,
            quant_scale1, dequant_scale2, quant_scale2, quant_offset2, antiquant_scale, antiquant_offset, block_table,
            query_padding_size, kv_padding_size, key_antiquant_scale, key_antiquant_offset, value_antiquant_scale,
            value_antiquant_offset, key_shared_prefix, value_shared_prefix, actual_shared_prefix_len, query_rope,
            key_rope, key_rope_antiquant_scale, None, None, None, None, num_heads, scale, pre_tokens, next_tokens,
            input_layout, num_key_value_heads, sparse_mode, inner_precise, block_size, antiquant_mode, softmax_lse_flag,
            key_antiquant_mode, value_antiquant_mode, 0, 0, attention_out, softmax_lse, workspace=workspace)
    elif cann >= "8.1.RC1":
        aclnnFusedInferAttentionScoreV3(
            query, [key], [value], pse_shift, atten_mask, actual_seq_lengths, actual_seq_lengths_kv, dequant_scale1,
            quant_scale1, dequant_scale2, quant_scale2, quant_offset2, antiquant_scale, antiquant_offset, block_table,
            query_padding_size, kv_padding_size, key_antiquant_scale, key_antiquant_offset, value_antiquant_scale,
            value_antiquant_offset, key_shared_prefix, value_shared_prefix, actual_shared_prefix_len, query_rope,
            key_rope, key_rope_antiquant_scale, num_heads, scale, pre_tokens, next_tokens, input_layout,
            num_key_value_heads, sparse_mode, inner_precise, block_size, antiquant_mode, softmax_lse_flag,
            key_antiquant_mode, value_antiquant_mode, attention_out, softmax_lse, workspace=workspace)
    else:
        require(query_rope is None and key_rope is None, "query_rope and key_rope need CANN 8.1.RC1 or newer",
                code=NOT_SUPPORT)
        aclnnFusedInferAttentionScoreV2(
            query, [key], [value], pse_shift, atten_mask, actual_seq_lengths, actual_seq_lengths_kv, dequant_scale1,
            quant_scale1, dequant_scale2, quant_scale2, quant_offset2, antiquant_scale, antiquant_offset, block_table,
            query_padding_size, kv_padding_size, key_antiquant_scale, key_antiquant_offset, value_antiquant_scale,
            value_antiquant_offset, key_shared_prefix, value_shared_prefix, actual_shared_prefix_len, num_heads, scale,
            pre_tokens, next_tokens, input_layout, num_key_value_heads, sparse_mode, inner_precise, block_size,
            antiquant_mode, softmax_lse_flag, key_antiquant_mode, value_antiquant_mode, attention_out, softmax_lse,
            workspace=workspace)

overloads:
  default:
    let: {workspace: None}
    examples:
      - &prompt f16[2, 3, 64], f16[2, 5, 32], f16[2, 5, 32], num_heads=4, num_key_value_heads=2, scale=0.25
      - >-
        bf16[2, 2, 3, 16], bf16[2, 2, 5, 16], bf16[2, 2, 5, 16], pse_shift=bf16[1, 2, 3, 6], atten_mask=bool[2, 1, 3, 5],
        actual_seq_lengths=[3, 2], actual_seq_lengths_kv=[4], num_heads=2, pre_tokens=1, next_tokens=1,
        input_layout="BNSD_BSND", softmax_lse_flag=True
      - >-
        f16[2, 4, 2, 16], f16[2, 6, 1, 16], f16[2, 6, 1, 16], atten_mask=uint8[4, 6], actual_seq_lengths=[3, 2],
        actual_seq_lengths_kv=[5, 3], query_padding_size=int64[1], kv_padding_size=int64[1], num_heads=2,
        num_key_value_heads=1, input_layout="BSND", sparse_mode=1
      - >-
        f16[2, 3, 32], f16[2, 4, 32], f16[2, 4, 32], atten_mask=bool[2048, 2048], key_shared_prefix=f16[1, 3, 32],
        value_shared_prefix=f16[1, 3, 32], actual_shared_prefix_len=[2], num_heads=2, pre_tokens=4, next_tokens=1,
        input_layout="BSH_BNSD", sparse_mode=4
      - >-
        f16[2, 5, 192], f16[1, 7, 192], f16[1, 7, 128], atten_mask=bool[2048, 2048], actual_seq_lengths=[2, 5],
        actual_seq_lengths_kv=[3, 7], num_heads=2, num_key_value_heads=1, scale=0.1, input_layout="NTD_TND", sparse_mode=2
      # Paged: a batch of new tokens, packed prompts, and latent attention with tiled pages.
      - &paged >-
        f16[3, 1, 64], f16[5, 16, 32], f16[5, 16, 32], atten_mask=bool[3, 32], actual_seq_lengths_kv=[20, 3, 16],
        block_table=int32[3, 2], num_heads=4, num_key_value_heads=2, scale=0.25, block_size=16, softmax_lse_flag=True
      - >-
        f16[5, 2, 128], f16[3, 1, 16, 128], f16[3, 1, 16, 128], atten_mask=int8[2048, 2048], actual_seq_lengths=[2, 5],
        actual_seq_lengths_kv=[18, 4], block_table=int32[2, 2], num_heads=2, num_key_value_heads=1, scale=0.1,
        input_layout="TND", sparse_mode=3, block_size=16, softmax_lse_flag=True
      - &latent >-
        f16[2, 1, 2, 512], f16[2, 1, 32, 16, 16], f16[2, 1, 32, 16, 16], actual_seq_lengths_kv=[17, 4],
        block_table=int32[2, 2], query_rope=f16[2, 1, 2, 64], key_rope=f16[2, 1, 4, 16, 16], num_heads=2,
        num_key_value_heads=1, scale=0.05, input_layout="BSND_NBSD", block_size=16
      # Quantised: everything, the result, and the cache in each mode.
      - >-
        int8[2, 3, 64], int8[2, 5, 64], int8[2, 5, 64], dequant_scale1=uint64[1], quant_scale1=f32[1],
        dequant_scale2=f32[1], num_heads=2
      - >-
        f16[2, 1, 64], int8[2, 5, 64], int8[2, 5, 64], quant_scale2=f32[64], quant_offset2=f32[64],
        antiquant_scale=f16[2, 64], antiquant_offset=f16[2, 64], num_heads=2
      - >-
        f16[2, 1, 128], int32[2, 5, 16], int32[2, 5, 16], key_antiquant_scale=f16[1, 128], key_antiquant_offset=f16[1, 128],
        value_antiquant_scale=f32[1, 2, 5], value_antiquant_offset=f32[1, 2, 5], num_heads=2, value_antiquant_mode=1
      - >-
        f16[2, 1, 64], int8[2, 5, 64], int8[2, 5, 64], key_antiquant_scale=f16[2], value_antiquant_scale=f16[2],
        num_heads=2, key_antiquant_mode=2, value_antiquant_mode=2
      - >-
        f16[3, 1, 64], int8[3, 5, 64], int8[3, 5, 64], key_antiquant_scale=f32[3, 2, 5], value_antiquant_scale=f32[3, 2, 5],
        num_heads=2, key_antiquant_mode=3, value_antiquant_mode=3
      - >-
        f16[2, 1, 64], int8[3, 32, 64], int8[3, 32, 64], actual_seq_lengths_kv=[34, 4], key_antiquant_scale=f32[3, 32],
        value_antiquant_scale=f32[3, 32], block_table=int32[2, 2], num_heads=2, block_size=32, key_antiquant_mode=4,
        value_antiquant_mode=4
      - >-
        f16[2, 1, 64], int8[3, 32, 64], int8[3, 32, 64], actual_seq_lengths_kv=[5, 4], key_antiquant_scale=f32[3, 2, 32],
        value_antiquant_scale=f32[3, 2, 32], block_table=int32[2, 1], num_heads=2, block_size=32, key_antiquant_mode=5,
        value_antiquant_mode=5

  # A captured graph is updated through this form, which then allocates nothing.
  with_workspace:
    functional: false
    out:
      exposed: false
      differences:
        - what: [output attention_out shape, output attention_out format, output attention_out values,
                 output softmax_lse shape, output softmax_lse values, extra aclnnNpuFormatCast,
                 aclnnFusedInferAttentionScoreV2 attention_out shape, aclnnFusedInferAttentionScoreV2 attention_out format,
                 aclnnFusedInferAttentionScoreV2 softmax_lse shape, aclnnFusedInferAttentionScoreV2 softmax_lse format,
                 aclnnFusedInferAttentionScoreV3 attention_out shape, aclnnFusedInferAttentionScoreV3 attention_out format,
                 aclnnFusedInferAttentionScoreV3 softmax_lse shape, aclnnFusedInferAttentionScoreV3 softmax_lse format,
                 aclnnFusedInferAttentionScoreV5 attention_out shape, aclnnFusedInferAttentionScoreV5 attention_out format,
                 aclnnFusedInferAttentionScoreV5 softmax_lse shape]
          when: attention_out.shape != result_shape or (softmax_lse_flag and softmax_lse.shape != lse_shape)
          reason: The vendor does not resize its targets. Resizing also takes a target out of an internal format.
        - what: [only ours raises]
          when: attention_out.dtype != result_dtype or (softmax_lse_flag and softmax_lse.dtype != float32)
          reason: The vendor leaves a target's dtype to the kernel.
        - what: [only ours raises]
          when: >-
            layout not in ["BSH", "BSND", "BNSD", "NSD", "TND", "NTD"]
            or num_heads <= 0 or query.ndim != len(layout) or not has_cache_rank
          reason: The vendor makes these checks only in the form that allocates, and here leaves them to the kernel.
        - what: [aclnnFusedInferAttentionScoreV2 workspace presence, aclnnFusedInferAttentionScoreV3 workspace presence,
                 aclnnFusedInferAttentionScoreV5 workspace presence]
          when: workspace is not None and workspace.storage_offset != 0
          reason: The vendor hands over the start of the workspace's storage, which may be another tensor's memory.
    keyword_inputs:
      workspace: {type: Tensor? = None, doc: Memory for the kernel to work in. Its values do not matter.}
    examples:
      - *prompt
      - *paged
      - *latent
      - >-
        f16[5, 2, 16], f16[7, 2, 16], f16[7, 2, 16], actual_seq_lengths=[2, 5], actual_seq_lengths_kv=[3, 7], num_heads=2,
        input_layout="TND", softmax_lse_flag=True
      - f16[2, 1, 32], f16[2, 5, 32], f16[2, 5, 32], num_heads=2, workspace=uint8[4096]

reference: |
  layout, out_layout = input_layout.split("_")[0], input_layout.split("_")[-1]
  packed, groups = "T" in layout, num_key_value_heads or num_heads
  real = query.dtype if query.is_floating_point() else torch.float32

  def heads_first(x, layout, heads):
      """A view as [B, N, S, D], where packed sequences are a batch of one."""
      x = x.unflatten(-1, (heads, -1)) if "H" in layout else x
      axes = layout.replace("H", "ND").replace("T", "S")
      return torch.einsum(f"{axes}->BNSD", x) if "B" in axes else torch.einsum(f"{axes}->NSD", x)[None]

  def span(lengths, index, total, padding, are_ends):
      """Where a sequence's tokens are in its row."""
      if are_ends:
          return slice([0, *lengths][index], lengths[index])
      length = lengths[index % len(lengths)] if lengths else total
      end = total - max(int(padding), 0) if lengths and padding is not None else length
      return slice(end - length, end) if end >= length else slice(0, 0)

  def from_pages(pages, index):
      return pages[block_table[index].long()].transpose(0, 1).flatten(1, 2)

  def cached(x, prefix, index):
      """A sequence's [N, S, D], and where those tokens are in a mask or a row of scales."""
      if block_table is None:
          x = heads_first(x, layout, groups)[0 if packed else index]
      else:
          x = from_pages(heads_first(x, "BSH", groups) if x.ndim == 3 else x.movedim(-2, 2).flatten(3), index)
      tokens = span(actual_seq_lengths_kv, index, x.shape[1], kv_padding_size, packed and block_table is None)
      x = x[:, tokens]
      if prefix is not None:
          x = torch.cat([heads_first(prefix, layout, groups)[0, :, : (actual_shared_prefix_len or [None])[0]], x], 1)
      if x.dtype == torch.int32:
          x = (x[..., None] << torch.arange(28, -1, -4, dtype=torch.int32) >> 28).flatten(-2)
      return x.to(real), slice(tokens.start, tokens.start + x.shape[1])

  def dequantised(x, scale, offset, mode, index, columns):
      def factors(x):
          if mode in (0, 2):
              return x.reshape(min(groups, x.numel()), 1, -1)
          x = x.flatten(0, -2).unflatten(0, (-1, groups if mode in (3, 5) else 1))[..., None]
          return (x[index] if mode < 4 else from_pages(x, index))[:, columns]

      return x if scale is None else (x if offset is None else x + factors(offset)) * factors(scale)

  def number(scale):
      """A uint64 has a float's bits in its lower half."""
      return scale.view(torch.float32)[0] if scale.dtype == torch.uint64 else scale

  def hidden(index, rows, columns):
      queries, keys = rows.stop - rows.start, columns.stop - columns.start
      ahead = torch.arange(keys) - torch.arange(queries)[:, None] - (keys - queries if sparse_mode >= 3 else 0)
      outside = (ahead < -pre_tokens) | (ahead > next_tokens) if sparse_mode in (0, 4) else ahead > 0
      if sparse_mode >= 2 and (query_rope is not None or not one_token):
          return outside
      mask = atten_mask.flatten(1)[:, None] if one_token else atten_mask[None].flatten(0, -3)
      has_band = sparse_mode == 0 and not one_token and query_padding_size is None and kv_padding_size is None
      return mask[index % len(mask), rows, columns].bool() | (outside if has_band else False)

  if antiquant_scale is not None:
      key_antiquant_scale, value_antiquant_scale = antiquant_scale
      key_antiquant_offset, value_antiquant_offset = (None, None) if antiquant_offset is None else antiquant_offset
      key_antiquant_mode = value_antiquant_mode = antiquant_mode

  q = torch.cat([heads_first(x, layout, num_heads).to(real) for x in (query, query_rope) if x is not None], -1)
  batch, _, tokens, _ = q.shape
  one_token = tokens == 1 and not packed
  is_merged = value.ndim == 3 and (block_table is not None or "H" in layout)
  size = value.shape[-1] // groups if is_merged else value.shape[-1] * (value.shape[2] if value.ndim == 5 else 1)
  out = q.new_zeros(batch, num_heads, tokens, size * (8 if value.dtype == torch.int32 else 1))
  lse = q.new_full((batch, num_heads, tokens, 1), math.inf)
  for index in range(len(actual_seq_lengths) if packed else batch):
      row = 0 if packed else index
      rows = span(None if one_token else actual_seq_lengths, index, tokens, query_padding_size, packed)
      (k, columns), (v, _) = cached(key, key_shared_prefix, index), cached(value, value_shared_prefix, index)
      k = dequantised(k, key_antiquant_scale, key_antiquant_offset, key_antiquant_mode, index, columns)
      v = dequantised(v, value_antiquant_scale, value_antiquant_offset, value_antiquant_mode, index, columns)
      if key_rope is not None:
          k = torch.cat([k, cached(key_rope, None, index)[0]], -1)
      k, v = (x.repeat_interleave(num_heads // groups, 0) for x in (k, v))
      scores = q[row, :, rows] @ k.mT * scale * (1 if dequant_scale1 is None else number(dequant_scale1))
      if pse_shift is not None:
          scores = scores + pse_shift[index % len(pse_shift), :, rows, columns]
      if atten_mask is not None:
          scores = scores.masked_fill(hidden(index, rows, columns), -math.inf)
      peak = F.pad(scores, (0, 1), value=torch.finfo(real).min).amax(-1, keepdim=True)
      weights = (scores - peak).exp()
      total = weights.sum(-1, keepdim=True)
      if quant_scale1 is not None:
          weights = (weights * quant_scale1).round().clamp(-128, 127) * number(dequant_scale2)
      result = weights @ v / total.where(total > 0, 1)
      if quant_scale2 is not None:
          channels = (num_heads, 1, -1) if quant_scale2.numel() > 1 else ()
          result = result * quant_scale2.reshape(channels) + (0 if quant_offset2 is None else quant_offset2.reshape(channels))
          result = result.round().clamp(-128, 127)
      out[row, :, rows] = result
      lse[row, :, rows] = (peak + total.log()).where(total > 0, math.inf)

  axes = out_layout.replace("H", "ND").replace("T", "S")
  attention_out = torch.einsum(f"BNSD->{axes}", out)
  attention_out = attention_out.flatten(2) if "H" in out_layout else attention_out
  softmax_lse = (lse[0].transpose(0, 1) if packed else lse) if softmax_lse_flag else None

# Scales are brought to sizes that neither saturate nor round everything to 0, and masks to agree with their mode.
prepare: |
  def in_dtype_of(scale, number):
      number = torch.tensor([number], dtype=torch.float32)
      return number.view(torch.int32) if scale.dtype == torch.uint64 else number

  if dequant_scale1 is not None:
      dequant_scale1, dequant_scale2 = in_dtype_of(dequant_scale1, 0.01), in_dtype_of(dequant_scale2, 0.02)
      quant_scale1 = torch.tensor([127.0])
  quant_scale2 = None if quant_scale2 is None else quant_scale2 * 20
  antiquant_scale = None if antiquant_scale is None else antiquant_scale / 10
  key_antiquant_scale = None if key_antiquant_scale is None else key_antiquant_scale / 30
  if key.dtype == torch.int32:
      key, value = (torch.randint(-(1 << 31), 1 << 31, x.shape) for x in (key, value))
  block_table = None if block_table is None else block_table.abs() % len(key)
  query_padding_size = None if query_padding_size is None else query_padding_size % 2
  kv_padding_size = None if kv_padding_size is None else kv_padding_size % 2
  if atten_mask is not None and atten_mask.shape[-2:] == (2048, 2048):
      atten_mask = torch.ones_like(atten_mask).triu_(1)

oracle: |
  layout, out_layout = input_layout.split("_")[0], input_layout.split("_")[-1]
  packed, groups = "T" in layout, num_key_value_heads or num_heads
  sizes = dict(zip(layout.replace("T", "S"), query.shape))
  batch, tokens = sizes.get("B", 1), sizes["S"]
  one_token = tokens == 1 and not packed

  def token(x, layout, row, position):
      """A view of one token's heads."""
      return x[tuple({"B": row, "S": position, "T": position}.get(axis, slice(None)) for axis in layout)]

  def positions(lengths, sequence, total, padding):
      if not lengths:
          return range(total)
      length = lengths[min(sequence, len(lengths) - 1)]
      start = 0 if padding is None else total - max(padding.item(), 0) - length
      return range(start, start + length) if start >= 0 else range(0)

  def stored(x, prefix, sequence, column):
      """One token of the cache, as [N, D]."""
      if column < shared:
          x = token(prefix, layout, 0, column)
      elif block_table is None:
          x = token(x, layout, sequence, column - shared)
      else:
          x = x[block_table[sequence, column // block_size]].select(-2, column % block_size)
      x = x.reshape(groups, -1)
      if x.dtype == torch.int32:
          x = torch.stack([(x.long() // 16**place + 8) % 16 - 8 for place in range(8)], -1).flatten(1)
      return x.double()

  def factor(both, alone, side, sequence, column, default):
      x, mode = (both[side], antiquant_mode) if both is not None else (alone, (key_antiquant_mode, value_antiquant_mode)[side])
      if x is None:
          return default
      if mode in (4, 5):
          x = x[block_table[sequence, column // block_size], ..., column % block_size]
      elif mode in (1, 3):
          x = x[..., column].reshape(sequences, -1)[sequence]
      return x.reshape(groups, -1) if x.numel() > 1 else x.item()

  def number(x):
      return torch.tensor(x.item(), dtype=torch.int32).view(torch.float32).item() if x.dtype == torch.uint64 else x.item()

  def is_seen(sequence, queries, keys, i, j):
      if atten_mask is None:
          return True
      if sparse_mode >= 2 and atten_mask.shape[-2:] == (2048, 2048):
          diagonal = i + (0 if sparse_mode == 2 else len(keys) - len(queries))
          return diagonal - pre_tokens <= j <= diagonal + next_tokens if sparse_mode == 4 else j <= diagonal
      mask = atten_mask if atten_mask.ndim == 2 and not one_token else atten_mask[min(sequence, len(atten_mask) - 1)]
      is_free = sparse_mode != 0 or one_token or query_padding_size is not None or kv_padding_size is not None
      return not mask.reshape(-1, mask.shape[-1])[queries[i], keys[j]] and (is_free or -pre_tokens <= j - i <= next_tokens)

  shared = 0 if key_shared_prefix is None else (actual_shared_prefix_len or [key_shared_prefix.shape[layout.index("S")]])[0]
  sequences = len(actual_seq_lengths) if packed else batch
  results = {}
  for sequence in range(sequences):
      if packed:
          queries = range(actual_seq_lengths[sequence - 1] if sequence else 0, actual_seq_lengths[sequence])
      else:
          queries = positions(None if one_token else actual_seq_lengths, sequence, tokens, query_padding_size)
      if packed and block_table is None:
          keys = range(actual_seq_lengths_kv[sequence - 1] if sequence else 0, actual_seq_lengths_kv[sequence])
      else:
          total = key.shape[layout.index("S")] if block_table is None else None
          keys = positions(actual_seq_lengths_kv, sequence, total, kv_padding_size)
      keys = [*range(shared), *(shared + position for position in keys)]
      ks, vs = [], []
      for column in keys:
          for side, (found, x, prefix, scales, offsets) in enumerate([
              (ks, key, key_shared_prefix, key_antiquant_scale, key_antiquant_offset),
              (vs, value, value_shared_prefix, value_antiquant_scale, value_antiquant_offset),
          ]):
              x = stored(x, prefix, sequence, column) + factor(antiquant_offset, offsets, side, sequence, column, 0)
              found.append(x * factor(antiquant_scale, scales, side, sequence, column, 1))
      for i, position in enumerate(queries):
          seen = [j for j in range(len(keys)) if is_seen(sequence, queries, keys, i, j)]
          results[0 if packed else sequence, position] = None
          if not seen:
              continue
          heads = torch.arange(num_heads) * groups // num_heads
          k, v = (torch.stack([x[j] for j in seen], 1)[heads] for x in (ks, vs))
          q = token(query, layout, sequence, position).reshape(num_heads, 1, -1).double()
          factor1 = scale * (1 if dequant_scale1 is None else number(dequant_scale1))
          bias = q.new_zeros(num_heads, 1, len(seen))
          if pse_shift is not None:
              bias = pse_shift[min(sequence, len(pse_shift) - 1), :, position, [keys[j] for j in seen]][:, None]
          if query_rope is not None:
              rope = torch.stack([stored(key_rope, None, sequence, keys[j]) for j in seen], 1)[heads]
              bias = bias + token(query_rope, layout, sequence, position).reshape(num_heads, 1, -1) @ rope.mT * scale
          scores = torch.baddbmm(bias, q, k.mT, alpha=factor1)
          if quant_scale1 is None:
              result = F.scaled_dot_product_attention(q, k, v, bias, scale=factor1)
          else:
              weights = scores.softmax(-1)
              top = weights.amax(-1, keepdim=True)
              result = (weights / top * quant_scale1).round() @ v * top * number(dequant_scale2)
          results[0 if packed else sequence, position] = result[:, 0].detach(), scores.logsumexp(-1).detach()

  # With no result to take the shape from, there is nothing to compare.
  attention_out = softmax_lse = None
  for size in {found[0].shape[1] for found in results.values() if found}:
      sizes = {"B": batch, "S": tokens, "T": tokens, "N": num_heads, "D": size, "H": num_heads * size}
      attention_out = torch.zeros([sizes[axis] for axis in out_layout], dtype=torch.float64)
      lse_layout = "TND" if packed else "BNSD"
      lse = torch.full([(sizes | {"D": 1})[axis] for axis in lse_layout], math.inf, dtype=torch.float64)
      for place, found in results.items():
          result, log_sum = found or (torch.zeros(num_heads, size), math.inf)
          if quant_scale2 is not None:
              offset = 0 if quant_offset2 is None else quant_offset2.detach().flatten()
              result = torch.clamp(torch.round(result.flatten() * quant_scale2.detach().flatten() + offset), -128, 127)
          target = token(attention_out, out_layout, *place)
          target.copy_(result.reshape(target.shape))
          token(lse, lse_layout, *place)[:] = log_sum
      softmax_lse = lse if softmax_lse_flag else None

waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.
