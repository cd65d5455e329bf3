# Kernels of ATen ops that cannot take the op's reference as their model: they have other arguments, or share the op.
kernels:
  aclnnLogSoftmax:
    params: self, int64_t dim, out out
    model: out = torch.log_softmax(self, dim, dtype=out.dtype)

  aclnnLogSoftmaxBackward:
    params: grad_output, output, int64_t dim, out out
    model: out = grad_output - output.exp() * grad_output.sum(dim, keepdim=True)

  aclnnCdist:
    params: x1, x2, float p, int64_t compute_mode, out out
    model: out = torch.cdist(x1.double(), x2.double(), p)

  aclnnCumprod:
    params: input, Scalar dim, dtype dtype, out out
    model: out = torch.cumprod(input.to(dtype), dim)

  aclnnSearchSorted:
    params: sorted_sequence, self, bool out_int32, bool right, sorter?, out out
    model: out = torch.searchsorted(sorted_sequence, self, right=right, sorter=sorter)

  aclnnSearchSorteds:
    params: sorted_sequence, Scalar self, bool out_int32, bool right, sorter?, out out
    model: out = torch.searchsorted(sorted_sequence, self, right=right, sorter=sorter)

  aclnnSvd:
    params: input, bool full_matrices, bool compute_uv, out sigma, out u, out v
    model: |
      wide = input.to(torch.promote_types(input.dtype, torch.float32))
      u, sigma, vh = torch.ops.aten._linalg_svd(wide, full_matrices, compute_uv)
      v = vh.mT if compute_uv else vh

  aclnnLerp:
    params: self, end, weight, out out
    model: out = torch.lerp(self, end, weight)

  aclnnInplaceLerp:
    params: inout self, end, weight
    model: self = torch.lerp(self, end, weight)

  aclnnLogicalAnd:
    params: self, other, out out
    model: out = torch.logical_and(self, other)

  aclnnInplaceLogicalAnd:
    params: inout self, other
    model: self = torch.logical_and(self, other)
