# yaml-language-server: $schema=../../generated/opspec.schema.json
kernels:
  aclnnTopk:
    params: self, int64_t k, int64_t dim, bool largest, bool sorted, out values, out indices
    socs: &socs [Ascend910A, Ascend310P, A2, A3, Ascend950]
    requires: &rules
      - values.dtype == self.dtype and indices.dtype == int64
      - self.dtype != bool and not is_complex(self.dtype)
    model: &model values, indices = reference.topk(self, k, dim, largest, sorted)

  aclnnTopkV2:
    doc: >-
      The prototype is read from torch_npu's launches, which always pass 1 as the sixth argument. Its name here, and
      the SoCs and rules taken over from aclnnTopk, are assumptions.
    params: self, int64_t k, int64_t dim, bool largest, bool sorted, int64_t mode, out values, out indices
    socs: *socs
    requires: *rules
    model: *model
