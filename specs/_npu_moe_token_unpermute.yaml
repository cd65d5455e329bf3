# yaml-language-server: $schema=../generated/opspec.schema.json
op: _npu_moe_token_unpermute
doc: Gathers the experts' rows back into token order, and sums each token's rows, weighted by probs.
named_outputs: true

inputs:
  permuted_tokens: {shape: [rows, H], dtype: [float32, float16, bfloat16]}
  sorted_indices: {shape: [picks], dtype: int32, min: 0, max: rows - 1}
  probs: {type: "Tensor? = None", shape: [tokens, K], dtype: [float32, float16, bfloat16]}
  padded_mode: bool = False
  restore_shape: int[]? = None
where:
  - probs is None or probs.numel() == picks
  - rows > 0 or picks == 0
checks:
  - require: permuted_tokens.ndim == 2 and sorted_indices.ndim == 1
    message: expected a matrix and a vector, but the shapes are {permuted_tokens.shape} and {sorted_indices.shape}
  - require: probs is None or probs.ndim == 2 and probs.shape[1] > 0
    message: probs must be a matrix with at least one column
unsupported: [padded_mode, restore_shape]
let:
  top_k: 1 if probs is None else probs.shape[1]
  keeps_tokens: probs is not None or cann < "9.1.0" or soc in Ascend950
sizes: {picks: [12], tokens: [3, 4], K: [3, 4]}

outputs:
  unpermuted_tokens:
    shape: "[sorted_indices.shape[0] // top_k, permuted_tokens.shape[1]]"
    dtype: permuted_tokens.dtype
  permuted_tokens_for_backward:
    alias: permuted_tokens
    present_if: keeps_tokens

op_api:
  steps: aclnnMoeTokenUnpermute(permuted_tokens, sorted_indices, probs, padded_mode, [1], unpermuted_tokens)
waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.

backward:
  permuted_tokens, probs: |
    ops.npu_moe_token_unpermute_grad_v2(grad_unpermuted_tokens, sorted_indices, permuted_tokens.shape[0], permuted_tokens.dtype,
                                        probs, padded_mode, restore_shape, permuted_tokens_for_backward)

reference: |
  unpermuted_tokens = permuted_tokens[sorted_indices]
  if probs is not None:
      unpermuted_tokens = (unpermuted_tokens.unflatten(0, probs.shape) * probs[..., None]).sum(1)
oracle: |
  picked = (sorted_indices[:, None] == torch.arange(len(permuted_tokens))).double()
  mixing = picked if probs is None else torch.einsum("tk,tkr->tr", probs, picked.unflatten(0, probs.shape))
  unpermuted_tokens = mixing @ permuted_tokens
