# yaml-language-server: $schema=../../generated/opspec.schema.json
# Sources, in ops-nn: aclnn_layer_norm.cpp, the kernel's page, and layer_norm_v4_def.cpp, which adds the 310P.
kernels:
  aclnnLayerNorm:
    params: input, int[] normalized_shape, weight?, bias?, double eps, out output, out mean?, out rstd?
    socs: [Ascend910A, Ascend310P, A2, Ascend310B, A3, Ascend950]
    requires:
      - output.dtype == input.dtype and input.ndim <= 8
      - input.dtype != bfloat16 or soc in [A2, A3, Ascend950]
      - weight is None or weight.dtype in [input.dtype, float32]
      - bias is None or bias.dtype in [input.dtype, float32]
      - weight is None or bias is None or weight.dtype == bias.dtype
    model: output, mean, rstd = reference.native_layer_norm(input, normalized_shape, weight, bias, eps)
