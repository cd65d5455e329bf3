# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_moe_token_unpermute_grad_v2
doc: >-
  The gradients of _npu_moe_token_unpermute. The kernel's page has it assign each row, so on an NPU they hold only where
  sorted_indices picks each row once, as a permutation does.

inputs:
  grad_unpermuted_tokens: {shape: [tokens, H], dtype: [float32, float16, bfloat16]}
  sorted_indices: {shape: [picks], dtype: int32, min: 0, max: permuted_tokens_size_0 - 1}
  permuted_tokens_size_0: {type: SymInt, min: 0, samples: [4, 12]}
  permuted_tokens_dtype: {type: ScalarType, samples: [float32, float16, bfloat16]}
  probs: {type: "Tensor? = None", shape: [tokens, K], dtype: [float32, float16, bfloat16]}
  padded_mode: bool = False
  restore_shape: int[]? = None
  permuted_tokens:
    type: Tensor? = None
    shape: "[permuted_tokens_size_0, H]"
    dtype: grad_unpermuted_tokens.dtype
    doc: It is needed with probs.
where:
  - permuted_tokens_dtype == grad_unpermuted_tokens.dtype
  - picks == (tokens if probs is None else probs.numel())
  - probs is None or (K > 0 and permuted_tokens is not None)
  - permuted_tokens_size_0 > 0 or picks == 0
checks:
  - require: grad_unpermuted_tokens.ndim == 2 and sorted_indices.ndim == 1 and (probs is None or probs.ndim == 2)
    message: grad_unpermuted_tokens and probs must be matrices, and sorted_indices a vector
unsupported:
  - {when: padded_mode or restore_shape is not None, message: CANN's kernel takes neither padded_mode nor restore_shape}
examples:
  - f16[4, 8], int32[12], 12, float16, probs=f32[4, 3], permuted_tokens=f16[12, 8]
  - f32[4, 8], int32[4], 4, float32
  - f32[0, 8], int32[0], 0, float32

outputs:
  grad_permuted_tokens: {shape: "[permuted_tokens_size_0, grad_unpermuted_tokens.shape[1]]", dtype: permuted_tokens_dtype}
  grad_probs:
    shape: "[] if probs is None else probs.shape"
    dtype: grad_unpermuted_tokens.dtype if probs is None else probs.dtype
    written_if: probs is not None

op_api:
  steps: |
    if permuted_tokens_size_0 == 0:
        if grad_probs.numel() > 0:
            grad_probs.zero_()
        return empty
    aclnnMoeTokenUnpermuteGrad(permuted_tokens, grad_unpermuted_tokens, sorted_indices, probs, padded_mode, [1],
                               grad_permuted_tokens, grad_probs)
waive:
  maybe-unwritten: torch_npu returns two tensors, with probs or without.

reference: |
  rows, grad_probs = grad_unpermuted_tokens, None
  if probs is not None:
      grad_probs = (permuted_tokens[sorted_indices].unflatten(0, probs.shape) * rows[:, None]).sum(2)
      rows = (rows[:, None] * probs[..., None]).flatten(0, 1)
  grad_permuted_tokens = rows.new_zeros(permuted_tokens_size_0, rows.shape[1]).index_add(0, sorted_indices, rows)
oracle: |
  blank = grad_unpermuted_tokens.new_zeros(permuted_tokens_size_0, grad_unpermuted_tokens.shape[1]).requires_grad_()
  leaves = [blank] if probs is None else [permuted_tokens, probs]
  result = reference._npu_moe_token_unpermute(leaves[0], sorted_indices, probs)
  grad_permuted_tokens, grad_probs, *_ = *torch.autograd.grad(result, leaves, grad_unpermuted_tokens), None
