# yaml-language-server: $schema=../../generated/opspec.schema.json
# Sources, in ops-nn: aclnn_layer_norm.cpp, the kernel's page, and layer_norm_v4_def.cpp, which adds the 310P.
kernels:
  aclnnLayerNorm:
    params: input, int[] normalized_shape, weight?, bias?, double eps, out output, out mean?, out rstd?
    socs: [Ascend910A, Ascend310P, A2, Ascend310B, A3, Ascend950]
    complete: true
    requires:
      - input.dtype in [float32, float16] or (input.dtype == bfloat16 and soc in [A2, A3, Ascend950])
      - is_like(output, input) and is_dtype_pair(weight, bias, input)
      - 1 <= len(normalized_shape) <= input.ndim <= 8 and input.shape[-len(normalized_shape):] == normalized_shape
      - (weight is None or weight.shape == normalized_shape) and (bias is None or bias.shape == normalized_shape)
    model: output, mean, rstd = reference.native_layer_norm(input, normalized_shape, weight, bias, eps)
