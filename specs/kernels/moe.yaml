# yaml-language-server: $schema=../../generated/opspec.schema.json
# Sources, in ops-transformer: the kernels' *_def.cpp, moe_gating_top_k_softmax_tiling_base.cpp,
# moe_init_routing_tiling.cpp, and for the 950 and the limit of 512, moe_token_unpermute's README.md.
# aclnnMoeInitRoutingV3 follows its page in a newer ops-transformer, which has more modes than the table's.
kernels:
  aclnnMoeGatingTopKSoftmax:
    params: x, finished?, int64_t k, out y, out expert_idx, out row_idx
    socs: [Ascend310P, A2, A3, Ascend950]
    complete: true
    requires:
      - x.ndim in [2, 3] and x.numel() > 0 and 0 < k <= min(x.shape[-1], 1024)
      - x.dtype == float16 if soc in Ascend310P else is_soc_float(x.dtype)
      - finished is None or (finished.dtype == bool and finished.shape == x.shape[:-1])
      - y.dtype == x.dtype and y.shape == replace(x.shape, -1, k)
      - expert_idx.dtype == int32 and expert_idx.shape == y.shape and is_like(row_idx, expert_idx)
    model: y, expert_idx, row_idx = reference.npu_moe_gating_top_k_softmax(x, finished, k)

  aclnnMoeInitRouting:
    params: x, row_idx, expert_idx, int64_t active_num, out expanded_x, out expanded_row_idx, out expanded_expert_idx
    socs: [A2, A3, Ascend950]
    complete: true
    requires:
      - is_soc_float(x.dtype) and x.ndim == 2 and active_num >= 0
      - row_idx.dtype == int32 and row_idx.ndim == 2 and row_idx.shape[0] == x.shape[0] and is_like(expert_idx, row_idx)
      - expanded_x.dtype == x.dtype and expanded_x.shape == [min(active_num, x.shape[0]) * row_idx.shape[1], x.shape[1]]
      - expanded_row_idx.dtype == int32 and expanded_row_idx.shape == [row_idx.numel()]
      - is_like(expanded_expert_idx, expanded_row_idx)
    model: |
      expanded_x, expanded_row_idx, expanded_expert_idx = reference.npu_moe_init_routing(
          x, row_idx, expert_idx, active_num
      )

  aclnnMoeInitRoutingV2:
    doc: count_kind is 0 for no counts, 1 for running totals and 2 for each expert's.
    params: >-
      x, expert_idx, int64_t active_num, int64_t expert_capacity, int64_t expert_num, int64_t drop_pad_mode,
      int64_t count_kind, bool wants_all_counts, out expanded_x, out expanded_row_idx, out counts?, out all_counts?
    socs: [Ascend310P, A2, A3, Ascend950]
    requires: is_soc_float(x.dtype)

  aclnnMoeInitRoutingV3:
    params: >-
      x, expert_idx, scale?, offset?, int64_t active_num, int64_t expert_capacity, int64_t expert_num,
      int64_t drop_pad_mode, int64_t expert_tokens_num_type, bool expert_tokens_num_flag, int64_t quant_mode,
      int[] active_expert_range?, int64_t row_idx_type, out expanded_x, out expanded_row_idx, out counts, out expanded_scale
    socs: [A2, A3, Ascend950]
    requires:
      - expert_idx.dtype == int32 and expert_num > 0 and active_num >= -1 and quant_mode >= -1
      - drop_pad_mode in [0, 1] and row_idx_type in [0, 1] and expert_tokens_num_type in [0, 1, 2]
      - soc in Ascend950 or (quant_mode <= 1 and x.dtype in [float32, float16, bfloat16, int8])
      - soc not in Ascend950 or (expert_tokens_num_flag and active_num in [-1, 0, expert_idx.numel()])
      - soc not in Ascend950 or drop_pad_mode == 0 or quant_mode == -1

  aclnnMoeTokenUnpermute:
    params: permuted_tokens, sorted_indices, probs?, bool padded_mode, int[] restore_shape?, out out
    socs: [Ascend310P, A2, A3, Ascend950]
    complete: true
    requires:
      - not padded_mode
      - is_soc_float(permuted_tokens.dtype) and (probs is None or is_soc_float(probs.dtype))
      - out.dtype == permuted_tokens.dtype and sorted_indices.dtype == int32
      - permuted_tokens.ndim == 2 and sorted_indices.ndim == 1
      - permuted_tokens.shape[0] > 0 or sorted_indices.numel() == 0  # An index needs a row to point at.
      - probs is None or (probs.ndim == 2 and probs.shape[1] > 0 and probs.numel() == sorted_indices.numel())
      - out.shape == [value_or(probs, sorted_indices).shape[0], permuted_tokens.shape[1]]
      - probs is None or probs.shape[1] <= 512 or soc in Ascend950
    model: out = reference._npu_moe_token_unpermute(permuted_tokens, sorted_indices, probs)

functions: |
  def routed_dtype(source: dtype, quant_mode: int) -> dtype:
      """That of the copies that aclnnMoeInitRoutingV3 makes."""
      if quant_mode in [0, 1]:
          return int8
      if quant_mode == 2:
          return float8_e5m2
      return float8_e4m3fn if quant_mode == 3 else source

  def is_routing_scale(scale: Tensor | None, x: Tensor, quant_mode: int, experts: int) -> bool:
      """Whether that kernel takes this scale, or the lack of one, in this mode."""
      if scale is None:
          return quant_mode != 0
      if quant_mode == 0:
          return is_float32_of(scale, [1])
      if quant_mode == 1:
          return is_float32_of(scale, [experts, x.shape[1]]) or is_float32_of(scale, [1, x.shape[1]])
      if x.dtype in [float8_e4m3fn, float8_e5m2]:
          return scale.dtype != float32 and scale.shape == [x.shape[0], ceil_div(x.shape[1], 2 * MX_BLOCK), 2]
      return quant_mode == -1 and is_float32_of(scale, [x.shape[0]])
