# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_moe_gating_top_k_softmax
doc: Picks each token's k most likely experts from the softmax of its scores.
exposed: true

inputs:
  x: {shape: [...tokens, experts], dtype: [float32, float16, bfloat16]}
  finished: {type: "Tensor? = None", shape: [...tokens], dtype: bool, doc: Tokens that go to no expert.}
  k: {type: int = 1, min: 0, max: "min(experts, 1024)"}
checks:
  - require: x.ndim in [2, 3] and x.dtype in [float32, float16, bfloat16]
    message: x must be a float32, float16 or bfloat16 tensor of 2 or 3 dimensions, but is {x.dtype} {x.shape}
  - require: 0 <= k <= x.shape[-1]
    message: k must be between 0 and {x.shape[-1]}, but got {k}
  - require: finished is None or finished.dtype == bool and finished.shape == x.shape[:-1]
    message: finished must be a bool tensor of shape {x.shape[:-1]}

outputs:
  y: {shape: "replace(x.shape, -1, k)", dtype: x.dtype, doc: "The probabilities, largest first."}
  expert_idx: {like: y, dtype: int32, doc: A finished token gets the number of experts.}
  row_idx: {like: expert_idx, doc: Choice j of token i is row j * tokens + i.}

op_api:
  steps: |
    if y.numel() == 0:
        return empty
    aclnnMoeGatingTopKSoftmax(x, finished, k, y, expert_idx, row_idx)
waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.

reference: |
  y, expert_idx = (part[..., :k] for part in x.softmax(-1).sort(dim=-1, descending=True, stable=True))
  if finished is not None:
      expert_idx = expert_idx.masked_fill(finished[..., None], x.shape[-1])
  row_idx = torch.arange(y.numel()).view(k, *x.shape[:-1]).movedim(0, -1)

# Scores that are far apart, since the order of a tie is not defined.
prepare: x = x.argsort(-1) / 4
oracle: |
  scores, expert_idx = x.topk(k)
  y = (scores - x.logsumexp(-1, keepdim=True)).exp()
  expert_idx = expert_idx if finished is None else torch.where(finished.unsqueeze(-1), x.shape[-1], expert_idx)
  count = math.prod(x.shape[:-1])
  row_idx = (torch.arange(count)[:, None] + count * torch.arange(k)).view(y.shape)
