# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_swiglu_backward
doc: The gradient of npu_swiglu.

inputs:
  grad_output: {shape: "halved(self.shape, dim)", dtype: self.dtype}
  self: {shape: [_, ...], dtype: [float32, float16, bfloat16]}
  dim: {type: int = -1, min: -self.ndim, max: self.ndim - 1}
where:
  - self.ndim <= 8 and self.shape[dim] % 2 == 0 and self.numel() > 0
examples:
  - grad_output=f16[3, 32], self=f16[3, 64]
  - grad_output=f32[2, 2, 8], self=f32[2, 4, 8], dim=1

outputs:
  grad_input: {like: self}

op_api:
  steps: aclnnSwiGluGrad(grad_output, self, dim, grad_input)
waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.

reference: |
  gate, value = self.tensor_split(2, dim)
  sigmoid = gate.sigmoid()
  slope = sigmoid * (1 + gate * (1 - sigmoid))
  grad_input = torch.cat([grad_output * value * slope, grad_output * gate * sigmoid], dim)
oracle: grad_input = torch.autograd.grad(reference.npu_swiglu(self, dim), self, grad_output)[0]
