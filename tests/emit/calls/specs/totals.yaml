op: totals
doc: Writes its targets before it has read its inputs.
inputs:
  x: {shape: [N, H], dtype: [float32]}
  parts: {type: "Tensor[]", like: x}
  bias: {type: Tensor?, like: x}
outputs:
  total: {like: x}
  twice: {like: x}
op_api:
  steps: |
    total.zero_()
    for part in parts:
        aclnnAccumulate(part, total)
    if bias is not None:
        aclnnAccumulate(bias, total)
    aclnnDouble(x, twice)
reference: |
  total = sum(parts) + (0 if bias is None else bias)
  twice = 2 * x
out: out
