# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_fusion_attention_grad
doc: >-
  The gradients of npu_fusion_attention, whose inputs mean the same here. The forward's result and statistics are taken as
  given, so those of a longer sequence give the gradients of one part of it, as ring attention needs.

inputs:
  query: {dtype: [float32, float16, bfloat16]}
  key: {dtype: query.dtype}
  value: {dtype: query.dtype}
  dy: {shape: "attention_shape(layout, B, head_num, Sq, Dv)", dtype: query.dtype}
  head_num: {type: int, min: 1, max: 256, samples: [2, 4]}
  input_layout: {type: str, samples: [BSH, SBH, BSND, BNSD, TND]}
keyword_inputs:
  pse: {type: Tensor? = None, dtype: query.dtype}
  padding_mask: Tensor? = None
  atten_mask: {type: Tensor? = None, dtype: [bool, uint8]}
  softmax_max: {type: Tensor? = None, shape: "softmax_statistics_shape(query, layout, head_num)", dtype: float32}
  softmax_sum: {type: Tensor? = None, like: softmax_max}
  softmax_in: {type: Tensor? = None, shape: [0], dtype: query.dtype, doc: Reserved.}
  attention_in: {type: Tensor? = None, like: dy, doc: The forward's result.}
  scale_value: {type: float = 1.0, samples: [0.25]}
  keep_prob: {type: float = 1.0, samples: [1.0, 0.7]}
  pre_tockens: {type: int = 2147483647, samples: [1]}
  next_tockens: {type: int = 2147483647, samples: [0, 1]}
  inner_precise: {type: int = 0, min: 0, max: 2}
  seed: {type: int = 0, doc: "With offset and numels, as the forward returned them. They give its dropout mask again."}
  offset: int = 0
  numels: int = 0
  prefix: {type: "int[]? = None", min: 0}
  actual_seq_qlen: {type: "int[]? = None", min: 0}
  actual_seq_kvlen: {type: "int[]? = None", min: 0}
  sparse_mode: {type: int = 0, samples: [0, 1, 2, 3, 4, 5, 6, 7, 8]}
  gen_mask_parallel: bool = True
  sync: bool = False
  softmax_layout: {type: 'str = ""', samples: ["", TND]}
  sink: {type: Tensor? = None, shape: "[head_num]", dtype: float32}
let:
  layout: input_layout.upper()
  packed: layout == "TND"
  query_ends: value_or(actual_seq_qlen, [])
  key_ends: value_or(actual_seq_kvlen, [])
  B: batch_size(query, layout)
  Sq: token_count(query, layout)
  Skv: token_count(key, layout)
  D: head_size(query, layout, head_num)
  kv_heads: head_count(key, layout, D)
  Dv: head_size(value, layout, kv_heads)
  scores: scores_shape(query, key, layout, head_num, query_ends, key_ends)
  count: score_count(query, key, layout, head_num, query_ends, key_ends)
  # The 950's kernel takes the seed, and draws for itself.
  draws_mask: keep_prob < 1 and dropout_mask is None and soc not in Ascend950
  # A graph that is being captured would not know of the second stream.
  draws_aside: draws_mask and gen_mask_parallel and not options.capturing
checks:
  - require: layout in ["BSH", "SBH", "BSND", "BNSD", "TND"]
    message: input_layout must be BSH, SBH, BSND, BNSD or TND, but got {input_layout}
  - require: query.ndim == key.ndim == value.ndim == dy.ndim == len(layout)
    message: query, key, value and dy need the axes {layout}, but have {query.ndim}, {key.ndim}, {value.ndim} and {dy.ndim}
  - require: softmax_max is not None and softmax_sum is not None and attention_in is not None
    message: softmax_max, softmax_sum and attention_in must be given, from the forward
  - require: 1e-9 <= keep_prob <= 1
    message: keep_prob must be between 1e-9 and 1, but got {keep_prob}
  - require: has_sparse_mode(layout, sparse_mode)
    message: the layout {layout} has no sparse_mode {sparse_mode}
  - require: not packed or len(query_ends) == len(key_ends) > 0
    message: TND needs actual_seq_qlen and actual_seq_kvlen, with an item for each sequence
  - require: softmax_layout == "" or (softmax_layout == "TND" and packed)
    message: softmax_layout must be empty, or TND if input_layout is, but got {softmax_layout}
unsupported: [padding_mask]
where:
  - query.numel() > 0 and query.shape == attention_shape(layout, B, head_num, Sq, D)
  - key.numel() > 0 and key.shape == attention_shape(layout, B, kv_heads, Skv, D)
  - value.numel() > 0 and value.shape == attention_shape(layout, B, kv_heads, Skv, Dv)
  - head_num % kv_heads == 0 and Dv <= D <= 768
  - packed or len(query_ends) == len(key_ends) == 0
  - not packed or (are_sequence_ends(query_ends, Sq) and are_sequence_ends(key_ends, Skv) and count > 0)
  - pse is None or (sparse_mode < CAUSAL_THEN_BAND and is_training_bias(pse, packed, scores, count, key_ends))
  - >-
    pse is None or not is_compressed_bias(pse, packed, scores)
    or (atten_mask is not None and query_ends == key_ends and is_causal(sparse_mode, pre_tockens, next_tockens, scores))
  - atten_mask is None or is_training_mask(atten_mask, sparse_mode, packed, scores)
  - atten_mask is None or band_meets_scores(sparse_mode, pre_tockens, next_tockens, scores)
  - >-
    sparse_mode not in [PREFIX, COMPRESSED_PREFIX]
    or (prefix is not None and len(prefix) == scores[0] and max(prefix) <= scores[3])
  - keep_prob == 1 or mask_bits(dropout_mask, numels) >= count

outputs:
  dq: {like: query}
  dk: {like: key}
  dv: {like: value}
  dpse:
    shape: pse.shape
    dtype: query.dtype
    present_if: pse is not None
    written_if: false
    doc: It is reserved. No kernel writes it.
  dsink: {shape: "[head_num]", dtype: float32, present_if: sink is not None, absent: empty}

op_api:
  steps: |
    drop_mask = dropout_mask
    if draws_aside:
        drop_mask = draw_drop_mask_aside(query, keep_prob, seed, offset, numels, sync)
    elif draws_mask:
        drop_mask = draw_drop_mask(query, keep_prob, seed, offset, numels)
    prefixes = value_or(prefix, [])
    statistics_layout = "same_as_input" if softmax_layout == "TND" else ""
    has_ends = len(query_ends) > 0 and len(key_ends) > 0
    # The kernels get an empty tensor, not a null, for a gradient that is not wanted.
    pse_slot = dpse if pse is not None else query.new_empty([0], query.dtype)
    # Each call takes the oldest kernel that can serve it, and so runs on the most releases of CANN.
    if soc in Ascend950:
        aclnnFlashAttentionScoreGradV4(query, key, value, dy, pse, drop_mask, padding_mask, atten_mask, softmax_max,
                                       softmax_sum, softmax_in, attention_in, sink, None, None, None, None, None, None,
                                       None, prefixes, query_ends, key_ends, [], [], scale_value, keep_prob,
                                       pre_tockens, next_tockens, head_num, layout, statistics_layout, inner_precise,
                                       sparse_mode, PSE_BEFORE_SCALE, seed, offset, 0, dq, dk, dv, None, None, pse_slot,
                                       dsink)
    elif sink is not None and has_ends:
        dq_rope = query.new_empty([0], query.dtype)
        dk_rope = key.new_empty([0], key.dtype)
        aclnnFlashAttentionUnpaddingScoreGradV5(query, None, key, None, value, dy, pse, drop_mask, padding_mask,
                                                atten_mask, softmax_max, softmax_sum, softmax_in, attention_in, sink,
                                                prefixes, query_ends, key_ends, [], [], scale_value, keep_prob,
                                                pre_tockens, next_tockens, head_num, layout, inner_precise, sparse_mode,
                                                PSE_BEFORE_SCALE, statistics_layout, dq, dq_rope, dk, dk_rope, dv,
                                                pse_slot, dsink)
    elif sink is not None:
        aclnnFlashAttentionScoreGradV3(query, key, value, dy, pse, drop_mask, padding_mask, atten_mask, softmax_max,
                                       softmax_sum, softmax_in, attention_in, sink, prefixes, [], [], scale_value,
                                       keep_prob, pre_tockens, next_tockens, head_num, layout, inner_precise,
                                       sparse_mode, PSE_BEFORE_SCALE, dq, dk, dv, pse_slot, dsink)
    elif softmax_layout == "TND":
        aclnnFlashAttentionUnpaddingScoreGradV4(query, key, value, dy, pse, drop_mask, padding_mask, atten_mask,
                                                softmax_max, softmax_sum, softmax_in, attention_in, prefixes,
                                                query_ends, key_ends, scale_value, keep_prob, pre_tockens, next_tockens,
                                                head_num, layout, inner_precise, sparse_mode, dq, dk, dv, pse_slot,
                                                statistics_layout)
    elif has_ends:
        aclnnFlashAttentionUnpaddingScoreGrad(query, key, value, dy, pse, drop_mask, padding_mask, atten_mask,
                                              softmax_max, softmax_sum, softmax_in, attention_in, prefixes, query_ends,
                                              key_ends, scale_value, keep_prob, pre_tockens, next_tockens, head_num,
                                              layout, inner_precise, sparse_mode, dq, dk, dv, pse_slot)
    else:
        aclnnFlashAttentionScoreGrad(query, key, value, dy, pse, drop_mask, padding_mask, atten_mask, softmax_max,
                                     softmax_sum, softmax_in, attention_in, prefixes, scale_value, keep_prob,
                                     pre_tockens, next_tockens, head_num, layout, inner_precise, sparse_mode, dq, dk,
                                     dv, pse_slot)
    if draws_aside:
        release_drop_mask(query)
    count_flops(2 * count * (D + Dv))
    if packed:
        zero_after(dq, query_ends)
        zero_after(dk, key_ends)
        zero_after(dv, key_ends)

overloads:
  default:
    let: {dropout_mask: None}
    examples:
      - >-
        f16[2, 3, 32], f16[2, 5, 16], f16[2, 5, 16], f16[2, 3, 32], 4, "BSH", softmax_max=f32[2, 4, 3, 8],
        softmax_sum=f32[2, 4, 3, 8], attention_in=f16[2, 3, 32], scale_value=0.25
      - >-
        f32[2, 4, 3, 8], f32[2, 2, 5, 8], f32[2, 2, 5, 4], f32[2, 4, 3, 4], 4, "BNSD", pse=f32[2, 4, 3, 5],
        atten_mask=bool[2, 1, 3, 5], softmax_max=f32[2, 4, 3, 8], softmax_sum=f32[2, 4, 3, 8], softmax_in=f32[0],
        attention_in=f32[2, 4, 3, 4], sparse_mode=1, sink=f32[4]
      - >-
        f32[3, 2, 16], f32[5, 2, 16], f32[5, 2, 16], f32[3, 2, 16], 2, "SBH", softmax_max=f32[2, 2, 3, 8],
        softmax_sum=f32[2, 2, 3, 8], attention_in=f32[3, 2, 16], keep_prob=0.7, seed=3, offset=8, numels=60
      - >-
        f32[5, 2, 8], f32[7, 1, 8], f32[7, 1, 8], f32[5, 2, 8], 2, "tnd", atten_mask=bool[2048, 2048],
        softmax_max=f32[5, 2, 8], softmax_sum=f32[5, 2, 8], attention_in=f32[5, 2, 8], actual_seq_qlen=[2, 5],
        actual_seq_kvlen=[3, 7], sparse_mode=7
      - >-
        f32[6, 2, 8], f32[8, 2, 8], f32[8, 2, 8], f32[6, 2, 8], 2, "TND", softmax_max=f32[6, 2, 8],
        softmax_sum=f32[6, 2, 8], attention_in=f32[6, 2, 8], actual_seq_qlen=[2, 5, 0], actual_seq_kvlen=[3, 7, 0],
        softmax_layout="TND"
      - >-
        f32[5, 2, 8], f32[7, 2, 8], f32[7, 2, 8], f32[5, 2, 8], 2, "TND", pse=f32[14], atten_mask=bool[3, 4],
        softmax_max=f32[5, 2, 8], softmax_sum=f32[5, 2, 8], attention_in=f32[5, 2, 8], actual_seq_qlen=[2, 5],
        actual_seq_kvlen=[3, 7], sink=f32[2]
    reference: |
      dq, dk, dv, dpse, dsink = reference.npu_fusion_attention_grad_masked(
          query, key, value, dy, head_num, input_layout, None, pse=pse, atten_mask=atten_mask, softmax_max=softmax_max,
          softmax_sum=softmax_sum, attention_in=attention_in, scale_value=scale_value, keep_prob=keep_prob,
          pre_tockens=pre_tockens, next_tockens=next_tockens, seed=seed, offset=offset, numels=numels, prefix=prefix,
          actual_seq_qlen=actual_seq_qlen, actual_seq_kvlen=actual_seq_kvlen, sparse_mode=sparse_mode,
          softmax_layout=softmax_layout, sink=sink,
      )
    # From one seed, the CPU and the device draw different dropout masks.
    canonical: |
      if keep_prob < 1:
          dq = dk = dv = None

  # The forward's gradient calls this one, so that it is right for a dropout mask that no seed gives.
  masked:
    # It has no default, since C++ that leaves arguments out could then not tell the two overloads apart.
    inputs:
      dropout_mask: {type: "Tensor?", dtype: uint8, min: 0, max: 255}
    examples:
      - >-
        f32[2, 3, 2, 8], f32[2, 5, 2, 8], f32[2, 5, 2, 8], f32[2, 3, 2, 8], 2, "BSND", uint8[16],
        softmax_max=f32[2, 2, 3, 8], softmax_sum=f32[2, 2, 3, 8], attention_in=f32[2, 3, 2, 8], keep_prob=0.7
      - >-
        f32[6, 2, 8], f32[8, 2, 8], f32[8, 2, 8], f32[6, 2, 8], 2, "TND", None, softmax_max=f32[6, 2, 8],
        softmax_sum=f32[6, 2, 8], attention_in=f32[6, 2, 8], actual_seq_qlen=[2, 5, 0], actual_seq_kvlen=[3, 7, 0],
        softmax_layout="TND", sink=f32[2]
      - >-
        f32[2, 3, 16], f32[2, 5, 16], f32[2, 5, 16], f32[2, 3, 16], 2, "BSH", None, pse=f32[1, 2, 3, 5],
        softmax_max=f32[2, 2, 3, 8], softmax_sum=f32[2, 2, 3, 8], attention_in=f32[2, 3, 16], keep_prob=0.7, numels=60
    reference: |
      layout = input_layout.upper()
      axes = layout.replace("H", "ND").replace("T", "BS")
      groups = head_num * key.shape[-1] // query.shape[-1] if "H" in layout else key.shape[layout.index("N")]

      def heads_first(x, heads):
          """As [B, N, S, D], where packed sequences are a batch of one."""
          x = x.unflatten(-1, (heads, -1)) if "H" in layout else x[None] if layout == "TND" else x
          return torch.einsum(f"{axes}->BNSD", x)

      def laid_out_as(like, x):
          return torch.einsum(f"BNSD->{axes}", x).reshape(*like.shape[:-1], -1)

      def statistic(x):
          """As [B, N, S, 1]."""
          if layout != "TND" or softmax_layout == "TND":
              return (x if layout != "TND" else heads_first(x, head_num))[..., :1]
          parts = x[..., 0].tensor_split(sorted(actual_seq_qlen))
          return torch.cat([part.reshape(head_num, len(part)) for part in parts], 1)[None, ..., None]

      if dropout_mask is None and keep_prob < 1:
          generator = torch.Generator().manual_seed(seed ^ offset)
          kept = F.pad(torch.rand(numels, generator=generator, dtype=torch.float32) < keep_prob, (0, -numels % 8))
          dropout_mask = (kept.view(-1, 8).long() << torch.arange(8)).sum(1)

      q, grad = heads_first(query, head_num), heads_first(dy, head_num)
      k, v = (heads_first(x, groups).repeat_interleave(head_num // groups, 1) for x in (key, value))
      peak, total = statistic(softmax_max), statistic(softmax_sum)
      total = total.where(total > 0, 1)
      identity = laid_out_as(key, torch.eye(k.shape[2], dtype=k.dtype).expand(len(k), groups, -1, -1))

      def weights(keep_prob, dropout_mask):
          """The forward gives them when its values are the identity. They are then scaled to the given statistics."""
          out, own_peak, own_total, *_ = reference.npu_fusion_attention(
              query, key, identity, head_num, layout, pse, None, atten_mask, scale_value, keep_prob, pre_tockens,
              next_tockens, 0, prefix, actual_seq_qlen, actual_seq_kvlen, sparse_mode, softmax_layout=softmax_layout,
              dropout_mask=dropout_mask,
          )
          own_peak, own_total = statistic(own_peak), statistic(own_total)
          return heads_first(out, head_num) * ((own_peak - peak).exp() * own_total / total).where(own_total > 0, 0)

      whole = weights(1.0, None)
      dropped = weights(keep_prob, dropout_mask) if keep_prob < 1 else whole
      along = (grad * heads_first(attention_in, head_num)).sum(-1, keepdim=True)
      dscores = (dropped * (grad @ v.mT) - whole * along) * scale_value
      dq = laid_out_as(query, dscores @ k)
      dk = laid_out_as(key, (dscores.mT @ q).unflatten(1, (groups, -1)).sum(2))
      dv = laid_out_as(value, (dropped.mT @ grad).unflatten(1, (groups, -1)).sum(2))
      dpse = None if pse is None else torch.zeros_like(pse)
      dsink = None if sink is None else -((sink[:, None, None] - peak).exp() / total * along).sum((0, 2, 3))
    canonical: |
      if keep_prob < 1 and dropout_mask is None:
          dq = dk = dv = None

# Masks are kept causal here. The forward's tests take its gradients through every sparse mode, and through dropout.
prepare: |
  if atten_mask is not None:
      atten_mask = torch.ones_like(atten_mask).triu_(1)
  attention_in, softmax_max, softmax_sum, *_ = reference.npu_fusion_attention(
      query, key, value, head_num, input_layout, pse, None, atten_mask, scale_value, 1.0, pre_tockens, next_tockens, 0,
      prefix, actual_seq_qlen, actual_seq_kvlen, sparse_mode, softmax_layout=softmax_layout, sink=sink,
  )
oracle: |
  dq = dk = dv = dsink = None
  if keep_prob == 1:
      out, *_ = reference.npu_fusion_attention(
          query, key, value, head_num, input_layout, pse, None, atten_mask, scale_value, 1.0, pre_tockens, next_tockens,
          0, prefix, actual_seq_qlen, actual_seq_kvlen, sparse_mode, sink=sink,
      )
      dq, dk, dv = torch.autograd.grad(out, [query, key, value], dy, retain_graph=True)
      dsink = None if sink is None else torch.autograd.grad(out, sink, dy)[0]
      # Autograd knows nothing of the rounding of a 16-bit attention_in, which shows where terms cancel.
      if not torch.allclose(out, attention_in, rtol=1e-5):
          dq = dk = dsink = None

waive:
  maybe-unwritten: The schema is torch_npu's, and the forward takes no gradient from dpse.
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.

differences:
  - what: [extra aclnnInplaceZero, extra ZerosLike]
    when: packed and (max(query_ends) < Sq or max(key_ends) < Skv)
    reason: The vendor does not clear the gradients of the tokens after the last sequence, which CANN does not promise to write.
  - what: [only ours raises]
    when: >-
      softmax_max is None or softmax_sum is None or attention_in is None
      or (packed and not len(query_ends) == len(key_ends) > 0) or softmax_layout not in ["", "TND"]
      or (softmax_layout != "" and not packed)
    reason: The vendor's backward leaves these mistakes to the kernel.
  - what: [only ours raises]
    when: keep_prob < 1 and not has_kernel(aclnnDropoutGenMaskV2)
    reason: The vendor then draws with an aclop kernel, which takes only 32 bits of the seed.
  - what: [only ours raises]
    when: 0 < keep_prob < 1e-9
    reason: The vendor drops every score, and then divides by keep_prob.
  - what: [only ours raises]
    when: not query.ndim == key.ndim == value.ndim == dy.ndim == len(layout)
    reason: The vendor takes 3 or 4 axes for any layout, and leaves the rest to the kernel.
  - what: [only vendor raises]
    when: packed and input_layout != "TND" and sparse_mode in [CAUSAL_THEN_BAND, BAND_THEN_CAUSAL]
    reason: The vendor takes a layout in either letter case, but for these modes looks only for TND in capitals.
