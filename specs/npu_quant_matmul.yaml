# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_quant_matmul
exposed: true
doc: >-
  The product of two quantised matrices, (x1 @ x2 + bias) * scale * pertoken_scale + offset. A floating bias is added last,
  unless the scale is packed into 64 bits.

inputs:
  x1: {dtype: &operands [int8, int32, float8_e4m3fn, float8_e5m2, uint8], doc: "[..., M, K]. An int32 holds eight int4 values."}
  x2: {dtype: *operands, doc: "[..., K, N], which may be in the NZ format. A transposed one packs its 4-bit values along K."}
  scale:
    dtype: [float32, bfloat16, int64, uint64, float8_e8m0fnu, uint8]
    doc: >-
      [N] or [1]. For blocks it is [..., K / 128, N / 128], for MX [..., K / 64, N, 2], and for int8 by int4 [K / 256, N].
      Without pertoken_scale a float32 is cut to 19 bits and packed, unless integers are multiplied into bfloat16.
keyword_inputs:
  offset:
    type: Tensor? = None
    dtype: float32
    doc: >-
      For an int8 result it is rounded, and a packed scale has its own in its place. For int8 by int4 the kernel multiplies
      x1 - 8, and this must make up for that: it is 8 times the sum of each scaled column of x2.
  pertoken_scale:
    type: Tensor? = None
    dtype: [float32, float8_e8m0fnu, uint8]
    doc: "[M], or [1] for float8. For blocks it is [..., M or M / 128, K / 128], and for MX [..., M, K / 64, 2]."
  bias: {type: Tensor? = None, dtype: [int32, float32, float16, bfloat16]}
  output_dtype: {type: int? = None, samples: [int8, float16, bfloat16, int32, float32], doc: "int8 by default. int32 is not scaled."}
  x1_dtype: {type: int? = None, samples: [float4_e2m1], doc: What a uint8 tensor holds. So for the next three.}
  x2_dtype: {type: int? = None, samples: [float4_e2m1, hifloat8]}
  pertoken_scale_dtype: {type: int? = None, samples: [float8_e8m0]}
  scale_dtype: {type: int? = None, samples: [float8_e8m0]}
  group_sizes:
    type: int[]? = None
    samples: [[1, 1, 32], [1, 128, 128], [0, 0, 256]]
    doc: How many rows, columns and terms share a scale. A 0 is worked out from the shapes.
  y_scale: Tensor? = None
let:
  x1_type: element_type(x1, x1_dtype)
  x2_type: element_type(x2, x2_dtype)
  scale_type: element_type(scale, scale_dtype)
  token_type: acl_dtype(float32) if pertoken_scale is None else element_type(pertoken_scale, pertoken_scale_dtype)
  y_dtype: int8 if output_dtype is None else storage_dtype(acl_dtype(output_dtype))
  groups: value_or(group_sizes, [])
  M: x1.shape[-2]
  K: term_count(x1)
  N: column_count(x1, x2)
  batch: batch_shape(x1.shape, x2.shape)
  is_mixed: x1.dtype == int8 and x2.dtype == int32
  is_mx: scale_type == acl_dtype(float8_e8m0fnu)
  is_blocked: scale.ndim > 1 and not is_mx and not is_mixed
  keeps_float_scale: y_dtype == bfloat16 and x1.dtype in [int8, int32] and x1_dtype is None and not is_mixed
  packs_scale: scale.dtype == float32 and pertoken_scale is None and y_dtype != int32 and not keeps_float_scale
  group_size: 0 if len(groups) == 0 else groups[0] << 32 | groups[1] << 16 | groups[2]
  labels_fit: >-
    can_hold(x1, x1_type) and can_hold(x2, x2_type) and can_hold(scale, scale_type)
    and (pertoken_scale is None or can_hold(pertoken_scale, token_type))
  has_mx_ranks: >-
    pertoken_scale is None or token_type != acl_dtype(float8_e8m0fnu)
    or (pertoken_scale.ndim == x1.ndim + 1 and scale.ndim == x2.ndim + 1)
checks:
  - require: len(groups) in [0, 3] and all(0 <= size < 65536 for size in groups)
    message: group_sizes must be three sizes below 65536, but got {groups}
  - require: labels_fit
    message: a dtype's code must name that of its tensor. A uint8 needs the code of float4_e2m1 or float8_e8m0
    code: TYPE
  - require: y_dtype in [float32, float16, bfloat16, int8, int32]
    message: output_dtype must be float32, float16, bfloat16, int8 or int32
    code: TYPE
  - require: has_mx_ranks
    message: an MX scale needs one more axis than its operand
  - require: is_mixed or pertoken_scale is None or are_in_order(x1, pertoken_scale, x2, scale, token_type)
    message: an operand and its scale must both be transposed, or neither
unsupported:
  - when: is_unread_packing(x1, x1_type) or is_unread_packing(x2, x2_type)
    message: hifloat8, and float8 in uint8 tensors, are not supported, as the reference does not decode them
  - when: y_scale is not None or (x1.dtype == float8_e4m3fn and x2.dtype == float32)
    message: float8 by float4 is supported only with MX scales, and with x2 in uint8, as the reference covers no others
  - when: x1.dtype == int32 and scale.ndim > 1
    message: int4 by int4 is not supported with scales along K, as the reference does not cover them
where:
  - can_multiply(x1, x2) and x1.ndim <= 6 and x2.ndim <= (2 if x2.dtype == int32 else 6)
  - x1.numel() > 0 and x2.numel() > 0 and broadcastable(x1.shape[:-2], x2.shape[:-2])
  - offset is None or is_mixed or (y_dtype == int8 and offset.ndim == 1 and offset.numel() in [1, N])
  - bias is None or is_product_bias(bias, batch, N)
  - not is_mixed or (bias is None and y_dtype in [float16, bfloat16] and not is_transposed(x2) and x1.ndim == 2)
  - not is_mixed or are_int4_group_scales(scale, pertoken_scale, offset, [M, N, K], groups)
  - not is_mx or (is_mx_pair(x1_type, x2_type) and token_type == scale_type and K > 2)
  - not is_mx or are_mx_scales(x1, pertoken_scale, x2, scale, [M, N, K], groups)
  - not is_mx or takes_mx_result(x1, x2, bias, y_dtype)
  - not is_blocked or takes_block_result(x1, x2, bias, y_dtype)
  - not is_blocked or are_block_scales(x1, pertoken_scale, x2, scale, [M, N, K], groups)
  - is_mixed or is_mx or is_blocked or (group_size == 0 and are_vector_scales(x1, pertoken_scale, scale, N))
  - >-
    is_mixed or is_mx or is_blocked
    or takes_vector_result(x1, x2, scale, packs_scale or is_packed_scale(scale), pertoken_scale is not None, bias, y_dtype)
examples:
  - int8[3, 16], int8[16, 8], f32[8], offset=f32[8], bias=int32[8]
  - int8[2, 3, 16], transposed(int8[16, 8]), int64[1], bias=int32[2, 1, 8], output_dtype=float16
  - int8[3, 32], nz(int8[32, 32]), bf16[32], pertoken_scale=f32[3], bias=bf16[32], output_dtype=bfloat16
  - int8[2, 1, 3, 16], int8[4, 16, 8], f32[8], bias=int32[8], output_dtype=int32
  - int32[3, 2], transposed(int32[2, 8]), f32[8], pertoken_scale=f32[3], bias=f16[8], output_dtype=float16
  - >-
    int8[3, 512], int32[512, 1], int64[2, 8], offset=f32[8], pertoken_scale=f32[3, 1], output_dtype=float16,
    group_sizes=[0, 0, 256]
  - float8_e4m3fn[3, 16], float8_e5m2[16, 8], f32[8], bias=f32[8], output_dtype=float32
  - >-
    float8_e4m3fn[3, 130], float8_e4m3fn[130, 129], f32[2, 2], pertoken_scale=f32[3, 2], output_dtype=float32,
    group_sizes=[1, 128, 128]
  - >-
    float8_e4m3fn[3, 96], float8_e5m2[96, 4], float8_e8m0fnu[2, 4, 2], pertoken_scale=float8_e8m0fnu[3, 2, 2], bias=f32[4],
    output_dtype=float32, group_sizes=[1, 1, 32]
  - >-
    uint8[3, 32], uint8[64, 2], uint8[1, 4, 2], pertoken_scale=uint8[3, 1, 2], output_dtype=float16, x1_dtype=float4_e2m1,
    x2_dtype=float4_e2m1, pertoken_scale_dtype=float8_e8m0, scale_dtype=float8_e8m0

outputs:
  y: {shape: "batch + [M, N]", dtype: y_dtype}

op_api:
  internal_formats: true
  steps: |
    require(x2.format in [ND, NCHW, NHWC, NCDHW] or is_nz(x2), "x2 must be in a base format or in NZ")
    factors = scale
    factor_type = scale_type
    if packs_scale:
        factors = packed_scale(scale, offset)
        factor_type = acl_dtype(int64)
    x1_offset = x1.new_empty([0], y_dtype)
    x2_offset = None if is_mixed else offset
    y_offset = offset if is_mixed else x1.new_empty([0], y_dtype)
    # For int4 by int4 with a scale of its own, it is the general kernel that takes NZ.
    if is_nz(x2) and (packs_scale or not x1.dtype == x2.dtype == int32):
        aclnnQuantMatmulWeightNz(wrap(x1, x1_type), wrap(x2, x2_type), wrap(pertoken_scale, token_type),
                                 wrap(factors, factor_type), y_scale, x1_offset, x2_offset, y_offset, bias, False, False,
                                 group_size, y)
    else:
        aclnnQuantMatmulV5(wrap(x1, x1_type), wrap(x2, x2_type), wrap(pertoken_scale, token_type),
                           wrap(factors, factor_type), y_scale, x1_offset, x2_offset, y_offset, bias, False, False,
                           group_size, y)
waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.

reference: |
  # A dtype comes as torch's number, or as CANN's plus 256.
  kind = {None: "int8", 1: "int8", 258: "int8", 3: "int32", 259: "int32", 15: "bfloat16", 283: "bfloat16"}.get(output_dtype)

  def unpacked(x):
      if x.dtype not in (torch.int32, torch.uint8):
          return x.double()
      nibbles = (x[..., None] >> torch.arange(0, 8 * x.itemsize, 4) & 15).flatten(-2)
      float4 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
      return ((nibbles ^ 8) - 8 if x.dtype == torch.int32 else torch.cat([float4, -float4])[nibbles]).double()

  def factors(scale):
      if scale.dtype in (torch.int64, torch.uint64):
          scale = scale.view(torch.int64).int().view(torch.float32)
      return (scale.view(torch.float8_e8m0fnu) if scale.dtype == torch.uint8 else scale).double()

  def spread(scale, axis, size, total):
      return scale.repeat_interleave(size, axis).narrow(axis, 0, total)

  left = unpacked(x1)
  rows, terms = left.shape[-2:]
  right = unpacked(x2) if x2.shape[-2] == terms else unpacked(x2.mT).mT
  is_mixed = x1.dtype == torch.int8 and x2.dtype == torch.int32
  is_packed = scale.dtype in (torch.int64, torch.uint64)
  columns = factors(scale)
  tokens = left.new_ones(1) if pertoken_scale is None else factors(pertoken_scale)

  shift = 0
  keeps_float = kind == "bfloat16" and not x1.is_floating_point() and x1_dtype is None
  if is_packed:
      shift = ((scale.view(torch.int64) >> 37 & 511) ^ 256) - 256
  elif pertoken_scale is None and not keeps_float:
      columns, is_packed = (scale.float().view(torch.int32) >> 13 << 13).view(torch.float32), True
      shift = 0 if offset is None else offset.round().clamp(-256, 255)

  # Scales that change along K go into the operands. The others are applied to the sum.
  if scale.itemsize == 1:
      left = left * spread(tokens.flatten(-2), -1, 32, terms)
      right = right * spread(columns.mT.flatten(-3, -2), -2, 32, terms)
      columns = tokens = left.new_ones(1)
  elif scale.ndim > 1 and scale.is_floating_point():
      left = left * spread(spread(tokens, -1, 128, terms), -2, 1 if tokens.shape[-2] == rows else 128, rows)
      right = right * spread(spread(columns, -2, 128, terms), -1, 128, right.shape[-1])
      columns = tokens = left.new_ones(1)
  elif scale.ndim > 1 or is_mixed:
      columns = torch.atleast_2d(columns)
      right, columns = right * spread(columns, 0, terms // len(columns), terms), 1

  y = (left - 8) @ right + offset if is_mixed else left @ right
  if bias is not None and (is_packed or not bias.is_floating_point()):
      y, bias = y + bias, None
  if kind != "int32":
      y = y * columns * tokens.reshape(-1, 1) + (0 if bias is None else bias)
  if kind == "int8":
      y = (y + shift).float().round().clamp(-128, 127)

prepare: |
  def any_bits(x):
      return torch.randint(-(2**31), 2**31, x.shape).to(x.dtype) if x.dtype in (torch.int32, torch.uint8) else x

  x1, x2 = any_bits(x1), any_bits(x2)
  if scale.dtype == torch.uint8:
      scale = torch.randint(124, 129, scale.shape)
  elif not scale.is_floating_point():
      small = (torch.rand(scale.shape, dtype=torch.float32) / 4).view(torch.int32).long() >> 13 << 13
      scale = small | torch.randint(-20, 20, scale.shape) % 512 << 37 | 1 << 46
  if pertoken_scale is not None and pertoken_scale.dtype == torch.uint8:
      pertoken_scale = torch.randint(124, 129, pertoken_scale.shape)
  if x1.dtype == torch.int8 and x2.dtype == torch.int32:
      eights = torch.full((1, len(x2)), 16, dtype=torch.int8)  # of which the kernel takes 8
      offset = reference.npu_quant_matmul(eights, x2, scale, offset=0 * offset, output_dtype=5)

oracle: |
  import struct

  def numbers(x):
      """With a row of 4-bit values in place of each row of words or bytes."""
      if x.dtype not in (torch.int32, torch.uint8):
          return x.detach().double()
      octets = x.flatten().clone().view(torch.uint8).view(*x.shape[:-1], -1).double()
      codes = torch.stack([octets % 16, octets // 16], -1).flatten(-2)
      if x.dtype == torch.int32:
          return codes - 16 * (codes > 7)
      exponent, half = codes % 8 // 2, codes % 2 / 2
      return (1 - 2 * (codes // 8)) * torch.where(exponent == 0, half, (1 + half) * 2 ** (exponent - 1))

  def scales(x):
      if x.dtype in (torch.int64, torch.uint64):
          floats = [struct.unpack("<fI", struct.pack("<Q", word))[0] for word in x.flatten().tolist()]
          return torch.tensor(floats, dtype=torch.float64).view(x.shape)
      return 2 ** (x.double() - 127) if x.dtype == torch.uint8 else x.detach()

  a = numbers(x1)
  b = numbers(x2) if x2.shape[-2] == a.shape[-1] else numbers(x2.mT).mT
  (rows, terms), width = a.shape[-2:], b.shape[-1]
  to_int8, to_int32 = output_dtype in (None, 1, 258), output_dtype in (3, 259)
  by_column, by_row = scales(scale), torch.ones(1).double() if pertoken_scale is None else scales(pertoken_scale)
  shift, packed = torch.zeros(1), not scale.is_floating_point() and scale.itemsize == 8
  if packed:
      shift = torch.tensor([(word // 2**37 + 256) % 512 - 256 for word in scale.flatten().tolist()])
  elif pertoken_scale is None and (output_dtype not in (15, 283) or x1.is_floating_point() or x1_dtype is not None):
      fraction, exponent = by_column.frexp()
      by_column, packed = torch.ldexp((fraction * 2048).trunc() / 2048, exponent), True
      shift = shift if offset is None else offset.detach().round().clamp(-256, 255)

  # Each run of terms that shares its scales is multiplied by itself. With the right offset, int8 by int4 is a plain product.
  if scale.ndim > x2.ndim:
      size, by_row, by_column = 32, by_row.flatten(-2), by_column.movedim(-1, -2).flatten(-3, -2)
  elif scale.ndim > 1 and not packed:
      size, by_column = 128, by_column[..., torch.arange(width) // 128]
      by_row = by_row[..., torch.arange(rows) // (1 if by_row.shape[-2] == rows else 128), :]
  else:
      by_column = torch.atleast_2d(by_column)
      size, by_row = terms // len(by_column), by_row.reshape(-1, 1).expand(-1, len(by_column))
  is_early = bias is not None and (packed or not bias.is_floating_point())
  y = 0 if bias is None or is_early else bias
  for run, (left, right) in enumerate(zip(a.split(size, -1), b.split(size, -2))):
      part = torch.einsum("...mk,...kn->...mn", left, right) + (bias if is_early else 0)
      y = y + (part if to_int32 else part * by_row[..., run, None] * by_column[..., run, None, :])
  if to_int8:
      y = torch.fake_quantize_per_tensor_affine((y + shift).float(), 1.0, 0, -128, 127)

differences:
  - what: [only ours raises]
    when: not labels_fit or not has_mx_ranks or y_dtype not in [float32, float16, bfloat16, int8, int32]
    reason: The vendor leaves these to the kernel, if the dtypes are of the right width.
