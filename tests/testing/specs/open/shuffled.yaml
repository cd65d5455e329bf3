# Its data goes through a cast, views, ATen, a list that is assigned itself, and a write to a copy. With no axes, a step raises.
op: shuffled
inputs: {x: {mutated: true}, y: Tensor}
outputs:
  z: {shape: "[2 * y.numel()]", dtype: float32}
op_api:
  steps: |
    wide = x.to(float32)
    aclnnInplaceMuls(wide, x.shape[0] + 1)
    parts = [y.reshape([-1])]
    parts = parts if y.ndim < 9 else [y]
    flat = aten.flip(cat(parts, 0), [0]).to(float32)
    z.zero_()
    aclnnNeg(flat, z.narrow(0, 0, flat.numel()))
domain: kernels
reference: kernels
