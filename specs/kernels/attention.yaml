# yaml-language-server: $schema=../../generated/opspec.schema.json
# Sources: aclnn_scaled_masked_softmax.cpp (ops-nn); attention_update_def.cpp, incre_flash_attention_def.cpp and the
# two kernels' pages (ops-transformer).
kernels:
  aclnnScaledMaskedSoftmax:
    params: x, mask, double scale, bool fixed_triu_mask, out y
    socs: [A2, A3, Ascend950]
    complete: true
    requires:
      - not fixed_triu_mask
      - is_soc_float(x.dtype) and is_like(y, x) and mask.dtype == bool
      - x.ndim == 4 and 0 < x.shape[3] <= (8192 if soc in Ascend950 else 4096)
      - mask.ndim == 4 and mask.shape[2:] == x.shape[2:] and all(mask.shape[i] in [1, x.shape[i]] for i in [0, 1])
    model: y = reference.npu_scaled_masked_softmax(x, mask, scale)

  aclnnAttentionUpdate:
    params: Tensor[] lse, Tensor[] local_out, int64_t update_type, out out, out lse_out?
    socs: [A2, A3, Ascend950]
    complete: true
    requires:
      - 1 <= len(lse) == len(local_out) <= 16
      - update_type in [0, 1] and (lse_out is not None) == (update_type == 1)
      - is_soc_float(out.dtype) and out.ndim == 2 and 8 <= out.shape[1] <= 512 and out.shape[1] % 8 == 0
      - all(is_like(part, out) for part in local_out) and all(is_float32_of(part, out.shape[:1]) for part in lse)
      - lse_out is None or is_like(lse_out, lse[0])
    model: out, lse_out = reference.npu_attention_update(lse, local_out, update_type)

  # Not complete: its tiling code has many more limits, which depend on the mode.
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
      - input_layout in ["BSH", "BNSD", "BSND"] and query.ndim == (3 if input_layout == "BSH" else 4)
      - query.shape[2 if input_layout == "BNSD" else 1] == 1 and out.shape == query.shape
      - query.shape[-1] % num_heads == 0 if input_layout == "BSH" else num_heads == query.shape[1] * query.shape[2]
      - key[0].dtype in [query.dtype, int8] and is_like(value[0], key[0])
      - block_table is not None or key[0].ndim == query.ndim
      - atten_mask is None or atten_mask.dtype in [bool, int8, uint8]
      - pse_shift is None or pse_shift.dtype == query.dtype
    model: |
      if any(x is not None for x in (quant_scale2, antiquant_scale, block_table, kv_padding_size)):
          raise NotImplementedError("quantisation, paging and left padding are not modelled")
      out = reference.npu_incre_flash_attention(
          query,
          torch.cat(key),
          torch.cat(value),
          atten_mask=None if atten_mask is None else atten_mask.bool(),
          pse_shift=pse_shift,
          actual_seq_lengths=actual_seq_lengths or None,
          num_heads=num_heads,
          scale_value=scale_value,
          input_layout=input_layout,
          num_key_value_heads=num_key_value_heads,
      )
