# yaml-language-server: $schema=../generated/opspec.schema.json
op: batch_norm_stats
aten: true
doc: The mean and the inverse deviation of each channel.

inputs:
  input: {shape: [_, channels, ...], dtype: [float32, float16, bfloat16]}
  eps: {type: float, samples: [1e-05, 0.1]}
let:
  axes: "[axis for axis in range(input.ndim) if axis != 1]"
checks:
  - require: input.ndim >= 2
    message: expected a tensor of at least 2 dimensions, but got {input.ndim}
where:
  - input.ndim <= 8 and channels > 0

outputs:
  mean: {shape: [channels], dtype: float32}
  invstd: {like: mean}

op_api:
  fallback: acl_op
  steps: aclnnBatchNormStats(input, eps, mean, invstd)
acl_op:
  formats: input
  steps: |
    x = dtype_cast(input, float32)
    aclop.ReduceMean(x, host(axes, int32), out=mean, keep_dims=False)
    centre = mean
    for axis in axes:
        centre = centre.unsqueeze(axis)
    aclop.ReduceStdWithMean(x, centre.expand(input.shape), out=invstd,
                            dim=axes, unbiased=False, keepdim=False, invert=True, epsilon=eps)

reference: |
  dims = [0, *range(2, input.ndim)]
  mean = input.mean(dims, keepdim=True)
  invstd = torch.rsqrt((input - mean).square().mean(dims) + eps)
oracle: _, mean, invstd = torch.native_batch_norm(input, None, None, None, None, True, 0.0, eps)

waive:
  unsupported-kernel: The vendor's adapter also leaves those SoCs to the kernel, and they may have the aclop one.
