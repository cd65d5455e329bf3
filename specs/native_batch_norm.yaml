# yaml-language-server: $schema=../generated/opspec.schema.json
op: native_batch_norm
aten: true
doc: Normalises each channel, by the batch's statistics in training and by the running ones otherwise.

inputs:
  input: {shape: [_, channels, ...], dtype: [float32, float16, bfloat16]}
  weight: &vector {type: Tensor?, shape: [channels], dtype: [float32, float16, bfloat16]}
  bias: *vector
  running_mean: {<<: *vector, mutated: training, differentiable: false}
  running_var: {<<: *vector, mutated: training, min: 0, differentiable: false}
  training: bool
  momentum: {type: float, samples: [0.1, 0.7]}
  eps: {type: float, samples: [1e-05, 0.1]}
let:
  stats_dtype: float32 if training else input.dtype
where:
  - input.ndim <= 8 and (input.numel() > 0 or not training)
unsupported:
  - when: (running_mean is None) != (running_var is None) or (running_mean is None and not training)
    message: running_mean and running_var must both be given, or in training both be None
examples:
  - >-
    input=strided(f32[5, 3, 3, 4]), weight=None, bias=None, running_mean=strided(f16[3]), running_var=strided(f32[3]),
    training=True, momentum=0.1, eps=0.1
  - >-
    input=f32[2, 3, 4], weight=None, bias=None, running_mean=strided(f32[3]), running_var=strided(f32[3]),
    training=True, momentum=0.1, eps=0.1
  - >-
    input=f32[2, 3, 2, 2, 2], weight=None, bias=None, running_mean=strided(f32[3]), running_var=strided(f32[3]),
    training=True, momentum=0.1, eps=0.1

outputs:
  output: {like: input}
  save_mean: {shape: [channels], dtype: stats_dtype, written_if: training, differentiable: false}
  save_invstd:
    like: save_mean
    written_if: training
    differentiable: false
    on_device: {when: training and soc not in Ascend950, holds: the variance, value: save_invstd**-2 - eps}

op_api:
  fallback: acl_op
  steps: |
    aclnnBatchNorm(input, weight, bias, running_mean, running_var, training, momentum, eps,
                   output, save_mean, save_invstd)
acl_op:
  formats: input
  steps: |
    x = to_batch_norm_layout(input, training)
    mean = running_mean if running_mean is not None else input.new_zeros([channels], float32)
    variance = running_var if running_var is not None else input.new_ones([channels], float32)
    scale = weight if weight is not None else input.new_ones([channels], float32)
    offset = bias if bias is not None else input.new_zeros([channels], float32)
    y = empty_with_format(x.shape, x.dtype, x)
    if not training:
        aclop.BNInfer(x, scale, offset, mean, variance, out=y, epsilon=eps)
    else:
        total = empty_with_format([channels], float32, x)
        squares = empty_with_format([channels], float32, x)
        if x.ndim == 5:
            aclop.BN3DTrainingReduce(x, out=[total, squares], epsilon=eps)
        else:
            aclop.BNTrainingReduce(x, out=[total, squares], epsilon=eps)
        new_mean = dtype_cast(mean, float32)
        new_variance = dtype_cast(variance, float32)
        scale = dtype_cast(scale, float32)
        if x.ndim == 5:
            aclop.BN3DTrainingUpdate(x, total, squares, scale, offset, epsilon=eps, factor=momentum,
                                     out=[y, new_mean, new_variance, save_mean, save_invstd])
        else:
            aclop.BNTrainingUpdate(x, total, squares, scale, offset, epsilon=eps, factor=momentum,
                                   out=[y, new_mean, new_variance, save_mean, save_invstd])
        if mean.dtype != float32:
            mean.copy_(new_mean)
        if variance.dtype != float32:
            variance.copy_(new_variance)
    output = from_batch_norm_layout(y, input)

backward:
  input, weight, bias: |
    ops.native_batch_norm_backward(grad_output, input, weight, running_mean, running_var, save_mean, save_invstd,
                                   training, eps, [needs_grad(input), needs_grad(weight), needs_grad(bias)])

reference: |
  dims, shape = [0, *range(2, input.ndim)], [input.shape[1]] + [1] * (input.ndim - 2)
  save_mean = input.mean(dims) if training else running_mean
  centred = input - save_mean.reshape(shape)
  variance = centred.square().mean(dims) if training else running_var
  save_invstd = torch.rsqrt(variance + eps)
  output = centred * (save_invstd if weight is None else save_invstd * weight).reshape(shape)
  output = output if bias is None else output + bias.reshape(shape)
  if training and running_mean is not None:
      count = input.numel() // input.shape[1]
      running_mean = torch.lerp(running_mean, save_mean, momentum)
      running_var = torch.lerp(running_var, variance * count / (count - 1), momentum)
oracle: aten

differences:
  - what: [backward aclnnBatchNormBackward save_mean presence, backward aclnnBatchNormBackward save_invstd presence]
    when: not training
    reason: The vendor passes on the statistics that inference left unwritten, which the kernel does not read.
  - what: [only ours raises]
    when: (running_mean is None) != (running_var is None) or (running_mean is None and not training)
    reason: The vendor takes zeros or ones for a running statistic that is missing. ATen needs it.
  - what: [extra Cast, extra ViewCopy, extra aclnnInplaceCopy, output running_mean values, output running_var values]
    route: acl_op
    when: >-
      training and running_mean is not None and running_var is not None
      and (running_mean.dtype != float32 or running_var.dtype != float32)
    reason: The vendor updates float32 copies of narrower running statistics, and never writes them back.
  - what: [BNTrainingUpdate refusal, BNTrainingUpdate mean identity, BNTrainingUpdate variance identity,
           BN3DTrainingUpdate refusal, BN3DTrainingUpdate mean identity, BN3DTrainingUpdate variance identity,
           extra ViewCopy, extra aclnnInplaceCopy, order of AsStrided, order of Transpose]
    route: acl_op
    when: >-
      training and running_mean is not None and running_var is not None
      and not (running_mean.is_contiguous() and running_var.is_contiguous())
    reason: The vendor has the kernel write a strided running statistic as if it were contiguous.
  - what: [missing ZerosLike, missing OnesLike, missing aclnnInplaceZero, missing aclnnInplaceOne]
    route: acl_op
    when: running_mean is None or running_var is None
    reason: The vendor fills its stand-ins for the running statistics twice, and uses one pair.
  - what: [extra aclnnInplaceCopy, aclnnInplaceCopy self identity, output output strides]
    route: acl_op
    when: input.ndim == 5 and not training
    reason: The vendor returns output with its depth and channel strides swapped. Ours is contiguous, as the fake says.

waive:
  maybe-unwritten: ATen's schema returns the statistics in inference too, where nothing reads them.
  unsupported-kernel: The vendor's adapter also leaves those SoCs to the kernel, and they may have the aclop one.
