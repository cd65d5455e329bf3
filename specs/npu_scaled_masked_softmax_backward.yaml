# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_scaled_masked_softmax_backward
doc: The gradient of npu_scaled_masked_softmax, from its result.

inputs:
  y_grad: {like: y}
  y: {shape: [B, N, queries, keys], dtype: [float32, float16, bfloat16]}
  mask: {shape: [mask_B, mask_N, queries, keys], dtype: bool}
  scale: {type: Scalar, samples: [2, 0.125]}
  fixed_triu_mask: bool
where:
  - mask_B in [1, B] and mask_N in [1, N] and 0 < keys <= 8192
checks:
  - require: not is_complex(scale)
    message: scale must be a real number
unsupported:
  - {when: fixed_triu_mask, message: CANN's kernel does not take fixed_triu_mask}
sizes: {B: [1, 3], N: [1, 4], mask_B: [1, 3], mask_N: [1, 4], queries: [4], keys: [8]}

outputs:
  x_grad: {like: y_grad}

op_api:
  fallback: {to: acl_op, also_when: soc < Ascend950}
  steps: aclnnScaledMaskedSoftmaxBackward(y_grad, y, mask, float(scale), fixed_triu_mask, x_grad)
acl_op: hand_written

reference: x_grad = (scale * y * (y_grad - (y_grad * y).sum(-1, keepdim=True))).masked_fill(mask, 0)
prepare: y = reference.npu_scaled_masked_softmax(y, mask)
oracle: |
  jacobian = y.diag_embed() - y[..., :, None] * y[..., None, :]
  x_grad = (jacobian @ y_grad[..., None])[..., 0] * scale * ~mask
