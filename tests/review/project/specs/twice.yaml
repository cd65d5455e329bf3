op: twice
inputs:
  x: {shape: [...batch, width], dtype: [float32, float16]}
outputs:
  y: {shape: halved(x.shape), dtype: x.dtype}
op_api:
  steps: |
    wide = ops.spread(x)
    aclnnPool(wide, None, 4, 0, y, None)
reference: "y = reference.spread(x)[..., : x.shape[-1] // 2]"
