# yaml-language-server: $schema=../../generated/opspec.schema.json
kernels:
  aclnnApplyRotaryPosEmb:
    params: inout query, inout key, cos, sin, int64_t layout
    socs: [Ascend310P, A2, A3, Ascend950]
    uncached: true
    requires:
      - &heads cos.shape[1 if layout >= 3 else 2] == 1
      - &size query.shape[-1] <= 1024 if soc in Ascend950 else query.shape[-1] in [64, 128]
      - &layouts soc in Ascend950 or layout in [1, 4]
      - &dtypes soc not in Ascend310P or query.dtype != bfloat16
    model: query, key = reference.npu_apply_rotary_pos_emb(query, key, cos, sin)

  aclnnApplyRotaryPosEmbV2:
    params: inout query, inout key, cos, sin, int64_t layout, char* rotary_mode
    socs: [Ascend310P, A2, A3, Ascend950]
    uncached: true
    requires: [*heads, *size, *layouts, *dtypes, soc in Ascend950 or rotary_mode == "half"]
    model: query, key = reference.npu_apply_rotary_pos_emb(query, key, cos, sin, rotary_mode=rotary_mode)
