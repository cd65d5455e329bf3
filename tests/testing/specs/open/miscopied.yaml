# Wrong: the C++ of `doubled` is not its model, which no shape or launch shows.
op: miscopied
inputs: {x: {dtype: [float32]}}
outputs:
  y: {like: x}
op_api:
  steps: aclnnNeg(doubled(x), y)
domain: kernels
reference: kernels
