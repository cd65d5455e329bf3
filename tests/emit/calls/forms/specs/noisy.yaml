op: noisy
doc: Its gradient draws the same numbers again, from the seed and the offset that it returns.
inputs:
  x: {dtype: [float32]}
keyword_inputs:
  generator: Generator? = None
outputs:
  y: {like: x}
  seed: int
  offset: int
op_api:
  steps: |
    seed, offset = philox(generator, 4)
    aclnnFormsNoise(x, seed, offset, y)
reference: |
  seed, offset = torch.randint(2**62, (2,), generator=generator).tolist()
  y = reference.noisy_again(x, seed, offset)
backward:
  x: ops.noisy_again(grad_y, seed, offset)
