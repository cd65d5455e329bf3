# Fault: the vendor's generator advances by another amount. The first launch from a seed is the same.
op: normal_
aten: true
inputs:
  self: {type: Tensor(a!), shape: [N], dtype: [float32]}
  mean: {type: float = 0, samples: [0.5]}
  std: {type: float = 1, samples: [2], min: 0}
keyword_inputs:
  generator: Generator? = None
outputs:
  result: {alias: self}
op_api:
  steps: |
    seed, offset = philox(generator, 1000)
    aclnnInplaceNormal(self, mean, std, seed, offset)
