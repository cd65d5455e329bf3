# yaml-language-server: $schema=../../generated/opspec.schema.json
kernels:
  aclnnLayerNorm:
    params: input, int[] normalized_shape, weight?, bias?, double eps, out output, out mean?, out rstd?
    socs: [Ascend910A, A2, Ascend310B, A3, Ascend950]
    requires:
      - output.dtype == input.dtype
      - input.dtype != bfloat16 or soc in [A2, A3, Ascend950]
    model: output, mean, rstd = reference.native_layer_norm(input, normalized_shape, weight, bias, eps)
