# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_moe_init_routing
doc: Copies each token once for each of its experts, and sorts the copies by expert.
exposed: true

inputs:
  x: {shape: [tokens, H], dtype: [float32, float16, bfloat16]}
  row_idx: {shape: [tokens, K], dtype: int32, doc: "A permutation, as npu_moe_gating_top_k_softmax gives it."}
  expert_idx: {like: row_idx, min: 0}
  active_num: {type: int, samples: [2, 3, 100], doc: The most tokens that are copied.}
checks:
  - require: x.ndim == 2 and x.dtype in [float32, float16, bfloat16]
    message: x must be a float32, float16 or bfloat16 matrix, but is {x.dtype} {x.shape}
  - require: expert_idx.ndim == 2 and expert_idx.dtype == int32 and expert_idx.shape[0] == x.shape[0]
    message: expert_idx must be an int32 matrix of {x.shape[0]} rows, but is {expert_idx.dtype} {expert_idx.shape}
  - require: row_idx.dtype == int32 and row_idx.shape == expert_idx.shape
    message: row_idx must be an int32 tensor of shape {expert_idx.shape}, but is {row_idx.dtype} {row_idx.shape}
  - require: active_num >= 0
    message: active_num must not be negative, but got {active_num}
let:
  active: min(active_num, x.shape[0])

outputs:
  expanded_x: {shape: "[active * expert_idx.shape[1], x.shape[1]]", dtype: x.dtype}
  expanded_row_idx: {shape: "[row_idx.numel()]", dtype: int32, doc: Where each row went.}
  expanded_expert_idx: {like: expanded_row_idx}

op_api:
  steps: |
    warn("npu_moe_init_routing is deprecated in torch_npu, and may be removed")
    aclnnMoeInitRouting(x, row_idx, expert_idx, active, expanded_x, expanded_row_idx, expanded_expert_idx)
waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.

reference: |
  expanded_expert_idx, order = expert_idx.flatten().sort(stable=True)
  rows = row_idx.flatten()[order]
  expanded_row_idx = rows.argsort()
  expanded_x = x[rows[: active_num * expert_idx.shape[1]] % x.shape[0]]

prepare: row_idx = torch.randperm(row_idx.numel()).view(row_idx.shape)
oracle: |
  pairs = sorted(zip(expert_idx.flatten().tolist(), row_idx.flatten().tolist(), strict=True), key=lambda p: p[0])
  experts, rows = [expert for expert, _ in pairs], [row for _, row in pairs]
  expanded_expert_idx = torch.tensor(experts)
  expanded_row_idx = torch.tensor([rows.index(row) for row in range(len(rows))])
  expanded_x = x.repeat(row_idx.shape[1], 1)[rows[: min(active_num, len(x)) * row_idx.shape[1]]]
