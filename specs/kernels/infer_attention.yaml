# yaml-language-server: $schema=../../generated/opspec.schema.json
# Sources: the kernels' pages and definitions (ops-transformer), and op-plugin's launches for the 950's V5.
# None is complete: the tiling code has many more limits, which depend on the mode. The models are the simulator's.
kernels:
  aclnnIncreFlashAttentionV4:
    params: >-
      query, Tensor[] key, Tensor[] value, pse_shift?, atten_mask?, int[] actual_seq_lengths?,
      dequant_scale1?, quant_scale1?, dequant_scale2?, quant_scale2?, quant_offset2?, antiquant_scale?,
      antiquant_offset?, block_table?, kv_padding_size?, int64_t num_heads, double scale_value, char* input_layout,
      int64_t num_key_value_heads, int64_t block_size, int64_t inner_precise, out out
    socs: [Ascend310P, A2, A3]
    uncached: true
    requires:
      - query.dtype in [float16, bfloat16] and out.dtype == (query.dtype if quant_scale2 is None else int8)
      - soc not in Ascend310P or query.dtype == out.dtype == float16
      - query.shape[0] <= 65536 and num_heads <= 256 and query.numel() <= query.shape[0] * num_heads * 512
      - num_heads > 0 and num_key_value_heads >= 0 and inner_precise in [0, 1]
      - num_key_value_heads == 0 or (num_heads <= 64 * num_key_value_heads and num_heads % num_key_value_heads == 0)
      - input_layout in ["BSH", "BNSD", "BSND"] and has_heads(query, input_layout, num_heads)
      - token_count(query, input_layout) == 1 and out.shape == query.shape
      - key[0].dtype in [query.dtype, int8] and is_like(value[0], key[0])
      - block_table is not None or key[0].ndim == query.ndim
      - atten_mask is None or atten_mask.dtype == bool or soc not in Ascend310P and atten_mask.dtype in [int8, uint8]
      - pse_shift is None or pse_shift.dtype == query.dtype

  aclnnFusedInferAttentionScoreV2:
    params: >-
      query, Tensor[] key, Tensor[] value, pse_shift?, atten_mask?, int[] actual_seq_lengths?,
      int[] actual_seq_lengths_kv?, dequant_scale1?, quant_scale1?, dequant_scale2?, quant_scale2?, quant_offset2?,
      antiquant_scale?, antiquant_offset?, block_table?, query_padding_size?, kv_padding_size?, key_antiquant_scale?,
      key_antiquant_offset?, value_antiquant_scale?, value_antiquant_offset?, key_shared_prefix?, value_shared_prefix?,
      int[] actual_shared_prefix_len?, int64_t num_heads, double scale, int64_t pre_tokens, int64_t next_tokens,
      char* input_layout, int64_t num_key_value_heads, int64_t sparse_mode, int64_t inner_precise, int64_t block_size,
      int64_t antiquant_mode, bool softmax_lse_flag, int64_t key_antiquant_mode, int64_t value_antiquant_mode,
      out attention_out, out softmax_lse
    socs: [A2, A3]
    uncached: true
    requires:
      - &dtypes query.dtype in [float16, bfloat16, int8] and key[0].dtype == value[0].dtype
      - &heads has_heads(query, layout_of_query(input_layout), num_heads) and num_heads <= 256
      - &groups num_key_value_heads == 0 or num_key_value_heads > 0 and num_heads % num_key_value_heads == 0
      - &mask atten_mask is None or atten_mask.dtype in [bool, int8, uint8]
      - &pages block_table is None or block_table.dtype == int32 and block_table.ndim == 2 and block_size > 0

  aclnnFusedInferAttentionScoreV3:
    params: >-
      query, Tensor[] key, Tensor[] value, pse_shift?, atten_mask?, int[] actual_seq_lengths?,
      int[] actual_seq_lengths_kv?, dequant_scale1?, quant_scale1?, dequant_scale2?, quant_scale2?, quant_offset2?,
      antiquant_scale?, antiquant_offset?, block_table?, query_padding_size?, kv_padding_size?, key_antiquant_scale?,
      key_antiquant_offset?, value_antiquant_scale?, value_antiquant_offset?, key_shared_prefix?, value_shared_prefix?,
      int[] actual_shared_prefix_len?, query_rope?, key_rope?, key_rope_antiquant_scale?, int64_t num_heads,
      double scale, int64_t pre_tokens, int64_t next_tokens, char* input_layout, int64_t num_key_value_heads,
      int64_t sparse_mode, int64_t inner_precise, int64_t block_size, int64_t antiquant_mode, bool softmax_lse_flag,
      int64_t key_antiquant_mode, int64_t value_antiquant_mode, out attention_out, out softmax_lse
    socs: [A2, A3]
    uncached: true
    requires:
      - *dtypes
      - *heads
      - *groups
      - *mask
      - *pages
      - query_rope is None or head_size(query, layout_of_query(input_layout), num_heads) in [128, 512]

  aclnnFusedInferAttentionScoreV5:
    params: >-
      query, Tensor[] key, Tensor[] value, pse_shift?, atten_mask?, int[] actual_seq_lengths?,
      int[] actual_seq_lengths_kv?, dequant_scale1?, quant_scale1?, dequant_scale2?, quant_scale2?, quant_offset2?,
      antiquant_scale?, antiquant_offset?, block_table?, query_padding_size?, kv_padding_size?, key_antiquant_scale?,
      key_antiquant_offset?, value_antiquant_scale?, value_antiquant_offset?, key_shared_prefix?, value_shared_prefix?,
      int[] actual_shared_prefix_len?, query_rope?, key_rope?, key_rope_antiquant_scale?, query_scale?, sink?,
      query_start?, key_start?, int64_t num_heads, double scale, int64_t pre_tokens, int64_t next_tokens,
      char* input_layout, int64_t num_key_value_heads, int64_t sparse_mode, int64_t inner_precise, int64_t block_size,
      int64_t antiquant_mode, bool softmax_lse_flag, int64_t key_antiquant_mode, int64_t value_antiquant_mode,
      int64_t query_quant_mode, int64_t pse_type, out attention_out, out softmax_lse
    socs: [Ascend950]
    uncached: true
    requires: [*heads, *groups, *mask, *pages]
