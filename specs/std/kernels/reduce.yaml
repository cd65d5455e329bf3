# Reductions. An empty list of axes means every axis to aclnn, and by default none to aclop.
kernels:
  ReduceSum:
    params: x, axes, out y, bool keep_dims?, bool noop_with_empty_axes?

  ReduceMean:
    params: x, axes, out y, bool keep_dims?, bool noop_with_empty_axes?
