# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_add_layer_norm_backward
doc: The gradients of npu_add_layer_norm, given those of its result and of its sum.

inputs:
  dy_opt: {type: Tensor?, like: x1}
  x1: {shape: [...batch, ...norm], dtype: [float32, float16, bfloat16]}
  x2: {like: x1}
  rstd: {shape: [...batch, 1], dtype: float32}
  mean: {like: rstd}
  gamma: {shape: [...norm], dtype: x1.dtype}
  dsum_opt: {type: Tensor?, like: x1}
where:
  - 1 <= gamma.ndim and x1.ndim <= 8 and x1.numel() > 0

outputs:
  dx1: {like: x1}
  dx2: {alias: dx1}
  dgamma: {shape: gamma.shape, dtype: float32}
  dbeta: {like: dgamma}

op_api:
  fallback: acl_op
  formats: x1
  steps: |
    dy = dy_opt if dy_opt is not None else x1.new_zeros(x1.shape, x1.dtype)
    dsum = dsum_opt if dsum_opt is not None else x1.new_zeros(x1.shape, x1.dtype)
    aclnnAddLayerNormGrad(dy, x1, x2, with_rank_of(rstd, x1), with_rank_of(mean, x1), gamma, dsum, dx1, dgamma, dbeta)
acl_op:
  formats: x1
  steps: |
    dy = dy_opt if dy_opt is not None else x1.new_zeros(x1.shape, x1.dtype)
    dsum = dsum_opt if dsum_opt is not None else x1.new_zeros(x1.shape, x1.dtype)
    dx1 = empty_with_format(dy.shape, dy.dtype, dy)
    aclop.AddLayerNormGrad(dy, x1, x2, with_rank_of(rstd, x1), with_rank_of(mean, x1), gamma, dsum,
                           out=[dx1, dgamma, dbeta])

reference: |
  dims = list(range(-gamma.ndim, 0))
  shape = x1.shape[: -gamma.ndim] + (1,) * gamma.ndim
  dy = torch.zeros_like(x1) if dy_opt is None else dy_opt
  h = (x1 + x2 - mean.reshape(shape)) * rstd.reshape(shape)
  t = dy * gamma
  dz = rstd.reshape(shape) * (t - t.mean(dims, keepdim=True) - h * (t * h).mean(dims, keepdim=True))
  dx1 = dz if dsum_opt is None else dz + dsum_opt
  dgamma = (dy * h).sum_to_size(gamma.shape)
  dbeta = dy.sum_to_size(gamma.shape)
prepare: _, mean, rstd = torch.native_layer_norm(x1 + x2, gamma.shape, None, None, 1e-3)
oracle: |
  beta = torch.zeros_like(gamma, requires_grad=True)
  results = [F.layer_norm(x1 + x2, gamma.shape, gamma, beta, 1e-3), x1 + x2]
  grads = [torch.zeros_like(x1) if grad is None else grad for grad in (dy_opt, dsum_opt)]
  dx1, dx2, dgamma, dbeta = torch.autograd.grad(results, [x1, x2, gamma, beta], grads)

differences:
  - what: [extra Identity, AddLayerNormGrad mean identity, AddLayerNormGrad rstd identity]
    route: acl_op
    when: gamma.ndim > 1
    reason: To give a statistic the axes of x1, ours first takes it out of an internal format.
  - what: [aclnnAddLayerNormGrad refusal, aclnnAddLayerNormGrad mean shape, aclnnAddLayerNormGrad rstd shape,
           aclnnAddLayerNormGrad mean format, aclnnAddLayerNormGrad rstd format, AddLayerNormGrad refusal,
           AddLayerNormGrad mean shape, AddLayerNormGrad rstd shape, AddLayerNormGrad mean format,
           AddLayerNormGrad rstd format]
    when: gamma.ndim > 1
    reason: The vendor passes on mean and rstd with fewer axes than x1, which the kernel refuses.
  - what: [AddLayerNormGrad mean identity, AddLayerNormGrad rstd identity, Transpose perm shape, Transpose perm value,
           Transpose x shape, Transpose y shape, Transpose y format, extra AsStrided, missing StridedSlice,
           aclnnInplaceCopy self shape, aclnnInplaceCopy self format, aclnnInplaceCopy src shape,
           aclnnInplaceCopy src format]
    route: acl_op
    when: gamma.ndim > 1 and not (mean.is_contiguous() and rstd.is_contiguous())
    reason: torch_npu copies a strided statistic in another way once it has those further axes.

waive:
  unsupported-kernel: The vendor's adapter also leaves those SoCs to the kernel, and they may have the aclop one.
