# A fake cannot follow these steps, so there are no strides of its to compare with the device's.
op: counted
inputs: {x: {dtype: [float32], shape: [N]}, count: {dtype: [int64], shape: [], min: 0, max: 3}}
outputs: {y: {shape: x.shape}}
op_api:
  steps: |
    y = empty(x.shape, float16 if int(count.read()) > 1 else float32)
    aclnnNeg(x.to(y.dtype), y)
examples:
  - x=f32[3], count=values(int64[], [2])
domain: kernels
reference: kernels
