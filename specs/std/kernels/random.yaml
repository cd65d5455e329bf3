# Random fills. The models follow the distribution and the seed, but do not give the device's numbers.
kernels:
  aclnnInplaceNormal:
    params: inout self, float mean, float std, int64_t seed, int64_t offset
    model: |
      generator = torch.Generator().manual_seed(hash((seed, offset)))
      self = torch.empty_like(self).normal_(mean, std, generator=generator)

  aclnnInplaceUniform:
    params: inout self, double low, double high, uint64_t seed, uint64_t offset
    model: |
      generator = torch.Generator().manual_seed(hash((seed, offset)))
      self = torch.empty_like(self).uniform_(low, high, generator=generator)
