# yaml-language-server: $schema=../../generated/opspec.schema.json
# Sources, in ops-transformer: apply_rotary_pos_emb_def.cpp, apply_rotary_pos_emb_tiling.cpp and the kernel's pages.
kernels:
  aclnnApplyRotaryPosEmb:
    params: inout query, inout key, cos, sin, int64_t layout
    socs: [Ascend910A, Ascend310P, A2, A3, Ascend950]
    complete: true
    uncached: true
    requires:
      - &shapes 1 <= layout <= 4 and are_embedded_by(query, key, cos, layout)
      - &whole soc in Ascend950 or (query.numel() > 0 and key.numel() > 0 and cos.shape[0] == query.shape[0])
      - &size query.shape[-1] <= 1024 if soc in Ascend950 else query.shape[-1] in [64, 128]
      - query.shape[-1] % 2 == 0
      - &layouts soc in Ascend950 or layout in [1, 4]
      - &dtypes is_soc_float(query.dtype) and key.dtype == query.dtype == cos.dtype and is_like(sin, cos)
    model: query, key = reference.npu_apply_rotary_pos_emb(query, key, cos, sin)

  aclnnApplyRotaryPosEmbV2:
    params: inout query, inout key, cos, sin, int64_t layout, char* rotary_mode
    socs: [Ascend910A, Ascend310P, A2, A3, Ascend950]
    complete: true
    uncached: true
    requires:
      - *shapes
      - *whole
      - *size
      - *layouts
      - *dtypes
      - rotary_mode == "half" or (soc in Ascend950 and rotary_mode in ["quarter", "interleave"])
      - query.shape[-1] % (4 if rotary_mode == "quarter" else 2) == 0
    model: query, key = reference.npu_apply_rotary_pos_emb(query, key, cos, sin, rotary_mode=rotary_mode)
