kernels:
  aclnnScaleEach:
    params: Tensor[] xs, Scalar[] factors, out Tensor[] ys
    model: ys = [x * factor for x, factor in zip(xs, factors, strict=True)]
  aclnnNoise:
    params: int64_t seed, int64_t offset, out y
    model: y = torch.rand(y.shape, generator=torch.Generator().manual_seed(seed + 7919 * offset))
