op: jitter
doc: Draws random numbers, and returns nothing that would tell two calls apart.
inputs:
  self: {dtype: [float32]}
outputs:
  y: {like: self}
op_api:
  steps: |
    seed, offset = philox(None, 4)
    aclnnFormsNoise(self, seed, offset, y)
reference: y = self * torch.rand(self.shape)
backward:
  self: grad_y * y / self
inplace: default
