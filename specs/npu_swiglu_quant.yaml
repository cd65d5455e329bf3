# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_swiglu_quant
doc: Multiplies one half of the last axis by the SiLU of the other, and quantises the product to int8 or int4.

inputs:
  x: {shape: [...batch, width], dtype: [float32, float16, bfloat16]}
keyword_inputs:
  smooth_scales: {type: "Tensor? = None", shape: [...table], dtype: float32}
  offsets: {type: "Tensor? = None", shape: [...table], dtype: float32}
  group_index: Tensor? = None
  activate_left: bool = False
  quant_mode: {type: int = 0, values: [0, 1], doc: "0 for static, 1 for dynamic."}
  group_list_type: {type: int = 0, values: [0, 1]}
  dst_type: {type: "ScalarType? = None", samples: [int8, quint4x2]}
let:
  y_dtype: value_or(dst_type, int8)
  packed: y_dtype == quint4x2
  divisor: 4 if packed else 2
where:
  - x.ndim >= 2 and width > 0
  - smooth_scales is None or table == [1, width // 2] or (table == [1] and quant_mode == 0)
checks:
  - require: y_dtype in [int8, quint4x2]
    message: dst_type must be int8, or quint4x2 for int4
  - require: quant_mode == 1 or smooth_scales is None or offsets is None or smooth_scales.shape == offsets.shape
    message: static quantisation takes smooth_scales and offsets of one shape
  - require: x.shape[-1] <= 8192 and x.shape[-1] % divisor == 0
    message: the last axis must be a multiple of {divisor} and at most 8192, but the shape is {x.shape}
unsupported:
  - group_index
  - when: quant_mode != 1 and (smooth_scales is None) != (offsets is None)
    message: static quantisation takes both smooth_scales and offsets, or neither
sizes: {width: [16, 64], table: [[1, 8], [1, 32], [1]]}
examples:
  - x=f16[3, 16], smooth_scales=f32[1], offsets=f32[1]
  - x=f16[3, 16], smooth_scales=f32[1, 8], offsets=f32[1, 8]
  - x=f16[3, 16], smooth_scales=f32[1, 8], offsets=f32[1]

outputs:
  y: {shape: "replace(x.shape, -1, x.shape[-1] // divisor)", dtype: int8, doc: Each byte holds two int4 values.}
  scale: {shape: "x.shape[:-1]", dtype: float32, written_if: quant_mode == 1, doc: What the product was multiplied by.}

op_api:
  steps: |
    mode = "dynamic" if quant_mode == 1 else "static"
    code = acl_code(int4 if packed else acl_dtype(int8))
    per_channel = [1, x.shape[-1] // 2]
    factors = smooth_scales if smooth_scales is not None else x.new_ones(per_channel, float32)
    shifts = offsets
    if offsets is None and quant_mode == 0:
        shifts = x.new_zeros(per_channel, float32)
    aclnnSwiGluQuantV2(x, factors, shifts, group_index, activate_left, mode, group_list_type, code, y, scale)
waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.
  maybe-unwritten: Static quantisation computes no scale, and torch_npu returns the tensor all the same.

reference: |
  top = 7 if dst_type == torch.quint4x2 else 127
  left, right = x.chunk(2, -1)
  h = F.silu(left) * right if activate_left else F.silu(right) * left
  h = h if smooth_scales is None else h * smooth_scales
  scale = top / h.abs().amax(-1, keepdim=True)
  y = (h * scale if quant_mode else h if offsets is None else h + offsets).round().clamp(-top - 1, top).to(torch.int8)
  if top == 7:
      y = y[..., ::2] & 15 | y[..., 1::2] << 4
oracle: |
  bits, half = 4 if dst_type == torch.quint4x2 else 8, x.shape[-1] // 2
  h = F.glu(x.roll(half, -1) if activate_left else x) * x.narrow(-1, 0 if activate_left else half, half)
  h = h if smooth_scales is None else h @ smooth_scales[0].expand(half).diag()
  scale = (2 ** (bits - 1) - 1) / torch.linalg.vector_norm(h, math.inf, -1, keepdim=True)
  h = h * scale if quant_mode else h + (0 if offsets is None else offsets)
  y = torch.fake_quantize_per_tensor_affine(h, 1.0, 0, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
  y = y if bits == 8 else y[..., ::2] % 16 + 16 * y[..., 1::2]

differences:
  - what: [aclnnSwiGluQuantV2 refusal, aclnnSwiGluQuantV2 smooth_scales presence, aclnnSwiGluQuantV2 offsets presence,
           extra aclnnInplaceOne, extra aclnnInplaceZero, extra OnesLike, extra ZerosLike]
    when: smooth_scales is None
    reason: The vendor passes null for absent scales and offsets, which the kernel reads. Ours passes ones and zeros.
  - what: [only ours raises]
    when: smooth_scales is None and jit and soc in Ascend950
    reason: With JIT on, torch_npu fills a tensor through aclop, which the 950 lacks.
