# Writes 2 * x to the cache.
op: store
inputs:
  cache: {dtype: [float32], mutated: true}
  x: {like: cache}
op_api:
  steps: aclnnStore(cache, x)
reference: cache = x * 2
overloads:
  default: {}
  state:
    inputs: {cache: {dtype: [float32], mutated: true, differentiable: false}}
  returned:
    outputs: {stored: {alias: cache}}
  scaled:
    outputs: {y: {like: x}}
    op_api:
      steps: |
        aclnnMul(cache, x, y)
        aclnnStore(cache, x)
    reference: y, cache = cache * x, x * 2
    backward: {x: grad_y * cache, cache: grad_y * x}
