# yaml-language-server: $schema=../../generated/opspec.schema.json
# Sources, in ops-nn: aclnn_rms_norm_quant.cpp, aclnn_dynamic_quant.cpp, dynamic_quant_tiling.cpp,
# swi_glu_quant_tiling_utils.h, and the kernels' *_def.cpp and pages.
# The models give the references torch's code for y's dtype: 1 is int8, 16 quint4x2, and 23 and 24 the float8s.
kernels:
  aclnnRmsNormQuant:
    params: x, gamma, beta, scale, offset, double epsilon, out y
    socs: [Ascend310P, A2, Ascend310B, A3, Ascend950]
    complete: true
    requires:
      - soc in Ascend950 or scale.dtype == x.dtype and offset.dtype == int8 and y.dtype in [int8, int32]
      - soc in Ascend950 or x.dtype == float16 or x.dtype == bfloat16 and soc in [A2, A3]
      - soc not in [Ascend310P, Ascend310B] or y.dtype == int8
      - is_soc_float(x.dtype) and are_quant_dtypes(x.dtype, scale.dtype, offset.dtype)
      - 1 <= x.ndim <= 8 and x.numel() > 0 and is_quantised(y, x) and scale.shape == offset.shape == [1]
      - gamma.shape == [x.shape[-1]] or gamma.shape == [1, x.shape[-1]]
      - gamma.dtype == x.dtype and is_like(beta, gamma)
      - soc not in Ascend310P or y.shape[-1] * itemsize(y.dtype) >= 32
    model: |
      code = {"int8": 1, "int32": 16, "float8_e5m2": 23, "float8_e4m3fn": 24}[y.acl_dtype]
      y = reference.npu_rms_norm_quant(x, gamma, beta, scale, offset, epsilon, dst_dtype=code)

  aclnnDynamicQuant:
    params: x, smooth_scales?, out y, out scale
    socs: &per_token_socs [Ascend910A, Ascend310P, A2, A3, Ascend950]
    complete: true
    requires: &per_token_rules
      - &inputs x.dtype in [float16, bfloat16] and 2 <= x.ndim <= 8 and x.shape[-1] > 0 and is_quantised(y, x)
      - &smoothing smooth_scales is None or smooth_scales.dtype == x.dtype
      - smooth_scales is None or (smooth_scales.ndim <= 2 and smooth_scales.shape[-1] == x.shape[-1])
      - is_float32_of(scale, x.shape[:-1])
      - soc in Ascend950 or y.dtype in [int8, int32]
      - soc in [A2, A3, Ascend950] or x.dtype == float16 and y.dtype == int8 and x.shape[-1] % 32 == 0
      - soc in [A2, A3, Ascend950] or smooth_scales is None
    model: |
      code = {"int8": 1, "int32": 16, "float8_e5m2": 23, "float8_e4m3fn": 24}[y.acl_dtype]
      y, scale = reference.npu_dynamic_quant(x, smooth_scales=smooth_scales, dst_type=code)

  aclnnDynamicQuantV2:
    params: x, smooth_scales?, group_index?, int64_t dst_type, out y, out scale, out offset?
    socs: *per_token_socs
    complete: true
    requires: *per_token_rules
    model: |
      if group_index is not None or offset is not None:
          raise NotImplementedError("groups and asymmetric quantisation are not modelled")
      code = {2: 1, 3: 16, 35: 23, 36: 24}[dst_type]
      y, scale = reference.npu_dynamic_quant(x, smooth_scales=smooth_scales, dst_type=code)

  aclnnDynamicQuantV3:
    params: >-
      x, smooth_scales?, group_index?, int64_t dst_type, bool symmetric, char* quant_mode,
      out y, out scale, out offset?
    socs: [Ascend950]
    complete: true
    requires: &any_mode_rules
      - *inputs
      - *smoothing
      - scale.dtype == float32 and symmetric == (offset is None)
      - quant_mode == "pertoken" or (quant_mode in ["perchannel", "pertensor"] and group_index is None)
      - smooth_scales is None or smooth_scales.shape[-1] == x.shape[-2 if quant_mode == "perchannel" else -1]
      # No elements have no largest magnitude.
      - quant_mode == "pertoken" or (x.shape[-2] if quant_mode == "perchannel" else x.numel()) > 0
    model: &any_mode_model |
      if group_index is not None or not symmetric:
          raise NotImplementedError("groups and asymmetric quantisation are not modelled")
      code = {2: 1, 3: 16, 35: 23, 36: 24}[dst_type]
      y, scale = reference.npu_dynamic_quant(x, smooth_scales=smooth_scales, dst_type=code, quant_mode=quant_mode)

  aclnnDynamicQuantV4:
    doc: dst_type_max counts only for hifloat8.
    params: >-
      x, smooth_scales?, group_index?, int64_t dst_type, bool symmetric, char* quant_mode, float dst_type_max,
      out y, out scale, out offset?
    socs: [Ascend950]
    complete: true
    requires: *any_mode_rules
    model: *any_mode_model

  aclnnSwiGluQuantV2:
    params: >-
      x, smooth_scales?, offsets?, group_index?, bool activate_left, char* quant_mode, int64_t group_list_type,
      int64_t dst_type, out y, out scale
    socs: [A2, A3, Ascend950]
    complete: true
    requires:
      - quant_mode in ["static", "dynamic"] and dst_type in [2, 29] and group_list_type in [0, 1]
      - is_soc_float(x.dtype) and y.dtype == int8 and is_float32_of(scale, x.shape[:-1])
      - x.ndim >= 2 and 0 < x.shape[-1] <= 8192 and x.shape[-1] % (4 if dst_type == 29 else 2) == 0
      # Nothing checks these two: swi_glu_quant.h and swi_glu_quant_static.h read through the null pointer.
      - smooth_scales is not None
      - offsets is not None or quant_mode == "dynamic"
      - is_group_table(smooth_scales, group_index, x, quant_mode == "static")
      - offsets is None or offsets.dtype == float32
      - offsets is None or smooth_scales is None or offsets.shape == smooth_scales.shape or quant_mode == "dynamic"
    model: |
      if group_index is not None:
          raise NotImplementedError("groups are not modelled")
      y, row_scale = reference.npu_swiglu_quant(
          x,
          smooth_scales=smooth_scales,
          offsets=offsets,
          activate_left=activate_left,
          quant_mode=int(quant_mode == "dynamic"),
          dst_type=torch.quint4x2 if dst_type == 29 else torch.int8,
      )
      scale = row_scale if quant_mode == "dynamic" else None

functions: |
  def is_group_table(table: Tensor | None, group_index: Tensor | None, x: Tensor, is_static: bool) -> bool:
      """Whether each group has a float32 for each channel of half of x. Static quantisation may have one for them all."""
      groups = 1 if group_index is None else group_index.numel()
      if table is None or table.dtype != float32:
          return False
      return table.shape == [groups, x.shape[-1] // 2] or (is_static and table.shape == [groups])
