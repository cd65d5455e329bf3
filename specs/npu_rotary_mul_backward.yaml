op: npu_rotary_mul_backward
inputs:
  grad: {dtype: [float32, float16, bfloat16]}
  self: {shape: grad.shape, dtype: [float32, float16, bfloat16]}
  r1: {broadcasts_to: self.shape, dtype: [float32, float16, bfloat16]}
  r2: {like: r1}
  rotary_mode: {type: str = half, values: {half: 0, interleave: 1, quarter: 2, interleave-half: 3}}
overloads:
  default:
    let: {need_tables: r1.requires_grad or r2.requires_grad}
  masked:
    keyword_inputs: {need_tables: bool}
checks:
  - require: soc in Ascend950 or rotary_mode in ["half", "interleave"]
    message: rotary_mode must be half or interleave on this SoC, but got {rotary_mode}
outputs:
  dx: {shape: grad.shape, dtype: self.dtype}
  dr1: {shape: r1.shape, dtype: self.dtype, written_if: need_tables}
  dr2: {shape: r2.shape, dtype: self.dtype, written_if: need_tables}
op_api:
  fallback: {to: acl_op, also_when: soc < Ascend910B1}
  steps: |
    x = self if need_tables else None
    aclnnRotaryPositionEmbeddingGrad(grad.to(self.dtype), r1.to(self.dtype), r2.to(self.dtype), x, rotary_mode.number, dx, dr1, dr2)
acl_op: hand_written
