# yaml-language-server: $schema=../../generated/opspec.schema.json
# Sources: aclnn_batch_norm.cpp and aclnn_batch_norm_backward.cpp (ops-nn), aclnn_batch_norm_stats.cpp (ops-math), and
# their pages. The aclop kernels are declared from op-plugin's launches.
kernels:
  aclnnBatchNormStats:
    params: input, double eps, out mean, out invstd
    socs: [Ascend910A, A2, A3, Ascend950]
    complete: true
    requires:
      - input.dtype in [float32, float16] or (input.dtype == bfloat16 and soc in Ascend950)
      - 2 <= input.ndim <= 8 and input.shape[1] > 0
      - is_float32_of(mean, [input.shape[1]]) and is_like(invstd, mean)
    model: mean, invstd = reference.batch_norm_stats(input, eps)

  aclnnBatchNorm:
    doc: Except on the 950, `save_invstd` receives the variance.
    params: >-
      input, weight?, bias?, inout running_mean?, inout running_var?, bool training, double momentum, double eps,
      out output, out save_mean, out save_invstd
    socs: [Ascend910A, Ascend310P, A2, A3, Ascend950]
    complete: true
    requires:
      - is_soc_float(input.dtype) and 2 <= input.ndim <= 8 and is_like(output, input)
      - is_per_channel(weight, input) and is_per_channel(bias, input)
      - is_per_channel(running_mean, input) and is_per_channel(running_var, input)
      - not training or (is_per_channel(save_mean, input) and is_like(save_invstd, save_mean))
      - not training or input.numel() > 0  # A batch with no elements has no statistics.
    model: |
      output, save_mean, save_invstd, running_mean, running_var = reference.native_batch_norm(
          input, weight, bias, running_mean, running_var, training, momentum, eps
      )
      if not training:
          save_mean = save_invstd = None
      elif env.soc.name != "Ascend950":
          save_invstd = input.float().var([0, *range(2, input.ndim)], correction=0)

  # CANN's page ties the vectors' dtypes to grad_out's before the 950, yet torch_npu always passes float32 ones.
  aclnnBatchNormBackward:
    doc: Except on the 950, `save_invstd` holds the variance, as aclnnBatchNorm writes it.
    params: >-
      grad_out, input, weight?, running_mean?, running_var?, save_mean?, save_invstd?, bool training, double eps,
      bool[] output_mask, out grad_input?, out grad_weight?, out grad_bias?
    socs: [Ascend910A, A2, A3, Ascend950]
    complete: true
    requires:
      - is_soc_float(input.dtype) and 2 <= input.ndim <= 8 and is_like(grad_out, input) and len(output_mask) == 3
      - is_per_channel(weight, input) and is_per_channel(running_mean, input) and is_per_channel(running_var, input)
      - not training or (is_per_channel(save_mean, input) and is_per_channel(save_invstd, input))
      - training or (is_saved_or_empty(save_mean, input) and is_saved_or_empty(save_invstd, input))
      - not output_mask[0] or (grad_input is not None and is_like(grad_input, input))
      - not output_mask[1] or (grad_weight is not None and is_per_channel(grad_weight, input))
      - not output_mask[2] or (grad_bias is not None and is_per_channel(grad_bias, input))
      - soc not in Ascend950 or (is_float32_or_of(weight, input) and is_dtype_pair(running_mean, running_var, input))
      - soc not in Ascend950 or is_dtype_pair(save_mean, save_invstd, input)
      - grad_weight is None or grad_weight.dtype in [float32, value_or(weight, input).dtype]
      - grad_bias is None or grad_bias.dtype in [float32, value_or(weight, input).dtype]
      - grad_weight is None or grad_bias is None or grad_weight.dtype == grad_bias.dtype
    model: |
      if training and env.soc.name != "Ascend950":
          save_invstd = torch.rsqrt(save_invstd.float() + eps)
      grad_input, grad_weight, grad_bias = reference.native_batch_norm_backward(
          grad_out, input, weight, running_mean, running_var, save_mean, save_invstd, training, eps, output_mask
      )

  ReduceStdWithMean:
    params: x, mean, out y, int[] dim, bool unbiased, bool keepdim, bool invert, float epsilon
    requires: y.dtype == x.dtype
    model: |
      variance = (x - mean).square().sum(dim, keepdim) / (math.prod(x.shape[axis] for axis in dim) - unbiased)
      y = torch.rsqrt(variance + epsilon) if invert else variance.sqrt()

  BNInfer:
    params: x, scale, offset, mean, variance, out y, float epsilon
    named_slots: true
    requires: x.ndim == 4 and is_like(y, x)
    model: y = reference.native_batch_norm(x, scale, offset, mean, variance, False, 0.0, epsilon)[0]

  BNTrainingReduce: &reduce
    params: x, out sum, out square_sum, float epsilon
    named_slots: true
    requires: is_float32_of(sum, [x.shape[1]]) and is_like(square_sum, sum)
    model: |
      dims = [0, *range(2, x.ndim)]
      sum, square_sum = x.double().sum(dims), x.double().square().sum(dims)
  BN3DTrainingReduce: *reduce

  BNTrainingUpdate: &update
    params: >-
      x, sum, square_sum, scale, offset, out y, inout mean, inout variance, out batch_mean, out batch_variance,
      float epsilon, float factor
    named_slots: true
    requires:
      - is_like(y, x) and is_float32_of(scale, [x.shape[1]])
      - is_like(mean, scale) and is_like(variance, scale)
      - is_like(batch_mean, scale) and is_like(batch_variance, scale)
    model: |
      count = x.numel() // x.shape[1]
      batch_mean = sum / count
      batch_variance = (square_sum / count - batch_mean.square()).clamp(min=0)
      y = reference.native_batch_norm(x, scale, offset, batch_mean, batch_variance, False, 0.0, epsilon)[0]
      mean = torch.lerp(mean, batch_mean, factor)
      variance = torch.lerp(variance, batch_variance * count / (count - 1), factor)
  BN3DTrainingUpdate: *update

  BNTrainingUpdateGrad: &update_grad
    params: grads, x, batch_mean, batch_variance, out diff_scale, out diff_offset, float epsilon
    named_slots: true
    requires: is_like(grads, x) and is_float32_of(diff_scale, [x.shape[1]]) and is_like(diff_offset, diff_scale)
    model: |
      _, diff_scale, diff_offset = reference.native_batch_norm_backward(
          grads, x, None, batch_mean, batch_variance, None, None, False, epsilon, [False, True, True]
      )
  BN3DTrainingUpdateGrad: *update_grad

  BNTrainingReduceGrad: &reduce_grad
    params: grads, x, diff_scale, diff_offset, scale, batch_mean, batch_variance, out y, float epsilon
    named_slots: true
    requires: is_like(grads, x) and is_like(y, x)
    model: |
      shape, count = [x.shape[1]] + [1] * (x.ndim - 2), x.shape[0] * math.prod(x.shape[2:])
      invstd = torch.rsqrt(batch_variance.float() + epsilon).reshape(shape)
      h = (x.float() - batch_mean.reshape(shape)) * invstd
      y = (grads - (diff_offset.reshape(shape) + h * diff_scale.reshape(shape)) / count) * invstd * scale.reshape(shape)
  BN3DTrainingReduceGrad: *reduce_grad

  BNInferGrad:
    params: grads, scale, batch_variance, out x_backprop, float epsilon
    named_slots: true
    requires: grads.ndim == 4 and is_like(x_backprop, grads)
    model: x_backprop = grads * (scale * torch.rsqrt(batch_variance.float() + epsilon))[:, None, None]

functions: |
  def is_saved_or_empty(statistic: Tensor | None, x: Tensor) -> bool:
      """Whether inference takes this for a saved statistic, which it does not read."""
      if statistic is not None and statistic.shape == [0]:
          return is_soc_float(statistic.dtype)
      return is_per_channel(statistic, x)
