# yaml-language-server: $schema=../generated/opspec.schema.json
op: native_layer_norm
aten: true
doc: >-
  Normalises the last axes to a mean of 0 and a variance of 1, then scales and shifts them. It launches aclnnLayerNorm
  even under TORCH_NPU_USE_COMPATIBLE_IMPL=1, where torch_npu takes aclnnFastLayerNorm.

inputs:
  input: {shape: [...batch, ...normalized_shape], dtype: [float32, float16, bfloat16]}
  normalized_shape: {type: "SymInt[]", samples: [[8], [3, 16]]}
  weight: {type: "Tensor?", shape: normalized_shape, dtype: [float32, float16, bfloat16]}
  bias: {type: "Tensor?", shape: normalized_shape, dtype: [float32, float16, bfloat16]}
  eps: {type: float, samples: [1e-05, 0.1]}
where:
  - input.ndim <= 8 and is_dtype_pair(weight, bias, input)
checks:
  - require: len(normalized_shape) >= 1
    message: normalized_shape must not be empty
  - require: input.shape[-len(normalized_shape):] == normalized_shape
    message: the input's shape {input.shape} must end with normalized_shape {normalized_shape}
  - require: weight is None or weight.shape == normalized_shape
    message: weight must have the shape {normalized_shape}
  - require: bias is None or bias.shape == normalized_shape
    message: bias must have the shape {normalized_shape}
sizes: {batch: [[], [3], [4, 5]]}
examples:
  - input=f32[3, 8], normalized_shape=[8], weight=f32[8], bias=f32[8], eps=1e-05
  - input=f16[0, 3, 16], normalized_shape=[3, 16], weight=None, bias=None, eps=1e-05

outputs:
  output: {like: input}
  mean: {shape: "statistics_shape(input.shape, len(normalized_shape))", dtype: float32}
  rstd: {like: mean}

op_api:
  fallback: acl_op
  steps: aclnnLayerNorm(input, normalized_shape, weight, bias, eps, output, mean, rstd)
acl_op: hand_written

reference: |
  var, mean = torch.var_mean(input, list(range(-len(normalized_shape), 0)), correction=0, keepdim=True)
  rstd = torch.rsqrt(var + eps)
  output = (input - mean) * rstd * (1 if weight is None else weight) + (0 if bias is None else bias)
oracle: aten

differences:
  - what: [aclnnLayerNorm mean shape, aclnnLayerNorm rstd shape, output mean shape, output rstd shape]
    when: input.numel() == 0 and soc not in Ascend950
    reason: With no rows the vendor gives these the shape [0]. Ours keep their axes, as ATen and the kernel's page do.
  - what: [extra aclnnLayerNorm, missing aclnnFastLayerNorm]
    when: options.compatible and soc not in Ascend950
    reason: Ours keeps to one kernel, which every family has. The two take the same arguments and compute the same.
