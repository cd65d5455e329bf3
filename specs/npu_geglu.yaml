# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_geglu
doc: Splits self in two along dim, and multiplies one half by the GELU of the other.

inputs:
  self: {shape: [_, ...], dtype: [float32, float16, bfloat16]}
  dim: {type: int = -1, min: -self.ndim, max: self.ndim - 1}
  approximate: {type: int = 1, min: 0, max: 1, doc: "0 for the exact GELU, 1 for its tanh form."}
  activate_left: bool = False
where:
  - self.ndim <= 8 and self.shape[dim] % 2 == 0
checks:
  - require: -self.ndim <= dim < self.ndim
    message: dim {dim} is out of range for {self.ndim} dimensions
examples:
  - self=f16[3, 16]
  - self=nz(f16[32, 32])

outputs:
  y: {shape: "halved(self.shape, dim)", dtype: self.dtype}
  gelu: {like: y, differentiable: false, doc: The GELU of the activated half.}

op_api:
  steps: aclnnGeGluV3(self, dim, approximate, activate_left, y, gelu)
waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.

backward:
  self: ops.npu_geglu_grad(grad_y, self, gelu, dim, approximate, activate_left)

reference: |
  left, right = self.tensor_split(2, dim)
  gate, value = (left, right) if activate_left else (right, left)
  gelu = F.gelu(gate, approximate="tanh" if approximate else "none")
  y = gelu * value
oracle: |
  half = self.shape[dim] // 2
  x = self.roll(0 if activate_left else half, dim)
  a, b = x.narrow(dim, 0, half), x.narrow(dim, half, half)
  gelu = a * (torch.sigmoid(math.sqrt(8 / math.pi) * (a + 0.044715 * a**3)) if approximate else torch.special.ndtr(a))
  y = gelu * b

differences:
  - what: [only ours raises]
    when: self.ndim == 0
    reason: A 0-dim tensor has no axis to split, and the vendor indexes its empty shape.
