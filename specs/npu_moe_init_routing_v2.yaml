# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_moe_init_routing_v2
doc: Copies each token once for each of its experts, sorts the copies by expert, and may quantise them.

inputs:
  x: {shape: [tokens, H], dtype: [float16, bfloat16, float32, int8, float8_e4m3fn, float8_e5m2]}
  expert_idx:
    shape: [tokens, K]
    dtype: int32
    min: 0 if on_310p else -1
    max: expert_num - 1
    doc: A choice of -1, or of an expert that is not active, gets no copy.
keyword_inputs:
  scale: {type: Tensor? = None, dtype: [float32, uint8, float8_e8m0fnu], doc: See quant_mode.}
  offset: {type: Tensor? = None, shape: [1], dtype: float32}
  active_num: {type: int = -1, min: -1, samples: [0, 7], doc: "If positive, the most copies that are made."}
  expert_capacity: {type: int = -1, samples: [2]}
  expert_num: {type: int = -1, samples: [4, 6], doc: "It must be given, although it has a default."}
  drop_pad_mode:
    type: int = 0
    min: 0
    max: 1
    doc: With 1, each expert gets expert_capacity rows. Later copies are dropped, and spare rows are zeros.
  expert_tokens_num_type:
    type: int = 0
    min: 0
    max: 2
    doc: >-
      What counts holds. 0: running totals, which the 310P always gives. 1: each expert's count.
      2: a pair of each chosen expert and its count, and then a pair of zeros.
  expert_tokens_num_flag: {type: bool = False, doc: Whether counts is written.}
  quant_mode:
    type: int = -1
    samples: [0, 1, 2, 3]
    doc: >-
      -1: none, and a scale for each token is copied along. 0: int8, as x * scale + offset in float16.
      1: int8 with a new scale for each row, after scale has smoothed it by a row for each active expert or by one for all.
      2 and 3: float8_e5m2 and float8_e4m3fn, with a power of two for each 32 values.
  active_expert_range: {type: "int[2] = []", samples: [[1, 3], [0, 4]], doc: "The first active expert, and the end. All by default."}
  row_idx_type: {type: int = 0, min: 0, max: 1, doc: "0: the row of each choice, or -1. 1: the choice of each row."}
  x_dtype: int? = None
let:
  on_310p: soc in Ascend310P
  first: active_expert_range[0] if len(active_expert_range) > 0 else 0
  end: active_expert_range[1] if len(active_expert_range) > 0 else expert_num
  all_active: first == 0 and end == expert_num
  pads: drop_pad_mode == 1
  is_plain: quant_mode == -1 and scale is None and not pads and row_idx_type == 0 and all_active
  choices: x.shape[0] * expert_idx.shape[1]
  rows: expert_num * expert_capacity if pads else min(active_num, choices) if active_num > 0 else choices
  is_float8: x.dtype in [float8_e4m3fn, float8_e5m2]
  copies_mx_scales: quant_mode == -1 and is_float8 and scale is not None
  makes_mx_scales: quant_mode in [2, 3]
  scale_pairs: ceil_div(x.shape[1], 2 * MX_BLOCK)
checks:
  - require: x.ndim == 2 and expert_idx.ndim == 2
    message: x and expert_idx must be matrices, but their shapes are {x.shape} and {expert_idx.shape}
  - require: len(active_expert_range) in [0, 2]
    message: active_expert_range must be empty or a pair, but got {active_expert_range}
  - require: not on_310p or is_plain
    message: the 310P's kernel has no scale, quantisation, padding, range of experts or row_idx_type 1
unsupported:
  - when: quant_mode > 3 or x_dtype is not None
    message: hifloat8, 4-bit values and the 950's further ways to scale float8 are not supported, as the reference does not cover them
where:
  - K > 0 and H > 0 and quant_mode >= -1
  - 0 <= first < end <= expert_num <= (5120 if expert_tokens_num_type == 2 else 10240)
  - not pads or (0 < expert_capacity <= tokens and all_active and row_idx_type == 0 and expert_tokens_num_type == 1)
  - not (is_float8 or makes_mx_scales) or (not pads and expert_tokens_num_flag and active_num in [-1, 0, choices])
  - quant_mode == -1 or x.dtype in [float16, bfloat16] or (x.dtype == float32 and not makes_mx_scales)
  - (offset is not None) == (quant_mode == 0)
  - is_routing_scale(scale, x, quant_mode, end - first)
examples:
  - f16[5, 8], int32[5, 2], expert_num=4, expert_tokens_num_flag=True
  - >-
    int8[5, 8], int32[5, 3], scale=f32[5], active_num=7, expert_num=6, expert_tokens_num_type=2,
    expert_tokens_num_flag=True, active_expert_range=[1, 5], row_idx_type=1
  - >-
    bf16[5, 8], int32[5, 3], scale=f32[2, 8], expert_num=4, expert_tokens_num_type=1, expert_tokens_num_flag=True,
    quant_mode=1, active_expert_range=[1, 3]
  - >-
    f32[5, 8], int32[5, 2], scale=f32[1], offset=f32[1], expert_capacity=2, expert_num=4, drop_pad_mode=1,
    expert_tokens_num_type=1, expert_tokens_num_flag=True, quant_mode=0, active_expert_range=[0, 4]
  - bf16[3, 72], int32[3, 2], expert_num=4, expert_tokens_num_flag=True, quant_mode=3, active_expert_range=[0, 4]
  - >-
    float8_e4m3fn[3, 72], int32[3, 2], scale=uint8[3, 2, 2], expert_num=4, expert_tokens_num_flag=True,
    active_expert_range=[0, 4]

outputs:
  expanded_x:
    shape: "[expert_num, expert_capacity, x.shape[1]] if pads else [rows, x.shape[1]]"
    dtype: routed_dtype(x.dtype, quant_mode)
    doc: Without padding, the rows after the last copy are not written. Nor are their scales, or their choices.
  expanded_row_idx: {shape: [choices], dtype: expert_idx.dtype}
  counts:
    shape: "[expert_num, 2] if expert_tokens_num_type == 2 and not on_310p else [end - first]"
    dtype: int32 if on_310p else int64
    written_if: expert_tokens_num_flag or on_310p
  expanded_scale:
    shape: >-
      [expert_num] if on_310p else [rows, 2 * scale_pairs] if makes_mx_scales
      else [rows, scale_pairs, 2] if copies_mx_scales else [rows]
    dtype: int32 if on_310p else float8_e8m0fnu if makes_mx_scales else uint8 if copies_mx_scales else float32
    written_if: quant_mode > 0 or (quant_mode == -1 and scale is not None)

# Before CANN 8.5, torch_npu also gives the V2 kernel the calls with 128 experts and H = 2048, for speed. These steps do not.
op_api:
  steps: |
    if x.shape[0] == 0:
        counts.zero_()
        return empty
    if on_310p:
        aclnnMoeInitRoutingV2(x, expert_idx, active_num, expert_capacity=0, expert_num=expert_num, drop_pad_mode=0,
                              count_kind=1, wants_all_counts=False, expanded_x=expanded_x,
                              expanded_row_idx=expanded_row_idx, counts=counts, all_counts=expanded_scale)
    elif quant_mode == -1 and is_float8:
        aclnnMoeInitRoutingV3(x, expert_idx, wrap(scale, float8_e8m0fnu), offset, active_num, expert_capacity, expert_num,
                              drop_pad_mode, expert_tokens_num_type, expert_tokens_num_flag, quant_mode,
                              active_expert_range, row_idx_type, expanded_x, expanded_row_idx, counts,
                              wrap(expanded_scale, float8_e8m0fnu))
    else:
        aclnnMoeInitRoutingV3(x, expert_idx, scale, offset, active_num, expert_capacity, expert_num, drop_pad_mode,
                              expert_tokens_num_type, expert_tokens_num_flag, quant_mode, active_expert_range,
                              row_idx_type, expanded_x, expanded_row_idx, counts, expanded_scale)
waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.
  maybe-unwritten: torch_npu returns four tensors in every mode.

reference: |
  first, end = active_expert_range or (0, expert_num)
  experts, choices = (expert_idx.flatten().long() - first).sort(stable=True)
  is_active = (experts >= 0) & (experts < end - first)
  experts, choices = experts[is_active], choices[is_active]
  sizes = experts.bincount(minlength=end - first)

  rows = torch.arange(len(choices))
  total = min(active_num, expert_idx.numel()) if active_num > 0 else expert_idx.numel()
  if drop_pad_mode:
      places = rows - (sizes.cumsum(0) - sizes)[experts]
      fits = places < expert_capacity
      experts, choices, rows = experts[fits], choices[fits], (experts * expert_capacity + places)[fits]
      total = expert_num * expert_capacity
  positions, entries = (rows, choices) if row_idx_type else (choices, rows)
  expanded_row_idx = torch.full((expert_idx.numel(),), -1).index_put((positions,), entries)

  if expert_tokens_num_type == 0 or env.family == "Ascend310P":
      counts = sizes.cumsum(0)
  elif expert_tokens_num_type == 1:
      counts = sizes
  else:
      chosen = sizes.nonzero()[:, 0]
      counts = F.pad(torch.stack([chosen + first, sizes[chosen]], 1), (0, 0, 0, expert_num - len(chosen)))

  tokens, experts, rows = choices[:total] // expert_idx.shape[1], experts[:total], rows[:total]
  values, scales = (x.float() if x.itemsize == 1 else x)[tokens], None
  if quant_mode == -1 and scale is not None:
      scales = (scale.view(torch.uint8) if scale.itemsize == 1 else scale)[tokens]
  elif quant_mode == 0:
      values = (values.half() * scale.half() + offset.half()).round().clamp(-128, 127)
  elif quant_mode == 1:
      values = values if scale is None else values * scale.expand(end - first, -1)[experts]
      scales = values.abs().amax(1) / 127
      values = (values / scales[:, None]).nan_to_num().round()
  elif quant_mode in (2, 3):
      largest = 57344 if quant_mode == 2 else 448
      peaks = F.pad(values.abs(), (0, -x.shape[1] % 64)).unflatten(1, (-1, 32)).amax(2)
      exponents = (peaks.frexp().exponent - math.frexp(largest)[1]).where(peaks > 0, -127).clamp(min=-127)
      scales = 2.0 ** exponents.double()
      values = (values / scales.repeat_interleave(32, 1)[:, : x.shape[1]]).clamp(-largest, largest)

  expanded_x = values.new_zeros(total, x.shape[1]).index_copy(0, rows, values)
  if drop_pad_mode:
      expanded_x = expanded_x.unflatten(0, (expert_num, expert_capacity))
  expanded_scale = None if scales is None else scales.new_zeros(total, *scales.shape[1:]).index_copy(0, rows, scales)

# A static scale near 1 would round most values to a few integers.
prepare: |
  if quant_mode == 0:
      scale = scale * 40

canonical: |
  first, end = active_expert_range or (0, expert_num)
  chosen = expert_idx[(expert_idx >= first) & (expert_idx < end)]
  if row_idx_type:
      expanded_row_idx = expanded_row_idx[: len(chosen)]
  if counts is not None and counts.ndim == 2:
      counts = counts[: len(chosen.unique()) + 1]
  if not drop_pad_mode:
      expanded_x, expanded_scale = (None if each is None else each[: len(chosen)] for each in (expanded_x, expanded_scale))

oracle: |
  first, end = active_expert_range or (0, expert_num)
  picks = expert_idx.flatten().tolist()
  queues = {expert: [choice for choice, pick in enumerate(picks) if pick == expert] for expert in range(first, end)}
  order = []
  for queue in queues.values():
      order += (queue + [None] * expert_capacity)[:expert_capacity] if drop_pad_mode else queue
  where = [order.index(choice) if choice in order else -1 for choice in range(len(picks))]
  expanded_row_idx = torch.tensor(order if row_idx_type else where, dtype=torch.int32)

  kind = 0 if env.family == "Ascend310P" else expert_tokens_num_type
  totals = [sum(first <= pick <= expert for pick in picks) for expert in queues]
  pairs = [[expert, len(queue)] for expert, queue in queues.items() if queue] + [[0, 0]]
  counts = torch.tensor([totals, [len(queue) for queue in queues.values()], pairs[:expert_num]][kind])

  def copy_of(choice):
      """Its row and its scale. Each step rounds as the kernel's does, so that ties fall the same way."""
      token = choice // expert_idx.shape[1]
      row = x[token].detach()
      if quant_mode == -1:
          is_power = scale is not None and scale.ndim == 3 and scale.is_floating_point()
          return row, torch.zeros(()) if scale is None else scale[token].log2() + 127 if is_power else scale[token]
      if quant_mode == 0:
          row = (row.half().double() * scale.half()).half().double() + offset.half()
          return torch.fake_quantize_per_tensor_affine(row.half().float(), 1.0, 0, -128, 127), torch.zeros(())
      if quant_mode == 1:
          row = (row if scale is None else row * scale[(picks[choice] - first) % len(scale)]).float()
          step = torch.linalg.vector_norm(row, math.inf) / 127
          return (row / step).round(), step
      top = torch.finfo(torch.float8_e5m2 if quant_mode == 2 else torch.float8_e4m3fn).max
      blocks = row.split(32)
      steps = [2.0 ** (math.floor(math.log2(block.abs().max())) - math.floor(math.log2(top))) for block in blocks]
      row = torch.cat([block / step for block, step in zip(blocks, steps)]).clamp(-top, top)
      return row, torch.tensor(steps + [2.0**-127] * (len(steps) % 2), dtype=torch.float64)

  if active_num > 0 and not drop_pad_mode:
      order = order[:active_num]
  copies = [(x.new_zeros(x.shape[1]), torch.zeros(())) if choice is None else copy_of(choice) for choice in order]
  expanded_x = expanded_scale = None
  if copies:
      expanded_x, expanded_scale = (torch.stack([part.double() for part in parts]) for parts in zip(*copies))
      expanded_x = expanded_x.view(expert_num, expert_capacity, -1) if drop_pad_mode else expanded_x

differences:
  - what: [aclnnMoeInitRoutingV2 counts shape, aclnnMoeInitRoutingV3 counts shape, output counts shape]
    when: len(active_expert_range) == 0
    reason: With no range, the vendor sizes counts by the expert_num of the process's first such call.
  - what: [only ours raises]
    when: on_310p and not is_plain
    reason: The vendor drops the arguments that the 310P's kernel lacks, and routes as if they had not been given.
