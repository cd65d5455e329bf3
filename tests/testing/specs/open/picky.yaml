op: picky
inputs: {x: Tensor}
outputs:
  y: {like: x}
op_api:
  steps: aclnnPicky(x, y)
domain: kernels
reference: kernels
