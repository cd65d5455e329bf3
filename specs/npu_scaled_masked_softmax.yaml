# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_scaled_masked_softmax
doc: The softmax over the last axis of scale * x, with -10000 in the places where mask is true.
exposed: true

inputs:
  x: {shape: [B, N, queries, keys], dtype: [float32, float16, bfloat16]}
  mask: {shape: [mask_B, mask_N, queries, keys], dtype: bool}
  scale: {type: Scalar = 1, samples: [2, 0.125]}
  fixed_triu_mask: bool = False
where:
  - mask_B in [1, B] and mask_N in [1, N] and 0 < keys <= 8192
checks:
  - require: not is_complex(scale)
    message: scale must be a real number
unsupported: [fixed_triu_mask]
sizes: {B: [1, 3], N: [1, 4], mask_B: [1, 3], mask_N: [1, 4], queries: [32], keys: [32, 64]}

outputs:
  y: {like: x}

op_api:
  fallback: {to: acl_op, also_when: soc < Ascend950}
  steps: aclnnScaledMaskedSoftmax(x, mask, float(scale), fixed_triu_mask, y)
acl_op: hand_written

backward:
  x: ops.npu_scaled_masked_softmax_backward(grad_y, y, mask, scale, fixed_triu_mask)

reference: y = (x * scale).masked_fill(mask, -10000).softmax(-1)
oracle: |
  weights = (x * scale).exp() * ~mask
  y = torch.where(mask.all(-1, keepdim=True), 1 / x.shape[-1], weights / weights.sum(-1, keepdim=True))
