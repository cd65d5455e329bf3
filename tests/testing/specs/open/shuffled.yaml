# Its data goes through a cast, views, ATen and a write to a copy. With no axes, a step raises.
op: shuffled
inputs: {x: {mutated: true}, y: Tensor}
outputs:
  z: {shape: "[2 * y.numel()]", dtype: float32}
op_api:
  steps: |
    wide = x.to(float32)
    aclnnInplaceMuls(wide, x.shape[0] + 1)
    flat = aten.flip(y.reshape([-1]), [0]).to(float32)
    z.zero_()
    aclnnNeg(flat, z.narrow(0, 0, flat.numel()))
domain: kernels
reference: kernels
