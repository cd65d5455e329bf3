op: gram
doc: ATen gives its output, by one of torch's options, and its gradient.
inputs:
  x: {shape: [R, C], dtype: [float32]}
outputs:
  y: Tensor
op_api:
  steps: y = aten.sum(aten.mm(x, aten.t(x)), [1], keepdim=options.deterministic or options.matmul_hf32)
reference: y = (x @ x.T).sum(1)
backward:
  x: aten.mm(grad_y.reshape([-1, 1]) + grad_y.reshape([1, -1]), x)
