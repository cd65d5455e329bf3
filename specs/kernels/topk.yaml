# yaml-language-server: $schema=../../generated/opspec.schema.json
# Sources: aclnn_topk.cpp (ops-nn) and aclnnTopk.md (ops-math). For V2, only aclnnTopkV2.md.
kernels:
  aclnnTopk:
    doc: >-
      Without `sorted`, the 950 gives the results in any order, and the model in that of their indices. The 910A family
      mostly rounds float32 to float16 first, which the model does not.
    params: self, int64_t k, int64_t dim, bool largest, bool sorted, out values, out indices
    socs: [Ascend910A, Ascend310P, A2, A3, Ascend950]
    complete: true
    requires: &rules
      - values.dtype == self.dtype and indices.dtype == int64 and self.ndim <= 8
      - -max(self.ndim, 1) <= dim < max(self.ndim, 1) and 0 <= k <= (1 if self.ndim == 0 else self.shape[dim])
      - >-
        is_soc_float(self.dtype) or self.dtype in [float64, int8, uint8, int16, int32, int64]
        or (soc in Ascend950 and self.dtype in [uint16, uint32, uint64])
    model: &model |
      values, indices = reference.topk(self, k, dim, largest)
      if not sorted and self.ndim and env.soc.name == "Ascend950":
          indices, order = indices.sort(dim)
          wide = values if values.is_floating_point() else values.long()  # torch cannot gather uint16 to uint64
          values = wide.gather(dim, order).to(values.dtype)

  aclnnTopkV2:
    doc: A sort_policy of 1 keeps equal values in their order, where k is at most 32.
    params: self, int64_t k, int64_t dim, bool largest, bool sorted, int64_t sort_policy, out values, out indices
    socs: [Ascend950]
    complete: true
    requires: *rules
    model: *model
