# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_add_layer_norm
doc: Adds x1 and x2, then layer-normalises the sum over gamma's axes.

inputs:
  x1: {shape: [...batch, ...norm], dtype: [float32, float16, bfloat16]}
  x2: {shape: x1.shape, dtype: [float32, float16, bfloat16]}
  gamma: {shape: [...norm], dtype: [float32, float16, bfloat16]}
  beta: {like: gamma}
  epsilon: {type: float = 1e-05, samples: [1e-05, 0.1]}
  additional_output: bool = False
let:
  sum_dtype: x1.dtype if x1.dtype == x2.dtype else float32
  stats_shape: x1.shape[:x1.ndim - gamma.ndim] + [1]
where:
  - 1 <= gamma.ndim and x1.ndim <= 8 and gamma.numel() > 0
  - x1.dtype == x2.dtype or x1.dtype == float32 or x2.dtype == float32
  - gamma.dtype in [sum_dtype, float32]
sizes:
  norm: [[16], [2, 32]]

outputs:
  y: {shape: x1.shape, dtype: sum_dtype}
  mean: {shape: stats_shape, dtype: float32, written_if: soc not in Ascend310P, differentiable: false}
  rstd: {like: mean, written_if: soc not in Ascend310P, differentiable: false}
  x: {like: y, written_if: additional_output, doc: The sum.}

op_api:
  fallback: acl_op
  formats: x1
  steps: |
    if gamma.ndim > 1:  # The kernel wants the statistics to have as many axes as x1.
        mean = x1.new_empty(statistics_shape(x1.shape, gamma.ndim), float32)
        rstd = x1.new_empty(mean.shape, float32)
    aclnnAddLayerNorm(x1, x2, gamma, beta, None, epsilon, additional_output, y, mean, rstd, x)
    if gamma.ndim > 1:
        mean = mean.view(stats_shape)
        rstd = rstd.view(stats_shape)
acl_op:
  formats: x1
  steps: |
    if gamma.ndim > 1:
        mean = x1.new_empty(statistics_shape(x1.shape, gamma.ndim), float32)
        rstd = x1.new_empty(mean.shape, float32)
    aclop.AddLayerNorm(x1, x2, gamma, beta, out=[y, mean, rstd, x],
                       epsilon=epsilon, additional_output=additional_output)
    if gamma.ndim > 1:
        mean = mean.view(stats_shape)
        rstd = rstd.view(stats_shape)

backward:
  x1, x2, gamma, beta: |  # The forward kernel takes mixed dtypes, but the backward one does not.
    ops.npu_add_layer_norm_backward(grad_y, x1.to(promote(x1.dtype, x2.dtype)), x2.to(promote(x1.dtype, x2.dtype)),
                                    rstd, mean, gamma.to(promote(x1.dtype, x2.dtype)), grad_x)

reference: |
  dims = list(range(-gamma.ndim, 0))
  x = x1 + x2
  mean = x.mean(dims, keepdim=True)
  rstd = torch.rsqrt((x - mean).square().mean(dims, keepdim=True) + epsilon)
  y = (x - mean) * rstd * gamma + beta
oracle: |
  x = torch.stack([x1, x2]).sum(0)
  y, mean, rstd = torch.native_layer_norm(x, gamma.shape, gamma, beta, epsilon)

differences:
  - what: [aclnnAddLayerNorm refusal, aclnnAddLayerNorm mean shape, aclnnAddLayerNorm rstd shape,
           aclnnAddLayerNorm mean format, aclnnAddLayerNorm rstd format, AddLayerNorm refusal, AddLayerNorm mean shape,
           AddLayerNorm rstd shape, AddLayerNorm mean format, AddLayerNorm rstd format, output mean format,
           output rstd format]
    when: gamma.ndim > 1
    reason: The vendor passes mean and rstd with fewer axes than x1, which the kernel refuses.
  - what: [backward aclnnAddLayerNormGrad refusal, backward aclnnAddLayerNormGrad mean shape,
           backward aclnnAddLayerNormGrad rstd shape, backward aclnnAddLayerNormGrad mean format,
           backward aclnnAddLayerNormGrad rstd format]
    when: gamma.ndim > 1
    reason: Its backward passes them on as they are.
  - what: [backward aclnnAddLayerNormGrad x1 dtype, backward aclnnAddLayerNormGrad x1 identity,
           backward aclnnAddLayerNormGrad x2 dtype, backward aclnnAddLayerNormGrad x2 identity,
           backward aclnnAddLayerNormGrad gamma dtype, backward aclnnAddLayerNormGrad gamma identity,
           backward aclnnAddLayerNormGrad dx dtype, backward aclnnAddLayerNormGrad dx identity,
           backward extra aclnnInplaceCopy,
           backward aclnnInplaceCopy self dtype, backward aclnnInplaceCopy self identity,
           backward aclnnInplaceCopy src dtype, backward aclnnInplaceCopy src identity]
    when: not x1.dtype == x2.dtype == gamma.dtype
    reason: The vendor's backward passes on mixed dtypes. Ours casts them to one.
  - what: [backward only ours raises]
    when: soc in Ascend310P
    reason: The vendor's backward reads mean and rstd, which the kernel leaves unwritten there.

waive:
  maybe-unwritten: The vendor's op returns four tensors, whichever of them the kernel writes.
  unsupported-kernel: The vendor's adapter also leaves those SoCs to the kernel, and they may have the aclop one.
