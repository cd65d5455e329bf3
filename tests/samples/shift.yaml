op: shift
overloads:
  Tensor:
    inputs: {other: {broadcasts_to: self.shape, dtype: self.dtype}}
    out: out
    inplace: Tensor
    backward:
      self: grad_result
      other: grad_result.sum_to_size(other.shape)
  Scalar:
    inputs: {other: float}
    op_api:
      steps: |
        shifted = ops.scale(self, factor=1.0)
        result = shifted + other
    acl_op: none
inputs:
  self: {shape: [_, ...], dtype: [float32]}
outputs:
  result: {like: self}
op_api:
  fallback: {to: acl_op, also_when: soc in Ascend310B}
  steps: aclnnAdd(self, other, 1, result)
acl_op:
  formats: self
  steps: aclop.Add(self, other, out=result)
reference: result = self + other
oracle: result = torch.sub(self, -other)
