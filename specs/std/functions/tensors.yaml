# Tensors that steps prepare for a launch.
functions: |
  def to_device(x: Tensor, beside: Tensor) -> Tensor:
      """A CPU scalar copied to the device that `beside` is on. Any other tensor is left alone."""
      return beside.new_scalar(x.item(), x.dtype) if x.is_cpu_scalar else x
