# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_rms_norm_quant
doc: RMS-normalises the last axis, scales it by gamma, adds beta, and quantises it as round(h / scale + offset).

inputs:
  x: {shape: [...batch, H], dtype: [float16, bfloat16, float32]}
  gamma: {shape: [...ones, H], dtype: x.dtype}
  beta: {like: gamma}
  scale: {shape: [1], dtype: [float16, bfloat16, float32]}
  offset: {shape: [1], dtype: [int8, int32, float16, bfloat16, float32]}
  epsilon: {type: float = 1e-06, samples: [1e-06, 0.1]}
keyword_inputs:
  dst_dtype: {type: "int? = None", samples: [1, 16, 23, 24], doc: "torch.int8 (the default), quint4x2 or a float8."}
let:
  y_type: quant_type(dst_dtype)
where:
  - x.numel() > 0 and x.ndim <= 8 and gamma.ndim <= 2 and gamma.numel() == H
  - are_quant_dtypes(x.dtype, scale.dtype, offset.dtype)
unsupported:
  - {when: not is_plain_quant_code(dst_dtype), message: "dst_dtype must be torch's int8, quint4x2 or a float8"}
sizes: {H: [16, 64], ones: [[], [1]]}
examples: x=f16[3, 64], gamma=f16[64], beta=f16[64], scale=f16[1], offset=i8[1], dst_dtype=16

outputs:
  y: {shape: "quant_shape(x.shape, dst_dtype)", dtype: storage_dtype(y_type)}

op_api:
  steps: aclnnRmsNormQuant(x, gamma, beta, scale, offset, epsilon, wrap(y, y_type))
waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.

reference: |
  y = (reference.npu_rms_norm(x, gamma.flatten(), epsilon)[0] + beta) / scale + offset
  if dst_dtype == 16:
      nibbles = y.round().clamp(-8, 7).to(torch.int8) & 15
      y = (nibbles[..., ::2] | nibbles[..., 1::2] << 4).contiguous().view(torch.int32)
  elif dst_dtype in (None, 1):
      y = y.round().clamp(-128, 127)

prepare: scale = (0.4 if dst_dtype == 16 else 0.03) * (1 + scale.abs())
oracle: |
  y = torch.addcdiv(offset.double(), F.rms_norm(x, x.shape[-1:], gamma.flatten(), epsilon) + beta, scale)
  if dst_dtype == 16:
      y = (y.round().clamp(-8, 7).long().unflatten(-1, (-1, 8)) % 16 * 16 ** torch.arange(8)).sum(-1).int()
  elif dst_dtype in (None, 1):
      y = torch.fake_quantize_per_tensor_affine(y, 1.0, 0, -128, 127)
tolerance: {rtol: 0, atol: 1}
