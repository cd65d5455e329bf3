op: noisy_again
doc: The numbers of one call of `noisy`.
inputs:
  x: {dtype: [float32]}
  seed: int
  offset: {type: int, min: 0}
outputs:
  y: {like: x}
op_api:
  steps: aclnnFormsNoise(x, seed, offset, y)
reference: y = x * torch.rand(x.shape, generator=torch.Generator().manual_seed(hash((seed, offset))))
