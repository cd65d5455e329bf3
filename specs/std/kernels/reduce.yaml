# Reductions. An empty list of axes means every axis to aclnn, and by default none to aclop.
kernels:
  aclnnMeanV2:
    params: self, int[] dim, bool keep_dim, bool noop_with_empty_axes, out out
    model: out = self if noop_with_empty_axes and not dim else self.mean(dim, keep_dim)

  ReduceSum:
    params: x, axes, out y, bool keep_dims?, bool noop_with_empty_axes?

  ReduceMean:
    params: x, axes, out y, bool keep_dims?, bool noop_with_empty_axes?
