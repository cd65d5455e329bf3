# yaml-language-server: $schema=../generated/opspec.schema.json
op: topk
aten: true
doc: The k largest or smallest values along an axis, and their indices.
named_outputs: true

inputs:
  self: {dtype: [float32, float16, bfloat16, float64, int8, uint8, int16, int32, int64, uint16, uint32, uint64]}
  k: {type: SymInt, min: 0, max: "1 if self.ndim == 0 else self.shape[dim]"}
  dim: {type: int = -1, min: "-max(self.ndim, 1)", max: "max(self.ndim, 1) - 1"}
  largest: bool = True
  sorted: {type: bool = True, doc: "If false, the results may come in any order, and on the 950 they do."}
where:
  - self.ndim <= 8
let:
  is_scalar_copy: self.ndim == 0 and k == 0
  takes_v2: has_kernel(aclnnTopkV2) and (soc in Ascend950 or not has_kernel(aclnnTopk))
  axis: wrap_dim(dim, self.ndim)
  output_size: self.shape if self.ndim == 0 else replace(self.shape, axis, k)

outputs:
  values: {shape: output_size, dtype: self.dtype}
  indices: {like: values, dtype: int64}

op_api:
  fallback: {to: acl_op, also_when: not (is_scalar_copy or takes_v2 or has_kernel(aclnnTopk)), when_missing: []}
  steps: |
    if is_scalar_copy:
        values.copy_(self)
        indices.zero_()
    elif takes_v2:
        aclnnTopkV2(self, k, dim, largest, sorted, 1, values, indices)
    else:
        aclnnTopk(self, k, dim, largest, sorted, values, indices)
acl_op: hand_written
out: values
waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.

reference: |
  values, indices = self.sort(dim=dim, descending=largest, stable=True)
  if self.ndim:
      values, indices = values.narrow(dim, 0, k), indices.narrow(dim, 0, k)

# Distinct values, since the order of a tie is not defined.
prepare: self = torch.rand(self.shape).argsort(dim)
oracle: values, indices = self.double().topk(k, dim, largest, sorted)
canonical: |
  if not sorted and self.ndim:
      indices, order = indices.sort(dim)
      wide = values if values.is_floating_point() else values.long()  # torch cannot gather uint16 to uint64
      values = wide.gather(dim, order).to(values.dtype)
examples:
  - self=f32[3, 9], k=5, sorted=False
  - self=uint16[3, 9], k=5, sorted=False

differences:
  - what: [extra aclnnInplaceCopy, extra aclnnInplaceZero, missing aclnnInplaceZero, missing aclnnInplaceFillTensor,
           missing aclnnInplaceFillScalar, missing Fill, only vendor raises]
    when: self.ndim == 0 and k == 0
    reason: One copy does the work of the vendor's fills, and its out form wrongly wants int64 values here.
  - what: [extra aclnnTopk, missing aclnnTopkV2]
    when: soc not in Ascend950 and has_kernel(aclnnTopkV2) and has_kernel(aclnnTopk)
    reason: The vendor launches aclnnTopkV2 wherever CANN has the symbol, but only the 950 supports it.
