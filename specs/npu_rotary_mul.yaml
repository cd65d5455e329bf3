# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_rotary_mul
exposed: true
doc: Rotary position embedding, self * r1 + turned(self) * r2, where the mode pairs up the items of the last axis.

inputs:
  self: {shape: [..., D], dtype: [float32, float16, bfloat16]}
  r1: {broadcasts_to: self.shape, dtype: [float32, float16, bfloat16], doc: The cosines.}
  r2: {shape: r1.shape, dtype: [float32, float16, bfloat16], doc: The sines.}
  rotary_mode: {type: str = half, values: {half: 0, interleave: 1, quarter: 2, interleave-half: 3}}
  rotate: {type: Tensor? = None, shape: [D, D], dtype: self.dtype, differentiable: false, doc: Turns self by a product.}
checks:
  - require: soc in Ascend950 or rotary_mode in ["half", "interleave"]
    message: rotary_mode must be half or interleave on this SoC, but got {rotary_mode}
  - require: rotate is None or soc in [A2, A3]
    message: rotate needs an A2 or an A3
where:
  - 3 <= self.ndim <= 4 and r1.ndim == self.ndim and r1.shape[-1] == D
  - D % (4 if rotary_mode == "quarter" else 2) == 0
let:
  needs_longer_tables: >-
    soc in [A2, A3] and rotary_mode == "half" and rotate is None
    and r1.shape == [1, 1, 1, D] and min(self.shape) > 1
sizes:
  D: [8, 64]
examples:
  - self=f16[2, 3, 2, 8], r1=f16[1, 3, 1, 8], r2=f16[1, 3, 1, 8], rotary_mode="interleave-half"
  - self=f16[2, 3, 2, 8], r1=f16[1, 3, 1, 8], r2=f16[1, 3, 1, 8], rotary_mode="interleave"
  - self=f16[2, 3, 2, 64], r1=f16[1, 1, 2, 64], r2=f16[1, 1, 2, 64]
  - self=f16[2, 3, 2, 8], r1=f16[1, 1, 1, 8], r2=f16[1, 1, 1, 8]

outputs:
  y: {like: self}

op_api:
  fallback: {to: acl_op, also_when: soc < Ascend910B1}
  steps: |
    mode = rotary_mode.number
    cos = r1.to(self.dtype)
    sin = r2.to(self.dtype)
    if needs_longer_tables:
        cos = cos.expand([self.shape[0], 1, 1, D])
        sin = sin.expand([self.shape[0], 1, 1, D])
    if has_kernel(aclnnRotaryPositionEmbeddingV2):
        aclnnRotaryPositionEmbeddingV2(self, cos, sin, mode, rotate, y)
    else:
        require(rotate is None, "rotate needs aclnnRotaryPositionEmbeddingV2, which this CANN lacks")
        aclnnRotaryPositionEmbedding(self, cos, sin, mode, y)
acl_op:
  formats: self
  steps: |
    require(rotary_mode == "half", f"the aclop backend has only the half mode, but got {rotary_mode}")
    require(self.ndim == 4, f"the aclop backend takes 4 dimensions, but got {self.ndim}")
    require(rotate is None, "the aclop backend does not take rotate")
    if D % 64 == 0:
        aclop.RotaryMul(self, r1, r2, out=y)
    else:
        turned = rotate_half(self)
        y = (r1 * self + r2 * turned).to(self.dtype)

backward:
  self, r1, r2: |
    ops.npu_rotary_mul_backward.masked(grad_y, self, r1, r2, rotary_mode,
                                       need_tables=needs_grad(r1) or needs_grad(r2), rotate=rotate)

reference: |
  x = torch.cat([self[..., 0::2], self[..., 1::2]], -1) if rotary_mode == "interleave-half" else self
  width = {"interleave": 1, "quarter": x.shape[-1] // 4}.get(rotary_mode, x.shape[-1] // 2) or 1
  a, b = x.unflatten(-1, (-1, 2, width)).unbind(-2)
  y = x * r1 + torch.stack([-b, a], -2).flatten(-3) * r2 if rotate is None else self * r1 + (self @ rotate) * r2
oracle: |
  size = self.shape[-1]
  eye, turn = torch.eye(size).double(), torch.tensor([[0.0, 1.0], [-1.0, 0.0]]).double()
  blocks = {"interleave": size // 2, "quarter": 2}.get(rotary_mode, 1) or 1
  block = torch.kron(turn, torch.eye(size // blocks // 2))
  matrix = torch.block_diag(*[block] * blocks) if rotate is None else rotate
  order = sorted(range(size), key=lambda i: i % 2) if rotary_mode == "interleave-half" and rotate is None else ...
  y = self @ eye[:, order] * r1 + self @ eye[:, order] @ matrix * r2

differences:
  - what: [aclnnRotaryPositionEmbedding refusal, aclnnRotaryPositionEmbedding cos shape,
           aclnnRotaryPositionEmbedding sin shape, aclnnRotaryPositionEmbeddingV2 refusal,
           aclnnRotaryPositionEmbeddingV2 cos shape, aclnnRotaryPositionEmbeddingV2 sin shape]
    route: op_api
    when: needs_longer_tables
    reason: Given one row for all of three longer axes, the kernel's tiling counts no rows to compute, and does not refuse.
  - what: [only ours raises]
    when: soc in Ascend950 and rotary_mode not in ["half", "interleave", "quarter", "interleave-half"]
    reason: The vendor launches with an undefined number for an unknown mode.
  - what: [only ours raises]
    when: rotate is not None
    reason: Where no kernel takes rotate, the vendor drops it and returns the mode's result.
  - what: [backward missing aclnnRotaryPositionEmbeddingGrad, backward extra aclnnMul, backward extra aclnnMatmul,
           backward extra aclnnAdd, backward extra aclnnReduceSum, backward aclnnInplaceCopy src identity]
    when: rotate is not None
    reason: The vendor's backward ignores rotate, and gives the gradients of the mode instead.
  - what: [only ours raises]
    route: acl_op
    when: self.ndim != 4
    reason: The vendor reads a fourth size that is not there.
  - what: [output y dtype, extra Cast, extra aclnnInplaceCopy, Add y identity, aclnnAdd out identity]
    route: acl_op
    when: not self.dtype == r1.dtype == r2.dtype or self.dtype == bool
    reason: The vendor's aclop backend promotes mixed dtypes and bools, where its aclnn backend gives self's.

waive:
  soc-order: The gate is the vendor's.
  unsupported-kernel: The vendor's adapter also leaves those SoCs to the kernel, and they may have the aclop one.
