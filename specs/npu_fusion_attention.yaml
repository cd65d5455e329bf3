# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_fusion_attention
exposed: true
doc: Attention for training, dropout(softmax(mask(scale * (query @ key.T + pse)))) @ value, for padded or packed sequences.

inputs:
  query: {dtype: [float32, float16, bfloat16]}
  key: {dtype: query.dtype, doc: "It may have fewer heads than query, which then share them in groups."}
  value: {dtype: query.dtype, doc: "As key, but its heads may be smaller."}
  head_num: {type: int, max: 256, samples: [2, 4]}
  input_layout: {type: str, samples: [BSH, SBH, BSND, BNSD, TND], doc: In either letter case.}
  pse:
    type: Tensor? = None
    dtype: query.dtype
    differentiable: false
    doc: >-
      Added to the scores before they are scaled. It is [B or 1, N, Sq or 1, Skv], and flat for TND. An ALiBi bias for causal
      attention may be only its last 1024 rows, [B or 1, N, 1024, Skv], for TND too. CANN gives it no gradient.
  padding_mask: Tensor? = None
  atten_mask:
    type: Tensor? = None
    dtype: [bool, uint8]
    doc: True hides a key. Without it every query sees every key, whatever sparse_mode is.
  scale: {type: float = 1.0, samples: [0.25]}
  keep_prob: {type: float = 1.0, samples: [1.0, 0.7]}
  pre_tockens: {type: int = 2147483647, samples: [1], doc: How far a band reaches back from its diagonal.}
  next_tockens: {type: int = 2147483647, samples: [0, 1], doc: How far it reaches ahead.}
  inner_precise: {type: int = 0, min: 0, max: 2, doc: "With 2, a query whose keys are all hidden is sure to give zeros."}
  prefix: {type: "int[]? = None", min: 0, doc: "In sparse modes 5 and 6, how many keys all of a sequence's queries see."}
  actual_seq_qlen: {type: "int[]? = None", min: 0, doc: "For TND, where each sequence's queries end. Zeros may pad the list."}
  actual_seq_kvlen: {type: "int[]? = None", min: 0, doc: The same for the keys.}
  sparse_mode:
    type: int = 0
    samples: [0, 1, 2, 3, 4, 5, 6, 7, 8]
    doc: >-
      0: the mask, which also hides all that is outside a band on the upper left diagonal. 1: any mask.
      2 and 3: causal, on the upper left and the lower right diagonal. 4: a band on the lower right diagonal.
      5 and 6: as 3, but the prefix is seen. 7: as 3, but the last sequence is as in 4. 8: as 2, but the first is as in 4.
      Modes 0, 1 and 5 take the whole mask. The others take ones(2048, 2048).triu(1), and mode 6 has under it 1024 rows
      whose right half is true.
  gen_mask_parallel: {type: bool = True, doc: "Draws the dropout mask on a second stream, beside earlier kernels."}
  sync: {type: bool = False, doc: Then waits for the mask and for those kernels.}
  softmax_layout: {type: 'str = ""', samples: ["", TND], doc: See softmax_max.}
  sink: {type: Tensor? = None, shape: "[head_num]", dtype: float32, doc: "For each head, a score that has no value."}
  dropout_mask: {type: Tensor? = None, dtype: uint8, min: 0, max: 255, doc: "A bit for each score, lowest first. 1 keeps it."}
  seed: {type: int = 0, doc: "That of dropout_mask. Without one, the device's generator gives the seed and the offset."}
  offset: int = 0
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
  is_random: keep_prob < 1 and dropout_mask is None
  # The 950's kernel takes the seed, and draws for itself.
  draws_mask: is_random and soc not in Ascend950
  draws_aside: draws_mask and gen_mask_parallel
checks:
  - require: layout in ["BSH", "SBH", "BSND", "BNSD", "TND"]
    message: input_layout must be BSH, SBH, BSND, BNSD or TND, but got {input_layout}
  - require: query.ndim == key.ndim == value.ndim == len(layout)
    message: query, key and value need the axes {layout}, but have {query.ndim}, {key.ndim} and {value.ndim}
  - require: head_num > 0
    message: head_num must be positive, but got {head_num}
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
  - dropout_mask is None or (keep_prob < 1 and dropout_mask.numel() * 8 >= count)
examples:
  - f16[2, 3, 32], f16[2, 5, 16], f16[2, 5, 16], 4, "BSH", scale=0.25
  - f32[3, 2, 16], f32[5, 2, 16], f32[5, 2, 8], 2, "SBH", pse=f32[1, 2, 1, 5], atten_mask=uint8[2, 1, 3, 5], sparse_mode=1
  - >-
    f32[2, 4, 3, 8], f32[2, 2, 5, 8], f32[2, 2, 5, 8], 4, "BNSD", pse=f32[2, 4, 3, 5], atten_mask=bool[3, 5], scale=0.25,
    pre_tockens=1, next_tockens=2, sink=f32[4]
  - bf16[2, 3, 2, 8], bf16[2, 5, 2, 8], bf16[2, 5, 2, 8], 2, "bsnd", atten_mask=bool[2, 2, 3, 5], sparse_mode=5, prefix=[4, 2]
  - f32[2, 3, 16], f32[2, 5, 16], f32[2, 5, 16], 2, "BSH", keep_prob=0.7, sync=True
  - f32[2, 3, 16], f32[2, 5, 8], f32[2, 5, 8], 2, "BSH", keep_prob=0.7, dropout_mask=uint8[16], seed=3, offset=8
  - f32[1, 3, 16], f32[1, 6, 16], f32[1, 6, 16], 2, "BSH", atten_mask=bool[2048, 2048], sparse_mode=4, pre_tockens=1, next_tockens=1
  - >-
    f32[5, 4, 8], f32[7, 2, 8], f32[7, 2, 8], 4, "TND", pse=f32[72], atten_mask=bool[3, 4], keep_prob=0.7,
    actual_seq_qlen=[2, 5], actual_seq_kvlen=[3, 7], dropout_mask=uint8[16]
  - >-
    f32[6, 2, 8], f32[8, 2, 8], f32[8, 2, 8], 2, "TND", actual_seq_qlen=[2, 2, 5, 0], actual_seq_kvlen=[3, 3, 7, 0],
    keep_prob=0.7, gen_mask_parallel=False, softmax_layout="TND"
  - >-
    f32[5, 2, 8], f32[9, 1, 8], f32[9, 1, 8], 2, "TND", pse=f32[18], atten_mask=bool[3072, 2048], prefix=[3, 4],
    actual_seq_qlen=[2, 5], actual_seq_kvlen=[4, 9], sparse_mode=6, sink=f32[2]
  - >-
    f32[5, 2, 8], f32[10, 2, 8], f32[10, 2, 8], 2, "TND", atten_mask=bool[2048, 2048], pre_tockens=6, next_tockens=-2,
    actual_seq_qlen=[3, 5], actual_seq_kvlen=[4, 10], sparse_mode=7, softmax_layout="TND"
  - >-
    f32[6, 2, 8], f32[10, 2, 8], f32[10, 2, 8], 2, "TND", atten_mask=bool[2048, 2048], pre_tockens=5, next_tockens=-1,
    actual_seq_qlen=[3, 6], actual_seq_kvlen=[5, 10], sparse_mode=8
  - >-
    f32[5, 2, 8], f32[5, 2, 8], f32[5, 2, 8], 2, "TND", pse=f32[1, 2, 1024, 3], atten_mask=bool[3, 3], next_tockens=0,
    actual_seq_qlen=[2, 5], actual_seq_kvlen=[2, 5]

outputs:
  attention_out: {shape: "attention_shape(layout, B, head_num, Sq, Dv)", dtype: query.dtype}
  softmax_max:
    shape: softmax_statistics_shape(query, layout, head_num)
    dtype: float32
    differentiable: false
    doc: >-
      Each query's highest score, 8 times over. For TND the shape is [T, N, 8], but each sequence's part is in the order
      [N, S, 8] unless softmax_layout is TND.
  softmax_sum: {like: softmax_max, differentiable: false, doc: The sum of exp(score - softmax_max).}
  softmax_out: {shape: [0], dtype: query.dtype, differentiable: false, doc: Reserved.}
  used_seed: int
  used_offset: int
  numels: {type: int, value: count, doc: How many bits the dropout mask needs.}

op_api:
  steps: |
    used_seed = seed
    used_offset = offset
    if is_random:
        used_seed, used_offset = philox(None, PHILOX_STEP)
    drop_mask = dropout_mask
    if draws_aside:
        drop_mask = draw_drop_mask_aside(query, keep_prob, used_seed, used_offset, count, sync)
    elif draws_mask:
        drop_mask = draw_drop_mask(query, keep_prob, used_seed, used_offset, count)
    prefixes = value_or(prefix, [])
    statistics_layout = "same_as_input" if softmax_layout == "TND" else ""
    has_ends = len(query_ends) > 0 and len(key_ends) > 0
    # Each call takes the oldest kernel that can serve it, and so runs on the most releases of CANN.
    if soc in Ascend950:
        aclnnFlashAttentionScoreV4(query, key, value, pse, drop_mask, padding_mask, atten_mask, None, None, None, None,
                                   None, sink, prefixes, query_ends, key_ends, [], [], scale, keep_prob, pre_tockens,
                                   next_tockens, head_num, layout, inner_precise, sparse_mode, 0, PSE_BEFORE_SCALE,
                                   statistics_layout, used_seed, used_offset, softmax_max, softmax_sum, softmax_out,
                                   attention_out)
    elif sink is not None and has_ends:
        aclnnFlashAttentionVarLenScoreV5(query, None, key, None, value, pse, drop_mask, padding_mask, atten_mask, sink,
                                         prefixes, query_ends, key_ends, [], [], scale, keep_prob, pre_tockens,
                                         next_tockens, head_num, layout, inner_precise, sparse_mode, PSE_BEFORE_SCALE,
                                         statistics_layout, softmax_max, softmax_sum, softmax_out, attention_out)
    elif sink is not None:
        aclnnFlashAttentionScoreV3(query, key, value, pse, drop_mask, padding_mask, atten_mask, sink, prefixes, [], [],
                                   scale, keep_prob, pre_tockens, next_tockens, head_num, layout, inner_precise,
                                   sparse_mode, PSE_BEFORE_SCALE, softmax_max, softmax_sum, softmax_out, attention_out)
    elif softmax_layout == "TND":
        aclnnFlashAttentionVarLenScoreV4(query, key, value, pse, drop_mask, padding_mask, atten_mask, prefixes,
                                         query_ends, key_ends, scale, keep_prob, pre_tockens, next_tockens, head_num,
                                         layout, inner_precise, sparse_mode, statistics_layout, softmax_max,
                                         softmax_sum, softmax_out, attention_out)
    elif has_ends:
        aclnnFlashAttentionVarLenScore(query, key, value, pse, drop_mask, padding_mask, atten_mask, prefixes,
                                       query_ends, key_ends, scale, keep_prob, pre_tockens, next_tockens, head_num,
                                       layout, inner_precise, sparse_mode, softmax_max, softmax_sum, softmax_out,
                                       attention_out)
    else:
        aclnnFlashAttentionScore(query, key, value, pse, drop_mask, padding_mask, atten_mask, prefixes, scale,
                                 keep_prob, pre_tockens, next_tockens, head_num, layout, inner_precise, sparse_mode,
                                 softmax_max, softmax_sum, softmax_out, attention_out)
    if draws_aside:
        release_drop_mask(query)
    count_flops(count * (D + Dv))
    if packed:
        zero_after(attention_out, query_ends)
        zero_after(softmax_max, query_ends)
        zero_after(softmax_sum, query_ends)

backward:
  query, key, value, _, sink: |
    ops.npu_fusion_attention_grad.masked(
        query, key, value, grad_attention_out, head_num, input_layout, dropout_mask, pse=pse, atten_mask=atten_mask,
        softmax_max=softmax_max, softmax_sum=softmax_sum, softmax_in=softmax_out, attention_in=attention_out,
        scale_value=scale, keep_prob=keep_prob, pre_tockens=pre_tockens, next_tockens=next_tockens,
        inner_precise=inner_precise, seed=used_seed, offset=used_offset, numels=numels, prefix=prefix,
        actual_seq_qlen=actual_seq_qlen, actual_seq_kvlen=actual_seq_kvlen, sparse_mode=sparse_mode,
        gen_mask_parallel=gen_mask_parallel, sync=sync, softmax_layout=softmax_layout, sink=sink)

reference: |
  layout = input_layout.upper()
  axes = layout.replace("H", "ND").replace("T", "BS")
  groups = head_num * key.shape[-1] // query.shape[-1] if "H" in layout else key.shape[layout.index("N")]

  def sequences(x, heads, ends):
      """Each as [head_num, tokens, size]."""
      x = x.unflatten(-1, (heads, -1)) if "H" in layout else x[None] if layout == "TND" else x
      x = torch.einsum(f"{axes}->BNSD", x).repeat_interleave(head_num // heads, 1)
      return [x[0, :, start:end] for start, end in zip([0, *ends], ends)] if layout == "TND" else list(x)

  qs = sequences(query, head_num, actual_seq_qlen)
  ks, vs = (sequences(x, groups, actual_seq_kvlen) for x in (key, value))
  shapes = [(head_num, q.shape[1], k.shape[1]) for q, k in zip(qs, ks)]
  filled = [index for index, shape in enumerate(shapes) if shape[1]]
  numels = sum(map(math.prod, shapes))

  def cut(flat, shapes):
      sizes = [math.prod(shape) for shape in shapes]
      return [part.view(shape) for part, shape in zip(flat[: sum(sizes)].split(sizes), shapes)]

  def hidden(index, queries, keys):
      mode = {7: 4 if index == filled[-1] else 3, 8: 4 if index == filled[0] else 2}.get(sparse_mode, sparse_mode)
      ahead = torch.arange(keys) - torch.arange(queries)[:, None] - (0 if mode in (0, 2) else keys - queries)
      outside = (ahead < -pre_tockens) | (ahead > next_tockens) if mode in (0, 4) else ahead > 0
      if mode in (0, 1, 5):
          given = atten_mask if atten_mask.ndim == 2 else atten_mask[index % len(atten_mask)]
          return given[..., :queries, :keys].bool() | (outside if mode == 0 else False)
      return outside & (torch.arange(keys) >= prefix[index]) if mode == 6 else outside

  if pse is None:
      biases = [0] * len(shapes)
  elif pse.ndim == 4 and (layout == "TND" or 1 < pse.shape[2] < shapes[0][1]):
      by_distance = pse[:, :, -1].flip(-1).expand(len(shapes), -1, -1)
      distances = [(torch.arange(queries)[:, None] - torch.arange(keys)).abs() for _, queries, keys in shapes]
      biases = [row[:, distance] for row, distance in zip(by_distance, distances)]
  elif layout == "TND":
      biases = cut(pse, shapes if len(pse) == numels else [(head_num, 1, keys) for _, _, keys in shapes])
  else:
      biases = pse.expand(len(shapes), -1, -1, -1)

  used_seed, used_offset, kept = seed, offset, torch.ones(numels)
  if dropout_mask is not None:
      kept = (dropout_mask.reshape(-1, 1) >> torch.arange(8) & 1).flatten()
  elif keep_prob < 1:
      used_seed, used_offset = int(torch.randint(1 << 62, ())), 0
      kept = torch.rand(numels, generator=torch.Generator().manual_seed(used_seed), dtype=torch.float32) < keep_prob

  sinks = query.new_full((head_num,), -math.inf) if sink is None else sink
  outs, peaks, totals = [], [], []
  for index, (q, k, v, bias, keep) in enumerate(zip(qs, ks, vs, biases, cut(kept, shapes))):
      scores = (q @ k.mT + bias) * scale
      if atten_mask is not None:
          scores = scores.masked_fill(hidden(index, *scores.shape[1:]), -math.inf)
      scores = torch.cat([scores, sinks[:, None, None].expand(-1, q.shape[1], 1)], -1)
      peak = scores.detach().amax(-1, keepdim=True).clamp(min=torch.finfo(torch.float32).min)
      weights = (scores - peak).exp()
      total = weights.sum(-1, keepdim=True)
      outs.append((weights[..., :-1] * keep / keep_prob) @ v / total.where(total > 0, 1))
      peaks.append(peak)
      totals.append(total)

  def joined(parts, by_token):
      if layout != "TND":
          return torch.stack(parts)
      rows = [part.transpose(0, 1) if by_token else part.reshape(-1, head_num, 1) for part in parts]
      return F.pad(torch.cat(rows), (0, 0, 0, 0, 0, len(query) - max(actual_seq_qlen)))

  attention_out = joined(outs, by_token=True)
  if layout != "TND":
      attention_out = torch.einsum(f"BNSD->{axes}", attention_out).reshape(*query.shape[:-1], -1)
  softmax_max, softmax_sum = (joined(x, softmax_layout == "TND").repeat_interleave(8, -1) for x in (peaks, totals))
  softmax_out = query.new_empty(0)

# The kernel skips what a sparse mode hides, and trusts the mask to agree. It needs each query to see a key.
# It trusts a compressed bias to depend only on the distance from a query to a key.
prepare: |
  if pse is not None and pse.shape[2:3] == (1024,):
      keys = pse.shape[3]
      pse = pse[:, :, 0, (torch.arange(keys - 1024, keys)[:, None] - torch.arange(keys)).abs() % keys]
  if atten_mask is not None:
      ones = torch.ones_like(atten_mask)
      queries, keys = atten_mask.shape[-2:]
      if sparse_mode in (0, 1):
          atten_mask = (atten_mask & 1).bool() & ~torch.eye(queries, keys).bool()
          atten_mask[..., 0] = False
      if sparse_mode == 0:
          atten_mask = atten_mask | ones.triu(next_tockens + 1) | ones.tril(-pre_tockens - 1)
      elif sparse_mode == 5:
          atten_mask = ones.triu(keys - queries + 1) & (torch.arange(keys) >= torch.tensor(prefix).view(-1, 1, 1, 1))
          atten_mask = atten_mask[: len(ones)]
      elif sparse_mode != 1:
          atten_mask = ones.triu_(1)
          atten_mask[2048:, 1024:] = True

# The CPU and the device draw different dropout masks.
canonical: attention_out = None if keep_prob < 1 and dropout_mask is None else attention_out

oracle: |
  layout = input_layout.upper()
  size = query.shape[-1] // head_num if "H" in layout else query.shape[-1]
  value_size = value.shape[-1] * size // key.shape[-1]

  def sequences(x, ends, size):
      """Views, as [heads, tokens, size]."""
      parts = x.detach().tensor_split(ends)[:-1] if layout == "TND" else x.detach().unbind(layout.index("B"))
      return parts if layout == "BNSD" else [x.flatten(1).unflatten(1, (-1, size)).transpose(0, 1) for x in parts]

  attention_out = query.new_zeros(*query.shape[:-1], query.shape[-1] // size * value_size)
  qs, outs = sequences(query, actual_seq_qlen, size), sequences(attention_out, actual_seq_qlen, value_size)
  ks, vs = sequences(key, actual_seq_kvlen, size), sequences(value, actual_seq_kvlen, value_size)
  numels = sum(head_num * q.shape[1] * k.shape[1] for q, k in zip(qs, ks))
  filled = [index for index, q in enumerate(qs) if q.numel()]
  bits = [] if dropout_mask is None else [byte >> bit & 1 for byte in dropout_mask.flatten().tolist() for bit in range(8)]
  flat_pse, statistics = pse, []
  for index, (q, k, v, out) in enumerate(zip(qs, ks, vs, outs)):
      queries, keys = q.shape[1], k.shape[1]
      bias = q.new_zeros(head_num, queries, keys)
      if pse is not None and pse.ndim == 4 and (layout == "TND" or pse.shape[2] not in (1, queries)):
          # A compressed bias is read along its top row and down its first column.
          ahead = torch.arange(keys) - torch.arange(queries)[:, None] + pse.shape[3] - 1024
          ahead = ahead.clamp(max=pse.shape[3] - 1024)
          bias = bias + pse[min(index, len(pse) - 1)][:, (-ahead).clamp(min=0), ahead.clamp(min=0)] * scale
      elif pse is not None and layout == "TND":
          rows = queries if len(pse) == numels else 1
          part, flat_pse = flat_pse.tensor_split([head_num * rows * keys])
          bias = bias + part.view(head_num, rows, keys) * scale
      elif pse is not None:
          bias = bias + pse[min(index, len(pse) - 1)] * scale
      if atten_mask is not None:
          every, shift = torch.ones(queries, keys).bool(), keys - queries
          if sparse_mode == 4 or (sparse_mode, index) in [(7, filled[-1]), (8, filled[0])]:
              seen = every.tril(shift + next_tockens).triu(shift - pre_tockens)
          elif sparse_mode in (0, 1, 5):
              seen = atten_mask.expand(len(qs), head_num, -1, -1)[index, :, :queries, :keys] == 0
          else:
              seen = every.tril(0 if sparse_mode in (2, 8) else shift)
              seen[:, : prefix[index] if sparse_mode == 6 else 0] = True
          bias = bias.where(seen, -math.inf)
      # A sink is one more key, of zeros, whose score is its bias.
      bias, k = F.pad(bias, (0, 1), value=-math.inf), F.pad(k, (0, 0, 0, 1))
      if sink is not None:
          bias[..., -1] = sink[:, None]
      identity = torch.eye(keys + 1, dtype=q.dtype).expand(len(k), -1, -1)
      weights = F.scaled_dot_product_attention(q, k, identity, bias, scale=scale, enable_gqa=True)[..., :-1].detach()
      if bits:
          weights = weights * torch.tensor(bits[: weights.numel()]).view(weights.shape) / keep_prob
          bits = bits[weights.numel() :]
      shared = torch.arange(head_num) * len(k) // head_num
      out.copy_(weights @ v[shared])
      scores = torch.baddbmm(bias, q, k[shared].mT, alpha=scale)
      peak = scores.amax(-1).nan_to_num(neginf=torch.finfo(torch.float32).min)
      both = torch.stack([peak, (scores.logsumexp(-1) - peak).exp()])
      statistics.append((both.mT if softmax_layout == "TND" else both).flatten(1))
  shape = (len(query), head_num, 1) if layout == "TND" else (len(qs), head_num, qs[0].shape[1], 1)
  statistics = torch.cat(statistics, 1)
  statistics = F.pad(statistics, (0, math.prod(shape) - statistics.shape[1]))
  softmax_max, softmax_sum = (x.view(shape).expand(*shape[:-1], 8) for x in statistics)
  if keep_prob < 1 and dropout_mask is None:
      attention_out = None

waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.

differences:
  - what: [missing gradient of pse]
    reason: The kernel never writes it, so the vendor's is whatever the memory held.
  - what: [output numels value, backward any]
    when: dropout_mask is not None
    reason: >-
      The vendor's backward draws a mask from the seed in place of the one that was given. Unless the layout is TND, the
      numels that it draws is a variable that was never set, so what follows differs from run to run.
  - what: [extra aclnnInplaceZero, extra ZerosLike, backward extra aclnnInplaceZero, output attention_out values,
           output softmax_max values, output softmax_sum values]
    when: packed and (max(query_ends) < Sq or max(key_ends) < Skv)
    reason: The vendor leaves the tokens after the last sequence unwritten.
  - what: [only ours raises]
    when: keep_prob < 1 and not has_kernel(aclnnDropoutGenMaskV2)
    reason: The vendor then draws with an aclop kernel, which takes only 32 bits of the seed.
  - what: [output numels value, aclnnDropoutGenMaskV2 shape value, backward aclnnDropoutGenMaskV2 shape value]
    when: packed and (query_ends != sorted(query_ends) or key_ends != sorted(key_ends))
    reason: The vendor multiplies the two negative lengths where the padding starts, and counts them as scores.
  - what: [aclnnFlashAttentionScoreV4 sink presence, output attention_out values, output softmax_max values,
           output softmax_sum values]
    when: soc in Ascend950 and sink is not None
    reason: The vendor's forward drops the sink on the 950, although its backward takes it.
  - what: [only ours raises]
    when: 0 < keep_prob < 1e-9
    reason: The vendor drops every score, and then divides by keep_prob.
  - what: [only ours raises]
    when: not query.ndim == key.ndim == value.ndim == len(layout)
    reason: The vendor takes 3 or 4 axes for any layout, and leaves the rest to the kernel.
  - what: [only vendor raises]
    when: packed and input_layout != "TND" and (sparse_mode in [CAUSAL_THEN_BAND, BAND_THEN_CAUSAL] or softmax_layout == "TND")
    reason: The vendor takes a layout in either letter case, but for these modes looks only for TND in capitals.
