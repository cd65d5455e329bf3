op: pool
doc: Averages pairs along the last axis.
versions: [2.5, newest]
exposed: true
inputs:
  x: {shape: [...batch, width], dtype: [float32, float16]}
  weight: {shape: [width], dtype: x.dtype}
  bias: {type: "Tensor? = None", shape: [width]}
  count: {type: int = 2, min: 1, max: 8}
  mode: {type: str = mean, values: {mean: 0, sum: 1}}
  keep: bool = True
where:
  - x.ndim <= 6
let:
  pooled: halved(x.shape)
checks:
  - require: width < 4096
    message: the last axis is too long, at {width}
  - require: soc not in Ascend310B
    message: edge chips lack this op
outputs:
  y: {shape: pooled, dtype: x.dtype}
  total: {shape: [width], dtype: float32, present_if: keep}
op_api:
  fallback: {to: acl_op, also_when: "soc in [Ascend910A, Ascend310P]"}
  steps: |
    scaled = x * weight
    aclnnPool(scaled, bias, count, mode.number, y, total)
acl_op: hand_written
reference: |
  product = x * weight
  y = product[..., : x.shape[-1] // 2]
  total = product.reshape(-1, x.shape[-1]).sum(0)
oracle: "y = (weight * x)[..., : x.shape[-1] // 2]"
backward:
  x: ops.spread(grad_y)
