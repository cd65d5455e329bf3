# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_attention_update
doc: Merges attention outputs over parts of a sequence into the output over all of it.

inputs:
  lse: {type: "Tensor[]", shape: [rows], dtype: float32, doc: The log-sum-exp of each part's scores.}
  local_out: {type: "Tensor[]", shape: [rows, D], dtype: [float32, float16, bfloat16]}
  update_type: {type: int, min: 0, max: 1, doc: 1 returns the merged log-sum-exp too.}
where:
  - len(lse) == len(local_out) <= 16 and all(part.dtype == local_out[0].dtype for part in local_out)
  - D % 8 == 0 and 8 <= D <= 512
checks:
  - require: len(lse) > 0 and len(local_out) > 0
    message: lse and local_out must not be empty
sizes: {D: [8, 64]}

outputs:
  out: {shape: "local_out[0].shape", dtype: "local_out[0].dtype"}
  lse_out: {shape: "lse[0].shape", dtype: float32, present_if: update_type == 1}

op_api:
  steps: aclnnAttentionUpdate(lse, local_out, update_type, out, lse_out)
waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.

reference: |
  lse_out = torch.stack(lse).logsumexp(0)
  out = (torch.stack(lse).softmax(0)[..., None] * torch.stack(local_out)).sum(0)
oracle: |
  out, lse_out = local_out[0], lse[0]
  for part_out, part_lse in zip(local_out[1:], lse[1:], strict=True):
      out = torch.lerp(out, part_out, torch.sigmoid(part_lse - lse_out)[:, None])
      lse_out = torch.logaddexp(lse_out, part_lse)

differences:
  - what: [vendor crashes, only ours raises]
    when: len(lse) == 0 or len(local_out) == 0
    reason: The vendor reads the first item of each list without a check.
