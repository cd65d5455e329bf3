# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_dynamic_quant
doc: Quantises symmetrically, with the scale that brings the largest magnitude to the dtype's largest value.
exposed: true

inputs:
  input: {shape: [...batch, rows, H], dtype: [float16, bfloat16]}
keyword_inputs:
  smooth_scales: {type: "Tensor? = None", shape: "[rows if per_channel else H]", dtype: input.dtype}
  group_index: Tensor? = None
  dst_type: {type: "int? = None", samples: [1, 16, 23, 24], doc: "torch.int8 (the default), quint4x2 or a float8."}
  quant_mode: {type: str = pertoken, values: [pertoken, perchannel, pertensor]}
  dst_type_max: float = 0.0
let:
  per_channel: quant_mode == "perchannel"
  scale_shape: "[1] if quant_mode == 'pertensor' else input.shape[:-2] + [input.shape[-1 if per_channel else -2]]"
  has_modes: has_kernel(aclnnDynamicQuantV2) and has_kernel(aclnnDynamicQuantV3)
  y_type: quant_type(dst_type)
where:
  - input.ndim <= 8 and H > 0
  - quant_mode == "pertoken" or (rows if per_channel else input.numel()) > 0
checks:
  - require: input.ndim >= 2
    message: expected at least 2 dimensions, but got {input.ndim}
unsupported:
  - group_index
  - dst_type_max
  - {when: not is_plain_quant_code(dst_type), message: "dst_type must be torch's int8, quint4x2 or a float8"}
sizes: {H: [32, 64]}

outputs:
  y: {shape: "quant_shape(input.shape, dst_type)", dtype: storage_dtype(y_type)}
  scale: {shape: scale_shape, dtype: float32, doc: What y is multiplied by to restore the input.}

op_api:
  steps: |
    if quant_mode != "pertoken":
        require(has_modes, f"quant_mode {quant_mode} needs a CANN that has aclnnDynamicQuantV3")
        if has_kernel(aclnnDynamicQuantV4):
            aclnnDynamicQuantV4(input, smooth_scales, group_index, acl_code(y_type), True, quant_mode, dst_type_max,
                                wrap(y, y_type), scale, None)
        else:
            aclnnDynamicQuantV3(input, smooth_scales, group_index, acl_code(y_type), True, quant_mode,
                                wrap(y, y_type), scale, None)
    elif has_kernel(aclnnDynamicQuantV2):
        aclnnDynamicQuantV2(input, smooth_scales, group_index, acl_code(y_type), wrap(y, y_type), scale, None)
    else:
        aclnnDynamicQuant(input, smooth_scales, wrap(y, y_type), scale)
waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.

reference: |
  dims = {"pertoken": [-1], "perchannel": [-2], "pertensor": list(range(input.ndim))}[quant_mode]
  if smooth_scales is not None:
      input = input * (smooth_scales[:, None] if quant_mode == "perchannel" else smooth_scales)
  scale = input.abs().amax(dims, keepdim=True) / {16: 7, 23: 57344, 24: 448}.get(dst_type, 127)
  y = (input / scale).nan_to_num()
  y = y if dst_type in (23, 24) else y.round()
  if dst_type == 16:
      nibbles = y.to(torch.int8) & 15
      y = (nibbles[..., ::2] | nibbles[..., 1::2] << 4).contiguous().view(torch.int32)
oracle: |
  x = input.mT if quant_mode == "perchannel" else input
  x = x if smooth_scales is None else x @ smooth_scales.diag()
  peak = torch.linalg.vector_norm(x, math.inf, None if quant_mode == "pertensor" else -1, keepdim=True)
  float8 = {23: torch.float8_e5m2, 24: torch.float8_e4m3fn}.get(dst_type)
  scale = peak / (torch.finfo(float8).max if float8 else 7 if dst_type == 16 else 127)
  y = x.float() / scale.float()  # in float64 a tie could round the other way, which packing magnifies
  y = y.mT if quant_mode == "perchannel" else y
  if dst_type == 16:
      y = (y.round().long().unflatten(-1, (-1, 8)) % 16 * 16 ** torch.arange(8)).sum(-1).int()
tolerance:
  y: {rtol: 0, atol: 1}

differences:
  - what: [only ours raises]
    when: quant_mode not in ["pertoken", "perchannel", "pertensor"]
    reason: The vendor leaves an unknown mode to the kernel, or ignores it.
  - what: [only ours raises]
    when: quant_mode != "pertoken" and not has_modes
    reason: Without the newer kernels the vendor quantises per token whatever the mode.
  - what: [only vendor raises]
    when: soc in Ascend950 and not has_kernel(aclnnDynamicQuantV2)
    reason: The vendor reaches the first kernel through DO_COMPATIBILITY, which raises on the 950 as if it were aclop.
