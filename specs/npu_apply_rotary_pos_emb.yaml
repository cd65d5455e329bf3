# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_apply_rotary_pos_emb
doc: Applies the rotary position embedding to query and key in place, and returns them.
exposed: true

inputs:
  query: {shape: [...outer, D], dtype: [float32, float16, bfloat16], mutated: true}
  key: {shape: [...key_outer, D], dtype: query.dtype, mutated: true}
  cos: {broadcasts_to: "replace(query.shape, head_axis, 1)", dtype: query.dtype}
  sin: {like: cos}
  layout: {type: str = BSND, values: {BSND: 1, BSH: 1, SBND: 2, BNSD: 3, TND: 4}}
  rotary_mode: {type: str = half, values: [half, quarter, interleave]}
let:
  head_axis: 1 if layout in ["BNSD", "TND"] else 2
where:
  - are_embedded_by(query, key, cos, layout.number)
  - D <= 1024 and D % (4 if rotary_mode == "quarter" else 2) == 0
sizes:
  D: [64]
  outer: [[3, 4, 5], [4, 3]]
  key_outer: [[3, 4, 5], [3, 4, 1], [3, 2, 5], [4, 1]]
examples:
  - query=f16[3, 4, 5, 64], key=f16[3, 4, 2, 64], cos=f16[3, 4, 1, 64], sin=f16[3, 4, 1, 64]
  - query=f16[3, 4, 5, 64], key=f16[3, 4, 2, 64], cos=f16[3, 1, 1, 64], sin=f16[3, 1, 1, 64], layout="SBND"

outputs:
  query_out: {alias: query}
  key_out: {alias: key}

op_api:
  steps: |
    layout_code = layout.number
    if has_kernel(aclnnApplyRotaryPosEmbV2):
        aclnnApplyRotaryPosEmbV2(query, key, cos, sin, layout_code, rotary_mode)
    else:
        require(rotary_mode == "half", f"rotary_mode {rotary_mode} needs a CANN that has aclnnApplyRotaryPosEmbV2")
        aclnnApplyRotaryPosEmb(query, key, cos, sin, layout_code)
waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.

reference: |
  def embed(x):
      groups = {"half": 1, "quarter": 2, "interleave": max(x.shape[-1] // 2, 1)}[rotary_mode]
      a, b = x.unflatten(-1, (groups, 2, -1)).unbind(-2)
      return x * cos + torch.stack([-b, a], -2).flatten(-3) * sin

  query, key = embed(query), embed(key)
oracle: |
  size = query.shape[-1]
  gap = {"half": size // 2, "quarter": size // 4, "interleave": 1}[rotary_mode]
  turn = query.new_zeros(size, size)
  for i in range(size):
      if i // gap % 2 == 0:
          turn[i, i + gap], turn[i + gap, i] = 1, -1
  query, key = (x * cos + x @ turn * sin for x in (query, key))

differences:
  - what: [only ours raises]
    when: layout not in ["BSND", "BSH", "SBND", "BNSD", "TND"]
    reason: The vendor takes an unknown layout for BSND.
  - what: [only ours raises]
    when: rotary_mode != "half" and not has_kernel(aclnnApplyRotaryPosEmbV2)
    reason: The first kernel has only the half mode, and the vendor runs it whatever the mode.
  - what: [only vendor raises]
    when: soc in Ascend950 and not has_kernel(aclnnApplyRotaryPosEmbV2)
    reason: The vendor reaches the first kernel through DO_COMPATIBILITY, which raises on the 950 as if it were aclop.
