# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_rotary_mul_backward
doc: The gradients of npu_rotary_mul. Those of the tables r1 and r2 are written only if one of them needs its own.

inputs:
  grad: {shape: self.shape, dtype: [float32, float16, bfloat16]}
  self: {shape: [..., D], dtype: [float32, float16, bfloat16]}
  r1: {broadcasts_to: self.shape, dtype: [float32, float16, bfloat16]}
  r2: {shape: r1.shape, dtype: [float32, float16, bfloat16]}
  rotary_mode: {type: str = half, values: {half: 0, interleave: 1, quarter: 2, interleave-half: 3}}
checks:
  - require: soc in Ascend950 or rotary_mode in ["half", "interleave"]
    message: rotary_mode must be half or interleave on this SoC, but got {rotary_mode}
where:
  - 3 <= self.ndim <= 4 and r1.ndim == self.ndim and r1.shape[-1] == D
  - D % (4 if rotary_mode == "quarter" else 2) == 0
sizes:
  D: [8, 64]

outputs:
  dx: {shape: grad.shape, dtype: self.dtype}
  dr1: {shape: r1.shape, dtype: self.dtype, written_if: need_tables}
  dr2: {shape: r2.shape, dtype: self.dtype, written_if: need_tables}

op_api:
  fallback: {to: acl_op, also_when: soc < Ascend910B1}
  steps: |
    x = self if need_tables else None
    aclnnRotaryPositionEmbeddingGrad(grad.to(self.dtype), r1.to(self.dtype), r2.to(self.dtype), x,
                                     rotary_mode.number, dx, dr1, dr2)
acl_op:
  formats: self
  steps: |
    require(turn == "half", f"the aclop backend has only the half mode, but got {turn}")
    require(self.ndim == r1.ndim == r2.ndim == 4,
            f"the aclop backend takes 4 dimensions, but got {self.ndim}, {r1.ndim} and {r2.ndim}")
    axes = [axis for axis in range(4) if r1.shape[axis] != self.shape[axis]]
    if D % 64 == 0 and prod([self.shape[axis] for axis in axes]) <= 1024:
        dr1 = empty_with_format(r1.shape, r1.dtype, r1)
        dr2 = empty_with_format(r2.shape, r2.dtype, r2)
        aclop.RotaryMulGrad(self, r1, r2, grad, out=[dx, dr1, dr2], need_backward=need_tables)
    else:
        self_grad = self * grad
        r1_grad = r1 * grad
        halves = (r2 * grad).chunk(2, -1)
        dx = (cat([halves[1], halves[0] * -1], 3) + r1_grad).to(self.dtype)
        dr2 = (rotate_half(self) * grad).sum(axes, True)
        dr1 = self_grad.sum(axes, True)
    dr1 = dr1.to(self.dtype)
    dr2 = dr2.to(self.dtype)

reference: |
  x = torch.cat([self[..., 0::2], self[..., 1::2]], -1) if rotary_mode == "interleave-half" else self
  width = {"interleave": 1, "quarter": x.shape[-1] // 4}.get(rotary_mode, x.shape[-1] // 2) or 1
  a, b = x.unflatten(-1, (-1, 2, width)).unbind(-2)
  da, db = (grad * r2).unflatten(-1, (-1, 2, width)).unbind(-2)
  dx = grad * r1 + torch.stack([db, -da], -2).flatten(-3)
  dx = torch.stack(dx.chunk(2, -1), -1).flatten(-2) if rotary_mode == "interleave-half" else dx
  dr1 = (grad * x).sum_to_size(r1.shape)
  dr2 = (grad * torch.stack([-b, a], -2).flatten(-3)).sum_to_size(r2.shape)
oracle: dx, dr1, dr2 = torch.autograd.grad(reference.npu_rotary_mul(self, r1, r2, rotary_mode), [self, r1, r2], grad)

overloads:
  default:
    let: {need_tables: r1.requires_grad or r2.requires_grad, turn: rotary_mode}
    examples:
      - >-
        grad=f16[2, 3, 2, 8], self=f16[2, 3, 2, 8], r1=grad(f16[1, 3, 1, 8]), r2=f16[1, 3, 1, 8],
        rotary_mode="interleave"
      - grad=f32[2, 3, 2, 8], self=f16[2, 3, 2, 8], r1=f32[1, 3, 1, 8], r2=f32[1, 3, 1, 8]
      - grad=f16[2, 3, 2, 8], self=f16[2, 3, 2, 8], r1=grad(f16[2, 3, 2, 8]), r2=grad(f16[2, 3, 2, 8])
      - grad=f16[2, 3, 2, 64], self=f16[2, 3, 2, 64], r1=grad(f32[1, 3, 1, 64]), r2=f32[1, 3, 1, 64]
    differences:
      - what: [only ours raises]
        when: soc in Ascend950 and rotary_mode not in ["half", "interleave", "quarter", "interleave-half"]
        reason: The vendor launches with an undefined number for an unknown mode.
      - what: [RotaryMulGrad need_backward value, output dr1 values, output dr2 values]
        route: acl_op
        when: r1.requires_grad != r2.requires_grad
        reason: The vendor's aclop backend writes neither table's gradient unless both are needed.
      - what: [output dr1 shape, output dr2 shape, missing ReduceSum, missing aclnnReduceSum, Mul y identity,
               aclnnMul out identity, output dr1 format, missing ZerosLike, missing aclnnInplaceZero]
        route: acl_op
        when: r1.shape == self.shape
        reason: With nothing broadcast, the vendor sums over an empty list of axes, which means all of them.
      - what: [output dx dtype, output dr1 dtype, output dr2 dtype, extra Cast, extra aclnnInplaceCopy,
               Add y identity, aclnnAdd out identity, ReduceSum y identity, aclnnReduceSum out identity,
               RotaryMulGrad dr1 identity, RotaryMulGrad dr2 identity,
               ZerosLike x identity, ZerosLike y identity]
        route: acl_op
        when: not self.dtype == grad.dtype == r1.dtype == r2.dtype
        reason: The vendor's aclnn backend gives every gradient self's dtype, and its aclop backend does not.
  masked:  # For autograd, since requires_grad is false inside a compiled graph.
    keyword_inputs:
      need_tables: bool
      rotate: {type: Tensor? = None, shape: [D, D], dtype: self.dtype}
    let:
      turn: rotary_mode if rotate is None else "rotate"
    op_api:
      fallback: {to: acl_op, also_when: soc < Ascend910B1}
      steps: |
        dy = grad.to(self.dtype)
        cos = r1.to(self.dtype)
        sin = r2.to(self.dtype)
        if rotate is None:
            aclnnRotaryPositionEmbeddingGrad(dy, cos, sin, self if need_tables else None, rotary_mode.number, dx, dr1, dr2)
        else:
            # No kernel has this gradient.
            dx = dy * cos + aten.matmul(dy * sin, rotate.transpose(0, 1))
            if need_tables:
                dr1 = (dy * self).sum_to_size(r1.shape)
                dr2 = (dy * aten.matmul(self, rotate)).sum_to_size(r2.shape)
    examples: f32[2, 3, 2, 8], f32[2, 3, 2, 8], f32[1, 3, 1, 8], f32[1, 3, 1, 8], need_tables=True, rotate=f32[8, 8]
    reference: |
      dx, dr1, dr2 = reference.npu_rotary_mul_backward(grad, self, r1, r2, rotary_mode)
      if rotate is not None:
          dx = grad * r1 + (grad * r2) @ rotate.T
          dr1, dr2 = (grad * self).sum_to_size(r1.shape), (grad * (self @ rotate)).sum_to_size(r2.shape)
    oracle: |
      y = reference.npu_rotary_mul(self, r1, r2, rotary_mode, rotate)
      dx, dr1, dr2 = torch.autograd.grad(y, [self, r1, r2], grad)

waive:
  maybe-unwritten: The vendor's op returns three tensors. Autograd reads only those that it asked for.
  soc-order: The gate is the vendor's.
  unsupported-kernel: The vendor's adapter also leaves those SoCs to the kernel, and they may have the aclop one.
