# yaml-language-server: $schema=../../generated/opspec.schema.json
# Sources, in ops-transformer: apply_rotary_pos_emb_def.cpp, apply_rotary_pos_emb_tiling.cpp and the kernel's pages.
kernels:
  aclnnApplyRotaryPosEmb:
    params: inout query, inout key, cos, sin, int64_t layout
    socs: [Ascend910A, Ascend310P, A2, A3, Ascend950]
    uncached: true
    requires:
      - &heads cos.shape[1 if layout >= 3 else 2] == 1
      - &size query.shape[-1] <= 1024 if soc in Ascend950 else query.shape[-1] in [64, 128]
      - &layouts soc in Ascend950 or layout in [1, 4]
      - &dtypes is_soc_float(query.dtype) and key.dtype == query.dtype == cos.dtype and is_like(sin, cos)
    model: query, key = reference.npu_apply_rotary_pos_emb(query, key, cos, sin)

  aclnnApplyRotaryPosEmbV2:
    params: inout query, inout key, cos, sin, int64_t layout, char* rotary_mode
    socs: [Ascend910A, Ascend310P, A2, A3, Ascend950]
    uncached: true
    requires: [*heads, *size, *layouts, *dtypes, soc in Ascend950 or rotary_mode == "half"]
    model: query, key = reference.npu_apply_rotary_pos_emb(query, key, cos, sin, rotary_mode=rotary_mode)
