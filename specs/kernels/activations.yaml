# yaml-language-server: $schema=../../generated/opspec.schema.json
# Sources, in ops-nn: ge_glu_v2_def.cpp and aclnn_geglu.cpp.
kernels:
  aclnnGeGluV3:
    params: self, int64_t dim, int64_t approximate, bool activate_left, out y, out gelu
    socs: [Ascend310P, A2, A3, Ascend950]
    requires:
      - y.dtype == self.dtype and gelu.dtype == self.dtype
      - is_soc_float(self.dtype) and self.ndim <= 8 and approximate in [0, 1]
    model: y, gelu = reference.npu_geglu(self, dim, approximate, activate_left)
