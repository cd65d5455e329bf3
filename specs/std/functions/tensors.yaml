# Tensors that steps prepare for a launch.
functions: |
  def to_device(x: Tensor, beside: Tensor) -> Tensor:
      """A CPU scalar copied to the device that `beside` is on. Any other tensor is left alone."""
      return beside.new_scalar(x.item(), x.dtype) if x.is_cpu_scalar else x

  def plain_format(stored: format) -> format:
      """The format that an internal one is made from. Any other is its own."""
      if stored in [NCHW, NC1HWC0, FRACTAL_Z]:
          return NCHW
      if stored in [NCDHW, NDHWC, NDC1HWC0, FRACTAL_Z_3D]:
          return NCDHW
      return NHWC if stored == NHWC else ND

  def base_format(shape: list[int]) -> format:
      """The format that torch_npu gives a new tensor by its rank."""
      if len(shape) == 5:
          return NCDHW
      return NCHW if len(shape) == 4 else ND
