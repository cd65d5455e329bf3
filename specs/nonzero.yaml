# yaml-language-server: $schema=../generated/opspec.schema.json
op: nonzero
aten: true
doc: The indices of the elements that are not zero, one row for each, in the order of the elements.

inputs:
  self: {dtype: [float32, float16, bfloat16, float64, int8, uint8, int16, int32, int64, bool]}
where:
  - self.ndim <= 8
value_sizes:
  count: self.numel()

outputs:
  out: {shape: [count, self.ndim], dtype: int64}

op_api:
  fallback: acl_op
  steps: aclnnNonzero(self, out)
acl_op:
  steps: aclop.NonZero(self, out=out, transpose=False)
out: out

reference: aten
# Random elements are never zero.
prepare: self = self * (torch.rand(self.shape) < 0.5)
