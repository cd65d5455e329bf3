# yaml-language-server: $schema=../../generated/opspec.schema.json
# Sources, in ops-nn: ge_glu_v2_def.cpp, aclnn_geglu.cpp, ge_glu_v2_tiling.cpp, swi_glu_tiling.cpp and the kernels' pages.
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

  aclnnGeGluV3Backward:
    params: grad_output, self, gelu, int64_t dim, int64_t approximate, bool activate_left, out grad_input
    socs: [Ascend310P, A2, A3, Ascend950]
    requires:
      - is_soc_float(self.dtype) and self.ndim <= 8 and approximate in [0, 1] and is_like(grad_input, self)
      - -self.ndim <= dim < self.ndim and grad_output.shape == halved(self.shape, dim) and is_like(gelu, grad_output)
      - soc not in Ascend310P or approximate == 1

  aclnnSwiGlu:
    params: x, int64_t dim, out y
    socs: [Ascend310P, A2, A3, Ascend950]
    requires:
      - is_gated_input(x, dim) and y.dtype == x.dtype and y.shape == halved(x.shape, dim)
      - soc not in Ascend310P or x.numel() > 0

  aclnnSwiGluGrad:
    params: y_grad, x, int64_t dim, out x_grad
    socs: [Ascend310P, A2, A3, Ascend950]
    requires:
      - is_gated_input(x, dim) and x.numel() > 0 and is_like(x_grad, x)
      - y_grad.dtype == x.dtype and y_grad.shape == halved(x.shape, dim)

functions: |
  def is_gated_input(x: Tensor, dim: int) -> bool:
      """Whether this SoC's SwiGLU kernels can halve x. On the 310P each half must lie in runs of 64 bytes."""
      if not (is_soc_float(x.dtype) and -x.ndim <= dim < x.ndim and x.ndim <= 8 and x.shape[dim] % 2 == 0):
          return False
      return soc not in Ascend310P or prod(x.shape[dim:]) // 2 * itemsize(x.dtype) % 64 == 0
