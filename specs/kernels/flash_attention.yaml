# yaml-language-server: $schema=../../generated/opspec.schema.json
# Sources: aclnn_flash_attention_score.cpp, flash_attention_score_tiling_general.cpp and the kernels' pages
# (ops-transformer). They lack the kernels that take a sink and those of the 950, which rest on op-plugin's launches.
# None is complete: the tiling code has further limits for each sparse mode. The models are the simulator's.
kernels:
  aclnnFlashAttentionScore:
    params: >-
      query, key, value, pse?, drop_mask?, padding_mask?, atten_mask?, int[] prefix?, double scale, double keep_prob,
      int64_t pre_tockens, int64_t next_tockens, int64_t head_num, char* layout, int64_t inner_precise,
      int64_t sparse_mode, out softmax_max, out softmax_sum, out softmax_out, out attention_out
    socs: [A2, A3]
    requires: &padded
      - &dtypes query.dtype in [float32, float16, bfloat16] and key.dtype == value.dtype == query.dtype
      - layout in ["BSH", "SBH", "BSND", "BNSD"]
      - &heads has_heads(query, layout, head_num) and head_size(query, layout, head_num) <= 768
      - &bias pse is None or pse.dtype == query.dtype
      - &mask atten_mask is None or atten_mask.dtype in [bool, uint8]
      - &dropout 0 < keep_prob <= 1 and (drop_mask is None or drop_mask.dtype == uint8)

  aclnnFlashAttentionScoreV3:
    params: >-
      query, key, value, pse?, drop_mask?, padding_mask?, atten_mask?, sink?, int[] prefix?, int[] query_start?,
      int[] key_start?, double scale, double keep_prob, int64_t pre_tockens, int64_t next_tockens, int64_t head_num,
      char* layout, int64_t inner_precise, int64_t sparse_mode, int64_t pse_type, out softmax_max, out softmax_sum,
      out softmax_out, out attention_out
    socs: [A2, A3]
    requires: *padded

  aclnnFlashAttentionVarLenScore:
    params: >-
      query, key, value, pse?, drop_mask?, padding_mask?, atten_mask?, int[] prefix?, int[] query_ends,
      int[] key_ends, double scale, double keep_prob, int64_t pre_tockens, int64_t next_tockens, int64_t head_num,
      char* layout, int64_t inner_precise, int64_t sparse_mode, out softmax_max, out softmax_sum, out softmax_out,
      out attention_out
    socs: [A2, A3]
    requires: &packed
      - *dtypes
      - layout == "TND" and len(query_ends) == len(key_ends)
      - *heads
      - *bias
      - *mask
      - *dropout
      - sum(sequence_lengths(query_ends)) <= query.shape[0] and sum(sequence_lengths(key_ends)) <= key.shape[0]
      - atten_mask is None or sparse_mode != RIGHT_DOWN_CAUSAL or has_a_key_for_each_query(query_ends, key_ends)

  aclnnFlashAttentionVarLenScoreV4:
    params: >-
      query, key, value, pse?, drop_mask?, padding_mask?, atten_mask?, int[] prefix?, int[] query_ends,
      int[] key_ends, double scale, double keep_prob, int64_t pre_tockens, int64_t next_tockens, int64_t head_num,
      char* layout, int64_t inner_precise, int64_t sparse_mode, char* statistics_layout, out softmax_max,
      out softmax_sum, out softmax_out, out attention_out
    socs: [A2, A3]
    requires: *packed

  aclnnFlashAttentionVarLenScoreV5:
    params: >-
      query, query_rope?, key, key_rope?, value, pse?, drop_mask?, padding_mask?, atten_mask?, sink?, int[] prefix?,
      int[] query_ends, int[] key_ends, int[] query_start?, int[] key_start?, double scale, double keep_prob,
      int64_t pre_tockens, int64_t next_tockens, int64_t head_num, char* layout, int64_t inner_precise,
      int64_t sparse_mode, int64_t pse_type, char* statistics_layout, out softmax_max, out softmax_sum,
      out softmax_out, out attention_out
    socs: [A2, A3]
    requires: *packed

  aclnnFlashAttentionScoreV4:
    params: >-
      query, key, value, pse?, drop_mask?, padding_mask?, atten_mask?, query_rope?, key_rope?, query_scale?,
      key_scale?, value_scale?, sink?, int[] prefix?, int[] query_ends?, int[] key_ends?, int[] query_start?,
      int[] key_start?, double scale, double keep_prob, int64_t pre_tockens, int64_t next_tockens, int64_t head_num,
      char* layout, int64_t inner_precise, int64_t sparse_mode, int64_t out_dtype, int64_t pse_type,
      char* statistics_layout, int64_t seed, int64_t offset, out softmax_max, out softmax_sum, out softmax_out,
      out attention_out
    socs: [Ascend950]
    requires: &any_layout
      - layout in ["BSH", "SBH", "BSND", "BNSD", "TND"]
      - *heads
      - *mask
      - *dropout

  aclnnFlashAttentionScoreGrad:
    params: >-
      query, key, value, dy, pse?, drop_mask?, padding_mask?, atten_mask?, softmax_max, softmax_sum, softmax_in?,
      attention_in, int[] prefix?, double scale, double keep_prob, int64_t pre_tockens, int64_t next_tockens,
      int64_t head_num, char* layout, int64_t inner_precise, int64_t sparse_mode, out dq, out dk, out dv, out dpse?
    socs: [A2, A3]
    requires: *padded

  aclnnFlashAttentionScoreGradV3:
    params: >-
      query, key, value, dy, pse?, drop_mask?, padding_mask?, atten_mask?, softmax_max, softmax_sum, softmax_in?,
      attention_in, sink?, int[] prefix?, int[] query_start?, int[] key_start?, double scale, double keep_prob,
      int64_t pre_tockens, int64_t next_tockens, int64_t head_num, char* layout, int64_t inner_precise,
      int64_t sparse_mode, int64_t pse_type, out dq, out dk, out dv, out dpse?, out dsink
    socs: [A2, A3]
    requires: *padded

  aclnnFlashAttentionUnpaddingScoreGrad:
    params: >-
      query, key, value, dy, pse?, drop_mask?, padding_mask?, atten_mask?, softmax_max, softmax_sum, softmax_in?,
      attention_in, int[] prefix?, int[] query_ends, int[] key_ends, double scale, double keep_prob,
      int64_t pre_tockens, int64_t next_tockens, int64_t head_num, char* layout, int64_t inner_precise,
      int64_t sparse_mode, out dq, out dk, out dv, out dpse?
    socs: [A2, A3]
    requires: *packed

  aclnnFlashAttentionUnpaddingScoreGradV4:
    params: >-
      query, key, value, dy, pse?, drop_mask?, padding_mask?, atten_mask?, softmax_max, softmax_sum, softmax_in?,
      attention_in, int[] prefix?, int[] query_ends, int[] key_ends, double scale, double keep_prob,
      int64_t pre_tockens, int64_t next_tockens, int64_t head_num, char* layout, int64_t inner_precise,
      int64_t sparse_mode, out dq, out dk, out dv, out dpse?, char* statistics_layout
    socs: [A2, A3]
    requires: *packed

  aclnnFlashAttentionUnpaddingScoreGradV5:
    params: >-
      query, query_rope?, key, key_rope?, value, dy, pse?, drop_mask?, padding_mask?, atten_mask?, softmax_max,
      softmax_sum, softmax_in?, attention_in, sink?, int[] prefix?, int[] query_ends, int[] key_ends,
      int[] query_start?, int[] key_start?, double scale, double keep_prob, int64_t pre_tockens, int64_t next_tockens,
      int64_t head_num, char* layout, int64_t inner_precise, int64_t sparse_mode, int64_t pse_type,
      char* statistics_layout, out dq, out dq_rope?, out dk, out dk_rope?, out dv, out dpse?, out dsink
    socs: [A2, A3]
    requires: *packed

  aclnnFlashAttentionScoreGradV4:
    params: >-
      query, key, value, dy, pse?, drop_mask?, padding_mask?, atten_mask?, softmax_max, softmax_sum, softmax_in?,
      attention_in, sink?, query_rope?, key_rope?, query_scale?, key_scale?, value_scale?, dy_scale?, out_scale?,
      int[] prefix?, int[] query_ends?, int[] key_ends?, int[] query_start?, int[] key_start?, double scale,
      double keep_prob, int64_t pre_tockens, int64_t next_tockens, int64_t head_num, char* layout,
      char* statistics_layout, int64_t inner_precise, int64_t sparse_mode, int64_t pse_type, int64_t seed,
      int64_t offset, int64_t out_dtype, out dq, out dk, out dv, out dq_rope?, out dk_rope?, out dpse?, out dsink
    socs: [Ascend950]
    requires: *any_layout
