# Reductions. An empty list of axes means every axis to aclnn, and by default none to aclop.
kernels:
  aclnnReduceSum:
    params: self, int[] dims, bool keep_dims, dtype dtype, out out
    model: out = self.sum(dims, keep_dims, dtype=dtype)

  aclnnMean:
    params: self, int[] dim, bool keep_dim, dtype dtype, out out
    model: out = self.mean(dim, keep_dim, dtype=dtype)

  aclnnMeanV2:
    params: self, int[] dim, bool keep_dim, bool noop_with_empty_axes, out out
    model: out = self if noop_with_empty_axes and not dim else self.mean(dim, keep_dim)

  aclnnMin:
    params: self, out out
    model: out = self.min()

  aclnnMax:
    params: self, out out
    model: out = self.max()

  aclnnAll:
    params: self, int[] dim, bool keepdim, out out
    model: out = self.all(dim or None, keepdim)

  aclnnAny:
    params: self, int[] dim, bool keepdim, out out
    model: out = self.any(dim or None, keepdim)

  ReduceSum:
    params: x, axes, out y, bool keep_dims?, bool noop_with_empty_axes?
    model: |
      dims = axes.flatten().tolist()
      y = x.sum(dims, bool(keep_dims)) if dims or noop_with_empty_axes is False else x

  ReduceMean:
    params: x, axes, out y, bool keep_dims?, bool noop_with_empty_axes?
    model: |
      dims = axes.flatten().tolist()
      y = x.mean(dims, bool(keep_dims)) if dims or noop_with_empty_axes is False else x
