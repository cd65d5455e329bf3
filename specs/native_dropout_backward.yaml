# yaml-language-server: $schema=../generated/opspec.schema.json
op: native_dropout_backward
aten: true
doc: The gradient of native_dropout, from the mask that it returned.

inputs:
  grad_output: {dtype: [float32, float16, bfloat16]}
  mask:
    doc: It is read only where the forward drew random bits.
    shape: "[mask_bytes(grad_output.numel())] if scale > 1 else grad_output.shape"
    dtype: uint8 if scale > 1 else bool
  scale: {type: float, samples: [0, 1, 1.25, 2], doc: "1 / (1 - p), or 0 where p is 1."}
where:
  - grad_output.ndim <= 8
checks:
  - require: scale == 0 or scale >= 1
    message: scale must be 0 or at least 1, but got {scale}
    code: VALUE
let:
  p: 1 if scale == 0 else 1 - 1 / scale
  has_own_kernel: soc in Ascend950 and has_kernel(aclnnDropoutV3Grad)

outputs:
  grad_input:
    like: grad_output
    strides: grad_output.dense_strides() if p == 0 else strides_for(grad_output.shape, contiguous_format)

op_api:
  fallback: {to: acl_op, when_missing: [], also_when: not has_own_kernel and not has_kernel(aclnnDropoutDoMask)}
  steps: |
    if p == 0:
        grad_input = grad_output.clone()
    elif p == 1:
        grad_input = grad_output.new_zeros(grad_output.shape, grad_output.dtype)
    elif mask.numel() == 0:
        return empty
    elif has_own_kernel:
        aclnnDropoutV3Grad(grad_output, mask, scale, grad_input)
    else:
        aclnnDropoutDoMask(grad_output, mask, p, grad_input)
acl_op: hand_written

reference: |
  grad_input = grad_output * scale
  if scale > 1:
      kept = ((mask[:, None] >> torch.arange(8)) & 1).flatten()[: grad_output.numel()]
      grad_input = torch.where(kept.view(grad_output.shape) == 1, grad_input, 0)

oracle: |
  kept = torch.ones(grad_output.shape, dtype=torch.bool)
  if scale > 1:
      number = int.from_bytes(bytes(mask.tolist()), "little")
      kept = torch.tensor([number >> index & 1 for index in range(kept.numel())], dtype=torch.bool).view(kept.shape)
  grad_input = torch.ops.aten.native_dropout_backward(grad_output, kept, scale)
prepare: mask = torch.randint(256, mask.shape) if scale > 1 else mask

differences:
  - what: [output grad_input shape]
    when: grad_output.numel() == 0 and scale > 1
    reason: For an empty tensor the vendor gives the mask's shape, [0], and not the gradient's.
