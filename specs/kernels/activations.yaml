# yaml-language-server: $schema=../../generated/opspec.schema.json
kernels:
  aclnnGeGluV3:
    params: self, int64_t dim, int64_t approximate, bool activate_left, out y, out gelu
    socs: [Ascend310P, A2, A3, Ascend950]
    requires:
      - y.dtype == self.dtype and gelu.dtype == self.dtype
      - self.dtype != bfloat16 or soc not in Ascend310P
    model: y, gelu = reference.npu_geglu(self, dim, approximate, activate_left)
