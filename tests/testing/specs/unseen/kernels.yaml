kernels:
  aclnnRenorm:
    params: self, Scalar p, int64_t dim, Scalar maxnorm, out y
