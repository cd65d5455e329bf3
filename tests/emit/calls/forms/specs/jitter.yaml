op: jitter
doc: Draws random numbers, and returns nothing that would tell two calls apart.
inputs:
  x: {dtype: [float32]}
outputs:
  y: {like: x}
op_api:
  steps: |
    seed, offset = philox(None, 4)
    aclnnFormsNoise(x, seed, offset, y)
reference: y = x * torch.rand(x.shape)
backward:
  x: grad_y * y / x
