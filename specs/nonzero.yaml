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
  steps: |
    # The kernel reports no size for a result without elements, so the one value of a 0-dim tensor is read here.
    if self.ndim == 0:
        out = self.new_empty([0 if float(self.read()) == 0 else 1, 0], int64)
    aclnnNonzero(self, out)
acl_op:
  formats: self
  steps: |
    if self.ndim == 0:
        out = self.new_empty([0 if float(self.read()) == 0 else 1, 0], int64)
    aclop.NonZero(self, out=out, transpose=False)
out:
  overload: out
  differences:
    - what: [output out shape, aclnnInplaceCopy self shape, missing aclnnInplaceCopy, missing ViewCopy]
      when: not out.is_contiguous()
      reason: The vendor works on a copy of such a target, and copies the rows back without resizing it.
    - what: [output out shape, aclnnInplaceCopy self shape, missing ViewCopy]
      route: acl_op
      when: out.numel() > self.numel() * self.ndim
      reason: On this route the vendor does the same with a target that is larger than the most that it could need.
    - what: [output out format, NonZero out format, NonZero out identity, missing Identity, order of Identity,
             AsStrided x format, ViewCopy dst format, ViewCopy y format]
      route: acl_op
      reason: The vendor casts the target to the format of self. Ours keeps the format that the caller chose.

reference: aten
oracle: |
  places = torch.ones(self.shape).nonzero()
  out = places[self.flatten() != 0]
examples:
  - self=values(f32[4], [0, 1, 0, 2]), out=strided(int64[4, 1])
  - self=values(f32[], [0])
  - self=values(f32[], [3])
