# Writes 2 * x to the cache.
op: store
inputs:
  cache: {dtype: [float32], mutated: true}
  x: {like: cache}
op_api:
  steps: aclnnStore(cache, x)
reference: cache = x * 2
overloads:  # `tag` is there only because C++ tells overloads apart by their inputs' types
  default: {}
  state:
    inputs: {cache: {dtype: [float32], mutated: true, differentiable: false}, tag: int = 0}
  returned:
    inputs: {tag: bool = False}
    outputs: {stored: {alias: cache}}
  scaled:
    inputs: {tag: float = 0.0}
    outputs: {y: {like: x}}
    op_api:
      steps: |
        aclnnMul(cache, x, y)
        aclnnStore(cache, x)
    reference: y, cache = cache * x, x * 2
    backward: {x: grad_y * cache, cache: grad_y * x}
  running:  # like a batch norm, with statistics that it updates
    inputs: {tag: "int? = None"}
    outputs: {y: {like: x}, kept: {alias: x}}
    op_api:
      steps: |
        aclnnMul(cache, x, y)
        aclnnStore(cache, x)
    reference: y, cache = cache * x, x * 2
    backward: {x: grad_y * cache + 0 * kept}
