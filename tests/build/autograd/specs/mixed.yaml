op: mixed
inputs:
  xs: {type: "Tensor[]", shape: [N], dtype: [float32, float16, bfloat16]}
  weight: {shape: [N], dtype: [float32]}
where: [len(xs) > 0]
outputs:
  y: {like: "xs[0]"}
op_api:
  steps: aclnnMul(xs[0], weight, y)
reference: y = xs[0] * weight
autocast: lower_precision
