op: gram
inputs:
  x: {shape: [R, C], dtype: [float32]}
outputs:
  y: {dtype: x.dtype}
op_api:
  steps: |
    product = aten.mm(x, aten.t(x))
    y = aten.sum(product, [1], keepdim=options.deterministic)
reference: y = (x @ x.T).sum(1, keepdim=torch.are_deterministic_algorithms_enabled())
out: out
