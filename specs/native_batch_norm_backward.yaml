# yaml-language-server: $schema=../generated/opspec.schema.json
op: native_batch_norm_backward
aten: true
doc: The gradients of native_batch_norm that the mask asks for.

inputs:
  grad_out: {like: input}
  input: {shape: [_, channels, ...], dtype: [float32, float16, bfloat16]}
  weight: &vector {type: Tensor?, shape: [channels], dtype: [float32, float16, bfloat16]}
  running_mean: *vector
  running_var: {<<: *vector, min: 0}
  save_mean: {<<: *vector, shape: [saved]}
  save_invstd:
    <<: *vector
    shape: [saved]
    on_device: {when: train and soc not in Ascend950, holds: the variance, value: save_invstd**-2 - eps}
  train: bool
  eps: {type: float, samples: [1e-05, 0.1]}
  output_mask: bool[3]
let:
  mean: save_mean if train else running_mean
  variance: save_invstd if train else running_var
unsupported:
  - when: mean is None or variance is None
    message: training needs the saved statistics, and inference the running ones
where:
  - input.ndim <= 8 and (saved == channels or (saved == 0 and not train))

outputs:
  grad_input: {like: input, present_if: "output_mask[0]"}
  grad_weight: {shape: "[input.shape[1]]", dtype: float32, present_if: "output_mask[1]"}
  grad_bias: {like: grad_weight, present_if: "output_mask[2]"}

op_api:
  fallback: acl_op
  steps: |
    aclnnBatchNormBackward(grad_out, input, weight, running_mean, running_var, save_mean, save_invstd,
                           train, eps, output_mask, grad_input, grad_weight, grad_bias)
acl_op:
  steps: |
    x = to_batch_norm_layout(input, train)
    dy = to_batch_norm_layout(grad_out, train)
    scale = weight if weight is not None else input.new_ones([channels], float32)
    dscale = empty_with_format([channels], float32, grad_out)
    doffset = empty_with_format([channels], float32, grad_out)
    if x.ndim == 5:
        aclop.BN3DTrainingUpdateGrad(dy, x, mean, variance, out=[dscale, doffset], epsilon=eps)
    else:
        aclop.BNTrainingUpdateGrad(dy, x, mean, variance, out=[dscale, doffset], epsilon=eps)
    grad_input = None
    if output_mask[0]:
        dx = empty_with_format(x.shape, x.dtype, x)
        if not train:
            aclop.BNInferGrad(dy, scale, variance, out=dx, epsilon=eps)
        elif x.ndim == 5:
            aclop.BN3DTrainingReduceGrad(dy, x, dscale, doffset, scale, mean, variance, out=dx, epsilon=eps)
        else:
            aclop.BNTrainingReduceGrad(dy, x, dscale, doffset, scale, mean, variance, out=dx, epsilon=eps)
        grad_input = from_batch_norm_layout(dx, input)
    grad_weight = dscale if output_mask[1] else None
    grad_bias = doffset if output_mask[2] else None

reference: |
  dims, shape = [0, *range(2, input.ndim)], [input.shape[1]] + [1] * (input.ndim - 2)
  mean, invstd = (save_mean, save_invstd) if train else (running_mean, torch.rsqrt(running_var + eps))
  h = (input - mean.reshape(shape)) * invstd.reshape(shape)
  grad_weight, grad_bias = (grad_out * h).sum(dims), grad_out.sum(dims)
  t = grad_out - (grad_out.mean(dims, keepdim=True) + h * (grad_out * h).mean(dims, keepdim=True) if train else 0)
  grad_input = t * (invstd if weight is None else invstd * weight).reshape(shape)
prepare: |
  if train:
      save_mean, save_invstd = reference.batch_norm_stats(input, eps)
oracle: |
  rows = input.movedim(1, -1).flatten(0, -2)
  var, mean = torch.var_mean(rows, 0, correction=0) if train else (running_var, running_mean)
  scale, bias = (torch.ones(input.shape[1], dtype=input.dtype, requires_grad=True) for _ in range(2))
  scale = scale if weight is None else weight
  output = (input.movedim(1, -1) - mean) / torch.sqrt(var + eps) * scale + bias
  grad_input, grad_weight, grad_bias = torch.autograd.grad(output, [input, scale, bias], grad_out.movedim(1, -1))

differences:
  - what: [only ours raises]
    when: mean is None or variance is None
    reason: The vendor launches without the statistics, or with zeros and ones in their place.
  - what: [only vendor raises]
    route: acl_op
    when: weight is None and output_mask[1]
    reason: The vendor asks for the format of the absent weight. ATen and the aclnn backend give the gradient.
  - what: [missing ZerosLike, missing OnesLike, missing aclnnInplaceZero, missing aclnnInplaceOne]
    route: acl_op
    when: train and (running_mean is None or running_var is None)
    reason: The vendor fills stand-ins for the running statistics, which training does not read.
  - what: [extra aclnnInplaceCopy, aclnnInplaceCopy self identity, output grad_input strides]
    route: acl_op
    when: input.ndim == 5 and not train
    reason: The vendor returns grad_input with its depth and channel strides swapped. Ours is contiguous, as the fake says.

waive:
  unsupported-kernel: The vendor's adapter also leaves those SoCs to the kernel, and they may have the aclop one.
