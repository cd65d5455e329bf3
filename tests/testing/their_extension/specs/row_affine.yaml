op: row_affine
inputs:
  x: {shape: [...batch, H], dtype: [float16, float32]}
  bias: {type: "Tensor? = None", shape: [H], dtype: x.dtype}
  scale: float = 1.0
outputs:
  y: {like: x}
op_api:
  steps: aclnnRowAffine(x, bias, scale * 2, y)  # The planted fault.
