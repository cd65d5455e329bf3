# yaml-language-server: $schema=../../generated/opspec.schema.json
# Sources, in ops-nn: ge_glu_v2_def.cpp, aclnn_geglu.cpp, ge_glu_v2_tiling.cpp and the kernel's page.
kernels:
  aclnnGeGluV3:
    params: self, int64_t dim, int64_t approximate, bool activate_left, out y, out gelu
    socs: [Ascend310P, A2, A3, Ascend950]
    complete: true
    requires:
      - is_soc_float(self.dtype) and self.ndim <= 8 and approximate in [0, 1]
      - -self.ndim <= dim < self.ndim and self.shape[dim] % 2 == 0
      - y.dtype == self.dtype and y.shape == halved(self.shape, dim) and is_like(gelu, y)
    model: y, gelu = reference.npu_geglu(self, dim, approximate, activate_left)
