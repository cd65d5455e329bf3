# yaml-language-server: $schema=../generated/opspec.schema.json
op: native_dropout
aten: true
doc: Zeroes each element with probability p, and scales the others by 1 / (1 - p).

inputs:
  input: {dtype: [float32, float16, bfloat16]}
  p: {type: float, min: 0, max: 1, samples: [0, 0.25, 0.5, 1]}
  train: {type: "bool?", doc: None counts as true.}
where:
  - input.ndim <= 8
let:
  keeps_all: p == 0 or not value_or(train, True)
  is_random: not keeps_all and p != 1

outputs:
  output:
    like: input
    strides: input.dense_strides() if keeps_all else strides_for(input.shape, contiguous_format)
  mask:
    # CANN's page on aclnnDropoutV3Grad gives the order of the bits.
    doc: Which elements were kept. Where that is random it has a bit for each, from the lowest, and not ATen's bool.
    shape: "[mask_bytes(input.numel())] if is_random else input.shape"
    dtype: uint8 if is_random else bool

op_api:
  fallback: {to: acl_op, when_missing: [aclnnDropoutGenMaskV2, aclnnDropoutDoMask]}
  steps: |
    if keeps_all:
        mask = input.new_ones(input.shape, bool)
        output = input.clone()
    elif not is_random:
        output = input.new_zeros(input.shape, input.dtype)
        mask = input.new_zeros(input.shape, bool)
    elif soc not in Ascend950:
        mask = draw_mask_in_graph(input, p) if options.capturing else draw_mask_aside(input, p)
        aclnnDropoutDoMask(input, mask, p, output)
    elif input.numel() == 0:
        return empty
    elif options.capturing:
        seed_on_device, offset_on_device, offset_in_graph = philox_in_graph(None, draws_per_thread(input.numel()))
        aclnnDropoutV3Tensor(input, None, p, seed_on_device, offset_on_device, offset_in_graph, output, mask)
    else:
        # The 950 draws the mask and applies it in one kernel.
        seed, offset = philox(None, draws_per_thread(input.numel()))
        aclnnDropoutV3(input, None, p, seed, offset, output, mask)
acl_op: hand_written
waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a capture on a SoC that lacks the kernel.

backward:
  input: ops.native_dropout_backward(grad_output, mask, dropout_scale(p, train))

reference: |
  if p == 0 or train is False:
      output, mask = input, torch.ones_like(input, dtype=torch.bool)
  elif p == 1:
      output, mask = torch.zeros_like(input), torch.zeros_like(input, dtype=torch.bool)
  else:
      kept = torch.rand(input.shape) >= p
      output = torch.where(kept, input / (1 - p), 0)
      bits = F.pad(kept.flatten().int(), (0, -kept.numel() % 128))
      mask = (bits.view(-1, 8) << torch.arange(8)).sum(1)

oracle: |
  output, kept = torch.native_dropout(input, p, train)
  mask = kept
  if 0 < p < 1 and train is not False:
      bits = kept.flatten().tolist() + [False] * (-kept.numel() % 128)
      number = sum(1 << index for index, bit in enumerate(bits) if bit)
      mask = torch.tensor(list(number.to_bytes(len(bits) // 8, "little")), dtype=torch.uint8)

# Each side has random bits of its own. Filling in what its own mask has dropped must give the scaled input.
canonical: |
  if mask is not None and mask.dtype == torch.uint8:
      kept = ((mask[:, None] >> torch.arange(8)) & 1).flatten()[: input.numel()].view(input.shape)
      output = (output + (1 - kept) * input / (1 - p)).to(output.dtype)
      mask = None
examples:
  - input=f32[3, 50], p=0.25, train=True
  - input=f32[3, 50], p=0.25, train=None

differences:
  - what: [backward extra aclnnDropoutDoMask, backward extra aclnnDropoutV3Grad, backward extra aclnnInplaceZero,
           backward missing aclnnInplaceCopy]
    when: train is None
    reason: With train=None the forward drops elements, but PyTorch's gradient takes it that none were dropped.
