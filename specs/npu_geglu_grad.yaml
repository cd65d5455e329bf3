# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_geglu_grad
doc: The gradient of npu_geglu's product.

inputs:
  grad_output: {shape: "halved(self.shape, dim)", dtype: self.dtype}
  self: {shape: [_, ...], dtype: [float32, float16, bfloat16]}
  gelu: {like: grad_output, doc: As npu_geglu gave it.}
  dim: {type: int = -1, min: -self.ndim, max: self.ndim - 1}
  approximate: {type: int = 1, min: 0, max: 1}
  activate_left: bool = False
where:
  - self.ndim <= 8 and self.shape[dim] % 2 == 0
examples:
  - grad_output=f16[3, 8], self=f16[3, 16], gelu=f16[3, 8]

outputs:
  grad_input: {like: self}

op_api:
  steps: aclnnGeGluV3Backward(grad_output, self, gelu, dim, approximate, activate_left, grad_input)
waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.

reference: |
  left, right = self.tensor_split(2, dim)
  gate, value = (left, right) if activate_left else (right, left)
  grad_gate = torch.ops.aten.gelu_backward(grad_output * value, gate, approximate="tanh" if approximate else "none")
  parts = [grad_gate, grad_output * gelu]
  grad_input = torch.cat(parts if activate_left else parts[::-1], dim)
prepare: gelu = reference.npu_geglu(self, dim, approximate, activate_left)[1]
oracle: grad_input = torch.autograd.grad(reference.npu_geglu(self, dim, approximate, activate_left)[0], self, grad_output)[0]
