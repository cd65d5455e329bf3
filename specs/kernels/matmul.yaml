# yaml-language-server: $schema=../../generated/opspec.schema.json
# Sources: aclnnQuantMatmulV5.md (ops-nn), aclnn_grouped_matmul.cpp (ops-transformer), and for the 950,
# aclnnGroupedMatmulV5.md in a newer ops-transformer. None is complete: these are the limits in which the SoCs differ.
# The models are the simulator's.
kernels:
  aclnnQuantMatmulV5: &quant_matmul
    params: >-
      x1, x2, x1_scale?, x2_scale?, y_scale?, x1_offset?, x2_offset?, y_offset?, bias?, bool transpose_x1,
      bool transpose_x2, int64_t group_size, out y
    socs: [Ascend310P, A2, A3, Ascend950]
    requires:
      - soc in Ascend950 or (x1.dtype in [int8, int32] and x2.dtype in [int8, int32])
      - soc not in Ascend950 or x1.dtype != int8 or x2.dtype != int32
      - soc not in Ascend310P or (x1.dtype == x2.dtype == int8 and y.dtype in [int8, float16])
      - soc in Ascend950 or x2.dtype != int8 or x2_scale is None or not is_packed_scale(x2_scale) or y.dtype != bfloat16
      - >-
        soc in Ascend950 or x2.dtype != int8 or x2_scale is None or x2_scale.ndim == 1
        or (is_transposed(x2) and x2.shape[-2] % 512 == 0 and x2.shape[-1] % 256 == 0)

  aclnnQuantMatmulWeightNz: *quant_matmul

  aclnnGroupedMatmul:
    params: >-
      Tensor[] x, Tensor[] weight, Tensor[] bias?, Tensor[] scale?, Tensor[] offset?, Tensor[] antiquant_scale?,
      Tensor[] antiquant_offset?, int[] group_list?, int64_t split_item, out Tensor[] y
    socs: [A2, A3, Ascend950]
    requires: x[0].dtype in [float32, float16, bfloat16, int8]

  aclnnGroupedMatmulV4:
    params: >-
      Tensor[] x, Tensor[] weight, Tensor[] bias?, Tensor[] scale?, Tensor[] offset?, Tensor[] antiquant_scale?,
      Tensor[] antiquant_offset?, Tensor[] per_token_scale?, group_list?, Tensor[] activation_input?,
      Tensor[] activation_quant_scale?, Tensor[] activation_quant_offset?, int64_t split_item, int64_t group_type,
      int64_t group_list_type, int64_t act_type, out Tensor[] y, out Tensor[] before_activation?, out Tensor[] y_scale?
    socs: &grouped_socs [Ascend310P, A2, A3, Ascend950]
    requires: &grouped_rules
      - group_list_type in [0, 1, 2] and act_type in [0, 1, 2, 4, 5]
      - soc in Ascend950 or x[0].dtype in [float32, float16, bfloat16, int8, int32]
      - soc not in Ascend950 or x[0].dtype != int32
      - soc in Ascend950 or bias is None or all(each.dtype != bfloat16 for each in bias)
      - soc not in Ascend310P or (x[0].dtype == weight[0].dtype == float16 and len(weight) == 1 and group_type == 0)
      - soc not in Ascend310P or y[0].shape[-1] % 16 == 0

  aclnnGroupedMatmulV5:
    params: >-
      Tensor[] x, Tensor[] weight, Tensor[] bias?, Tensor[] scale?, Tensor[] offset?, Tensor[] antiquant_scale?,
      Tensor[] antiquant_offset?, Tensor[] per_token_scale?, group_list?, Tensor[] activation_input?,
      Tensor[] activation_quant_scale?, Tensor[] activation_quant_offset?, int64_t split_item, int64_t group_type,
      int64_t group_list_type, int64_t act_type, int[] tuning_config?, out Tensor[] y, out Tensor[] before_activation?,
      out Tensor[] y_scale?
    socs: *grouped_socs
    requires: *grouped_rules

  aclnnGroupedMatmulWeightNz:
    params: >-
      Tensor[] x, Tensor[] weight, Tensor[] bias?, Tensor[] scale?, Tensor[] offset?, Tensor[] antiquant_scale?,
      Tensor[] antiquant_offset?, Tensor[] per_token_scale?, group_list?, Tensor[] activation_input?,
      Tensor[] activation_quant_scale?, Tensor[] activation_quant_offset?, int64_t split_item, int64_t group_type,
      int64_t group_list_type, int64_t act_type, int[] tuning_config?, int64_t quant_group_size, out Tensor[] y,
      out Tensor[] before_activation?, out Tensor[] y_scale?
    socs: *grouped_socs
    requires: *grouped_rules
