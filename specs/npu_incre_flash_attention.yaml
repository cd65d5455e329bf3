# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_incre_flash_attention
doc: Attends from one new token of each sequence to its cached keys and values.
exposed: true

inputs:
  query: {shape: [B, ...token], dtype: [float16, bfloat16]}
  key: {shape: [B, ...cache], dtype: query.dtype}
  value: {like: key}
keyword_inputs:
  padding_mask: Tensor? = None
  atten_mask: {type: "Tensor? = None", shape: [B, ...ones, 1 * S], dtype: bool, doc: True hides a key.}
  pse_shift: {type: "Tensor? = None", shape: "[B, num_heads, 1, S]", dtype: query.dtype, doc: Added to the scores.}
  actual_seq_lengths: {type: "SymInt[]? = None", min: 1, max: S}
  antiquant_scale: Tensor? = None
  antiquant_offset: Tensor? = None
  block_table: Tensor? = None
  dequant_scale1: Tensor? = None
  quant_scale1: Tensor? = None
  dequant_scale2: Tensor? = None
  quant_scale2: Tensor? = None
  quant_offset2: Tensor? = None
  kv_padding_size: Tensor? = None
  num_heads: {type: int = 1, min: 1, samples: [4]}
  scale_value: {type: float = 1.0, samples: [0.25]}
  input_layout: {type: str = BSH, values: [BSH, BNSD, BSND]}
  num_key_value_heads: {type: int = 0, min: 0, samples: [2], doc: 0 means num_heads.}
  block_size: int = 0
  inner_precise: {type: int = 1, min: 0, max: 1}
let:
  S: key.shape[2 if input_layout == "BNSD" else 1]
  D: query.shape[-1] // (num_heads if input_layout == "BSH" else 1)
  kv_heads: num_heads if num_key_value_heads == 0 else num_key_value_heads
where:
  - query.ndim == key.ndim == (3 if input_layout == "BSH" else 4) and key.numel() > 0 and num_heads % kv_heads == 0
  - B <= 65536 and num_heads <= min(256, 64 * kv_heads) and D <= 512
  - query.shape == heads_shape(input_layout, B, num_heads, 1, D)
  - key.shape == heads_shape(input_layout, B, kv_heads, S, D)
  - atten_mask is None or atten_mask.ndim <= 4 and atten_mask.numel() == B * S
  - actual_seq_lengths is None or len(actual_seq_lengths) == B
checks:
  - require: soc not in Ascend950
    message: npu_incre_flash_attention is not supported on Ascend950
unsupported: [padding_mask, antiquant_scale, antiquant_offset, block_table, dequant_scale1, quant_scale1,
              dequant_scale2, quant_scale2, quant_offset2, kv_padding_size, block_size]
sizes: {B: [3], token: [[1, 64], [4, 1, 16], [1, 4, 16]], cache: [[5, 64], [2, 5, 16], [5, 2, 16]], ones: [[], [1, 1]]}
examples:
  - query=f16[3, 1, 64], key=f16[3, 5, 64], value=f16[3, 5, 64], num_heads=4, actual_seq_lengths=[2, 5, 3]
  - >-
    query=bf16[3, 4, 1, 16], key=bf16[3, 2, 5, 16], value=bf16[3, 2, 5, 16], atten_mask=bool[3, 1, 1, 5],
    num_heads=4, num_key_value_heads=2, input_layout="BNSD"
  - >-
    query=f16[3, 1, 4, 16], key=f16[3, 5, 2, 16], value=f16[3, 5, 2, 16], pse_shift=f16[3, 4, 1, 5],
    num_heads=4, num_key_value_heads=2, input_layout="BSND", scale_value=0.25

outputs:
  out: {like: query}

op_api:
  steps: |
    aclnnIncreFlashAttentionV4(query, [key], [value], pse_shift, atten_mask, actual_seq_lengths, dequant_scale1,
                               quant_scale1, dequant_scale2, quant_scale2, quant_offset2, antiquant_scale,
                               antiquant_offset, block_table, kv_padding_size, num_heads, scale_value, input_layout,
                               num_key_value_heads, block_size, inner_precise, out)
waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.

reference: |
  batch, groups = len(query), num_key_value_heads or num_heads
  q = query.reshape(batch, groups, num_heads // groups, -1)
  k, v = (x if input_layout == "BNSD" else x.reshape(*x.shape[:2], groups, -1).transpose(1, 2) for x in (key, value))
  scores = (q @ k.mT * scale_value).flatten(1, 2) + (0 if pse_shift is None else pse_shift.squeeze(2))
  if atten_mask is not None:
      scores = scores.masked_fill(atten_mask.reshape(batch, 1, -1), -math.inf)
  if actual_seq_lengths is not None:
      lengths = torch.tensor(actual_seq_lengths).view(batch, 1, 1)
      scores = scores.masked_fill(torch.arange(k.shape[2]) >= lengths, -math.inf)
  out = (scores.softmax(-1).unflatten(1, q.shape[1:3]) @ v).reshape(query.shape)

# A sequence with every key hidden has no defined result.
prepare: atten_mask = None if atten_mask is None else atten_mask.index_fill(-1, torch.tensor(0), False)
oracle: |
  size = query[0].numel() // num_heads
  rows = []
  for i in range(len(query)):
      q, k, v = query[i], key[i], value[i]
      if input_layout != "BNSD":
          q, k, v = (x.view(len(x), -1, size).transpose(0, 1) for x in (q, k, v))
      kept = torch.arange(actual_seq_lengths[i] if actual_seq_lengths else k.shape[1])
      kept = kept if atten_mask is None else kept[~atten_mask[i].flatten()[kept]]
      bias = None if pse_shift is None else pse_shift[i][..., kept]
      rows.append(F.scaled_dot_product_attention(q, k[:, kept], v[:, kept], bias, scale=scale_value, enable_gqa=True))
  out = torch.stack(rows).view(query.shape)

differences:
  - what: [only ours raises]
    when: input_layout not in ["BSH", "BNSD", "BSND"]
    reason: The vendor leaves an unknown layout to the kernel.
