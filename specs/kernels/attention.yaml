# yaml-language-server: $schema=../../generated/opspec.schema.json
# Sources: aclnn_scaled_masked_softmax(_backward).cpp (ops-nn); attention_update_def.cpp and its page (ops-transformer).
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

  aclnnScaledMaskedSoftmaxBackward:
    params: y_grad, y, mask?, double scale, bool fixed_triu_mask, out x_grad
    socs: [Ascend310P, A2, A3, Ascend950]
    requires:
      - not fixed_triu_mask
      - is_soc_float(y.dtype) and is_like(y_grad, y) and is_like(x_grad, y)
      - y.ndim == 4 and 0 < y.shape[3] <= (8192 if soc in Ascend950 else 4096)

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
