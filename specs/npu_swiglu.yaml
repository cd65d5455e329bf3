# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_swiglu
exposed: true
doc: Splits self in two along dim, and multiplies the second half by the SiLU of the first.

inputs:
  self: {shape: [_, ...], dtype: [float32, float16, bfloat16]}
  dim: {type: int = -1, min: -self.ndim, max: self.ndim - 1}
where:
  - self.ndim <= 8 and self.shape[dim] % 2 == 0
checks:
  - require: -self.ndim <= dim < self.ndim
    message: dim {dim} is out of range for {self.ndim} dimensions
examples:
  - self=f16[3, 64]
  - self=f32[2, 4, 8], dim=1

outputs:
  y: {shape: "halved(self.shape, dim)", dtype: self.dtype}

op_api:
  steps: aclnnSwiGlu(self, dim, y)
waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.

backward:
  self: ops.npu_swiglu_backward(grad_y, self, dim)

reference: |
  gate, value = self.tensor_split(2, dim)
  y = F.silu(gate) * value
oracle: |
  half = self.shape[dim] // 2
  y = F.glu(self.roll(half, dim), dim) * self.narrow(dim, 0, half)
