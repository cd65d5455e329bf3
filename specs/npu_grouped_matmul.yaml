# yaml-language-server: $schema=../generated/opspec.schema.json
op: npu_grouped_matmul
exposed: true
doc: >-
  Several matmuls in one launch, as a layer of experts needs. Each gives x @ weight + bias, or for quantised operands
  act((x @ weight + bias) * scale * per_token_scale), or for a quantised weight alone
  x @ ((weight + antiquant_offset) * antiquant_scale) + bias.

inputs:
  x:
    type: "Tensor[]"
    dtype: &operands [float16, bfloat16, float32, int8, int32, float8_e4m3fn, float8_e5m2, uint8]
    doc: A tensor for each group, or one matrix that group_list divides. An int32 holds eight int4 values.
  weight: {type: "Tensor[]", dtype: *operands, doc: "A matrix for each group, or one [groups, K, N]. It may be transposed, or in NZ."}
keyword_inputs:
  bias:
    type: "Tensor[]? = None"
    dtype: [float16, bfloat16, float32, int32]
    doc: >-
      [N] for each group, and stacked if the weights are, as are the next four. For int8 by int4 the kernel multiplies x - 8,
      and this must make up for that: it is 8 times the sum of each scaled column of the weight.
  scale:
    type: "Tensor[]? = None"
    dtype: [float32, bfloat16, int64, uint64, float8_e8m0fnu, uint8]
    doc: "[N]. For int4 it may be [G, N], for blocks of float8 [K / 128, N / 128], and for MX it is [K / 64, N, 2]."
  offset: {type: "Tensor[]? = None", dtype: float32, doc: "For int8 by int4, [1, N]. It is added to the scaled weight."}
  antiquant_scale: {type: "Tensor[]? = None", dtype: [float16, bfloat16], doc: "[N]. For int4 it may be [G, N]."}
  antiquant_offset: {type: "Tensor[]? = None", dtype: [float16, bfloat16]}
  per_token_scale:
    type: "Tensor[]? = None"
    dtype: [float32, float8_e8m0fnu, uint8]
    doc: "One tensor, [M]. For blocks of float8 it is [M, K / 128], and for MX [M, K / 64, 2]."
  group_list: {type: Tensor? = None, dtype: int64, doc: See group_list_type. Rows after the last group are not written.}
  activation_input: "Tensor[]? = None"
  activation_quant_scale: "Tensor[]? = None"
  activation_quant_offset: "Tensor[]? = None"
  split_item: {type: int? = 0, samples: [0, 1, 2, 3], doc: "0 and 1 give a result for each group, and 2 and 3 one for all."}
  group_type:
    type: int? = None
    samples: [-1, 0, 2]
    doc: "-1: the products are unrelated. 0: the groups are runs of x's rows. 2: they are runs of the terms, and x is transposed."
  group_list_type:
    type: int? = 0
    samples: [0, 1, 2]
    doc: "0: where each group ends. 1: its size. 2: pairs of a group and its size, in the order of the rows."
  act_type: {type: int? = 0, samples: [0, 1, 2, 4, 5], doc: "0: none. 1: ReLU. 2: GELU's tanh form. 4: fast GELU. 5: SiLU."}
let:
  split: value_or(split_item, 0)
  joins: split >= 2
  list_kind: value_or(group_list_type, 0)
  activation: value_or(act_type, 0)
  biases: value_or(bias, [])
  scales: value_or(scale, [])
  offsets: value_or(offset, [])
  weight_scales: value_or(antiquant_scale, [])
  weight_offsets: value_or(antiquant_offset, [])
  token_scales: value_or(per_token_scale, [])
  columns: "[column_count(x[0], each) for each in weight]"
  M: total_rows(x)
  is_plain: x[0].dtype in [float32, float16, bfloat16] and weight[0].dtype == x[0].dtype
  is_weight_only: x[0].dtype in [float16, bfloat16] and weight[0].dtype in [int8, int32]
  is_int8: x[0].dtype == weight[0].dtype == int8
  has_reserved_inputs: >-
    len(value_or(activation_input, [])) + len(value_or(activation_quant_scale, []))
    + len(value_or(activation_quant_offset, [])) > 0

overloads:
  default:
    keyword_inputs:
      tuning_config: {type: "int[]? = None", min: 0, samples: [[2]], doc: "Hints, such as the rows that a group is likely to have."}
      output_dtype: {type: int? = None, samples: [float16, bfloat16, int32], doc: x's by default.}
      x_dtype: {type: int? = None, samples: [float4_e2m1], doc: What a uint8 tensor holds. So for the next three.}
      weight_dtype: {type: int? = None, samples: [float4_e2m1, hifloat8]}
      scale_dtype: {type: int? = None, samples: [float8_e8m0]}
      per_token_scale_dtype: {type: int? = None, samples: [float8_e8m0]}
    let:
      axis: given(group_type)
      x_type: list_type(x, x_dtype)
      weight_type: list_type(weight, weight_dtype)
      scale_type: list_type(scales, scale_dtype)
      token_type: list_type(token_scales, per_token_scale_dtype)
      y_dtype: x[0].dtype if output_dtype is None else storage_dtype(acl_dtype(output_dtype))
      listed: 0 if group_list is None else group_list.shape[0]
      K: term_count(x[0])
      is_mixed: x[0].dtype == int8 and weight[0].dtype == int32
      is_int4: x[0].dtype == weight[0].dtype == int32
      is_mx: scale_type == acl_dtype(float8_e8m0fnu)
      is_narrow_float: is_mx_pair(x_type, weight_type) and (is_mx or weight_type != float4_e2m1)
      scale_groups: term_groups(scales, weight)
      labels_fit: >-
        all_hold(x, x_type) and all_hold(weight, weight_type) and all_hold(scales, scale_type)
        and all_hold(token_scales, token_type)
    checks:
      - require: group_type is not None and group_type in [NO_GROUPS, GROUPS_OF_ROWS, GROUPS_OF_TERMS]
        message: group_type must be given, as -1, 0 or 2
        code: VALUE
      - &has_operands
        require: len(x) > 0 and len(weight) > 0 and group_count(weight) > 0
        message: x must have a tensor, and weight a group
      - &has_split
        require: 0 <= split <= 3
        message: split_item must be from 0 to 3, but got {split}
      - require: joins or listed > 0 or len(x) == group_count(weight)
        message: a result for each group needs an x for each, but there are {len(x)} for {group_count(weight)} groups
      - require: x_type != float4_e2m1 or weight_type != float4_e2m1 or x[0].shape[1] != 1
        message: a product of float4 values needs more than 2 terms
        code: VALUE
      - require: axis != GROUPS_OF_TERMS or not joins or len(x) > 1 or group_count(weight) == 1
        message: groups of terms with one result need one matrix as their weight
      - require: labels_fit
        message: each list needs one dtype, which its code must name. A uint8 needs the code of float4_e2m1 or float8_e8m0
        code: TYPE
      - require: output_dtype is None or y_dtype in [float32, float16, bfloat16, int8, int32]
        message: output_dtype must be float32, float16, bfloat16, int8 or int32
        code: TYPE
    unsupported:
      - &reserved
        when: has_reserved_inputs
        message: activation_input, activation_quant_scale and activation_quant_offset are reserved, and no kernel takes them
      - when: not joins and listed > 0
        message: a result for each group needs a group_list of ints, since CANN does not take a tensor for that
      - when: not joins and axis == GROUPS_OF_TERMS
        message: groups of terms with a result each are not supported, since torch_npu needs the group_list that CANN forbids there
      - when: axis == GROUPS_OF_TERMS and not is_plain
        message: quantised groups of terms are not supported, as the reference does not cover them
      - when: is_unread_packing(x[0], x_type) or is_unread_packing(weight[0], weight_type)
        message: hifloat8, and float8 in uint8 tensors, are not supported, as the reference does not decode them
      - when: x[0].dtype != float32 and weight[0].dtype == float32 or x[0].dtype in [float16, bfloat16] and weight[0].dtype == uint8
        message: float4 weights are supported only in uint8 and with MX scales on both sides, as the reference covers no others
    where:
      - are_group_operands(x, weight)
      # The arrangement
      - joins == (axis != NO_GROUPS) and (group_list is None or group_list.shape == ([listed, 2] if list_kind == 2 else [listed]))
      - joins or (group_list is None and not is_stacked(weight))
      - not joins or (x[0].ndim == 2 and min(columns) == max(columns))
      - axis != GROUPS_OF_ROWS or (listed == group_count(weight) or (group_list is None and len(x) > 1))
      - axis != GROUPS_OF_ROWS or is_stacked(weight) or len(weight) > 1
      - axis != GROUPS_OF_TERMS or (len(x) == 1 and weight[0].ndim == 2 and 0 < listed <= 1024 and len(biases) == 0)
      - axis != GROUPS_OF_TERMS or (is_transposed(x[0]) and not is_transposed(weight[0]))
      - list_kind in [0, 1] or (list_kind == 2 and is_int8 and len(x) == 1 and joins)
      # What each kind of product takes
      - is_plain or is_weight_only or is_int8 or is_mixed or is_int4 or is_narrow_float
      - &biases are_per_column(biases, weight, columns, [])
      - &unscaled not (is_plain or is_weight_only) or (y_dtype == x[0].dtype and len(scales) + len(token_scales) == 0)
      - &float_bias not (is_plain or is_weight_only) or is_float_bias(biases, x[0].dtype)
      - &weight_only (len(weight_scales) > 0) == is_weight_only and (len(weight_offsets) == 0 or is_weight_only)
      - &weight_dtypes all_have(weight_scales, x[0].dtype) and all_have(weight_offsets, x[0].dtype)
      - are_per_column(weight_scales, weight, columns, term_groups(weight_scales, weight) if weight[0].dtype == int32 else [])
      - are_per_column(weight_offsets, weight, columns, term_groups(weight_scales, weight))
      - divide_terms(term_groups(weight_scales, weight), x)
      - &int8_bias not is_int8 or (all_have(biases, int32) and are_per_column(scales, weight, columns, []))
      - &int8_scales not is_int8 or takes_int8_scales(scales, len(token_scales) > 0, y_dtype)
      - activation == 0 or (activation in [1, 2, 4, 5] and is_int8 and is_floating(y_dtype))
      - len(token_scales) == 0 or (len(token_scales) == len(x) == 1 and joins)
      - is_narrow_float or all(is_float32_of(each, [M]) or (is_mixed and is_float32_of(each, [M, 1])) for each in token_scales)
      - not (is_mixed or is_int4 or is_narrow_float) or (is_stacked(weight) and len(scales) == 1)
      - not (is_mixed or is_int4) or (is_packed_scale(scales[0]) and are_per_column(scales, weight, columns, scale_groups))
      - not (is_mixed or is_int4) or (y_dtype in [float16, bfloat16] and not is_transposed(weight[0]))
      - not is_int4 or (len(biases) == 0 and divide_terms(scale_groups, x))
      - not is_mixed or (list_kind == 1 and len(biases) == len(token_scales) == 1 and all_have(biases, float32))
      - not is_mixed or scale_groups == [1] or (K % INT4_GROUP == 0 and K <= 18432 and scale_groups == [K // INT4_GROUP])
      - len(offsets) == 0 or (is_mixed and scale_groups == [1] and y_dtype == float16 and are_per_column(offsets, weight, columns, [1]))
      - not is_narrow_float or (len(token_scales) == 1 and token_type == scale_type and y_dtype in [float32, float16, bfloat16])
      - not is_narrow_float or are_narrow_float_scales(token_scales[0], scales[0], is_mx, listed, [M, columns[0], K])
      - not is_narrow_float or (all_have(biases, float32) and (len(biases) == 0 or scales[0].ndim != 3))
    examples:
      - "[f16[7, 8]], [f16[3, 8, 16]], bias=[f16[3, 16]], group_list=int64[3], split_item=2, group_type=0"
      - "[f32[2, 3, 4], f32[1, 5, 6]], [f32[4, 5], f32[6, 3]], bias=[f32[5], f32[3]], group_type=-1"
      - "[bf16[2, 4], bf16[3, 6]], [bf16[4, 5], bf16[6, 5]], split_item=3, group_type=0"
      - "[transposed(f32[4, 7])], [f32[7, 5]], group_list=int64[3], split_item=2, group_type=2, group_list_type=1"
      - >-
        [int8[7, 32]], [nz(int8[3, 32, 32])], bias=[int32[3, 32]], scale=[bf16[3, 32]], per_token_scale=[f32[7]],
        group_list=int64[3, 2], split_item=3, group_type=0, group_list_type=2, act_type=5, output_dtype=bfloat16
      - "[int8[7, 8]], [int8[8, 4], int8[8, 4]], scale=[int64[4], int64[4]], group_list=int64[2], split_item=2, group_type=0"
      - "[int8[3, 8]], [int8[8, 4]], scale=[f32[4]], group_type=-1, act_type=2, output_dtype=float16"
      - >-
        [f16[7, 12]], [int32[3, 12, 1]], antiquant_scale=[f16[3, 2, 8]], antiquant_offset=[f16[3, 2, 8]],
        group_list=int64[3], split_item=2, group_type=0, tuning_config=[2]
      - >-
        [int8[7, 16]], [int32[3, 16, 1]], bias=[f32[3, 8]], scale=[int64[3, 1, 8]], offset=[f32[3, 1, 8]],
        per_token_scale=[f32[7, 1]], group_list=int64[3], split_item=2, group_type=0, group_list_type=1, output_dtype=float16
      - >-
        [int32[7, 2]], [int32[3, 16, 1]], scale=[int64[3, 4, 8]], per_token_scale=[f32[7]], group_list=int64[3], split_item=2,
        group_type=0, output_dtype=float16
      - >-
        [float8_e4m3fn[7, 130]], [float8_e4m3fn[3, 130, 4]], scale=[f32[3, 2, 1]], per_token_scale=[f32[7, 2]],
        group_list=int64[3], split_item=2, group_type=0, output_dtype=float32
      - >-
        [float8_e4m3fn[7, 64]], [transposed(uint8[3, 32, 4])], scale=[uint8[3, 1, 4, 2]], per_token_scale=[uint8[7, 1, 2]],
        group_list=int64[3], split_item=2, group_type=0, output_dtype=float16, weight_dtype=float4_e2m1,
        scale_dtype=float8_e8m0, per_token_scale_dtype=float8_e8m0
      - >-
        [uint8[7, 8]], [uint8[3, 16, 2]], scale=[float8_e8m0fnu[3, 1, 4, 2]], per_token_scale=[float8_e8m0fnu[7, 1, 2]],
        group_list=int64[3], split_item=2, group_type=0, output_dtype=float32, x_dtype=float4_e2m1, weight_dtype=float4_e2m1
      - >-
        [int8[3, 512]], [nz(int32[2, 512, 1])], bias=[f32[2, 8]], scale=[int64[2, 2, 8]], per_token_scale=[f32[3]],
        group_list=int64[2], split_item=2, group_type=0, group_list_type=1, output_dtype=bfloat16

    outputs:
      y:
        for: i in range(1 if joins else len(x))
        shape: >-
          replace(x[i].shape, -1, columns[min(i, len(weight) - 1)]) if not joins
          else [listed, M, columns[0]] if axis == GROUPS_OF_TERMS and len(x) == 1 else [M, columns[0]]
        dtype: y_dtype

    op_api:
      internal_formats: true
      steps: |
        tuning = value_or(tuning_config, [])
        is_labelled = is_float8_type(x_type) or x_dtype is not None or weight_dtype is not None
        if not has_kernel(aclnnGroupedMatmulV4):
            require(group_list is None, "a tensor as group_list needs a CANN that has aclnnGroupedMatmulV4")
            require(len(token_scales) == 0 and activation == 0,
                    "per_token_scale and act_type need a CANN that has aclnnGroupedMatmulV4")
            aclnnGroupedMatmul(x, weight, bias, scale, offset, antiquant_scale, antiquant_offset, [], split, y)
        elif is_nz(weight[0]):
            is_symmetric = is_mixed and len(scales) > 0 and is_packed_scale(scales[0]) and len(offsets) == 0
            aclnnGroupedMatmulWeightNz(wrap(x, x_type), wrap(weight, weight_type), bias, wrap(scales, scale_type), offset,
                                       antiquant_scale, antiquant_offset, wrap(token_scales, token_type), group_list,
                                       activation_input, activation_quant_scale, activation_quant_offset, split, axis,
                                       list_kind, activation, tuning, INT4_GROUP if is_symmetric else 0, y, None, None)
        # V5 adds only the tuning, which the 950 with its narrow floats does not take.
        elif has_kernel(aclnnGroupedMatmulV5) and not is_labelled:
            aclnnGroupedMatmulV5(x, weight, bias, wrap(scales, scale_type), offset, antiquant_scale, antiquant_offset,
                                 wrap(token_scales, token_type), group_list, activation_input, activation_quant_scale,
                                 activation_quant_offset, split, axis, list_kind, activation, tuning, y, None, None)
        else:
            aclnnGroupedMatmulV4(wrap(x, x_type), wrap(weight, weight_type), bias, wrap(scales, scale_type), offset,
                                 antiquant_scale, antiquant_offset, wrap(token_scales, token_type), group_list,
                                 activation_input, activation_quant_scale, activation_quant_offset, split, axis, list_kind,
                                 activation, y, None, None)

    reference: |
      def part(tensors, group):
          return None if not tensors else tensors[0][group] if weight[0].ndim == 3 else tensors[group]

      def product(left, group, rows):
          right, shift = part(weight, group), part(bias, group)
          tokens = per_token_scale[0][rows] if per_token_scale else None
          if left.itemsize > 1 and left.is_floating_point():
              if right.dtype == torch.int32:
                  words = right if len(right) == left.shape[-1] else right.T
                  nibbles = (words[..., None] << torch.arange(28, -1, -4, dtype=torch.int32) >> 28).flatten(1)
                  right = nibbles if words is right else nibbles.T
              if antiquant_scale:
                  factors = part(antiquant_scale, group).reshape(-1, 1, right.shape[1])
                  right = right.unflatten(0, (len(factors), -1))
                  right = right + part(antiquant_offset, group).reshape(factors.shape) if antiquant_offset else right
                  right = (right * factors).flatten(0, 1)
              return left @ right + (0 if shift is None else shift)
          factors = part(scale, group) if scale else torch.ones(1)
          if left.dtype == torch.int8 and right.dtype == torch.int32:
              result = reference.npu_quant_matmul(left, right, factors, offset=shift, pertoken_scale=tokens, output_dtype=5)
              return result + left.sum(1, keepdim=True) * tokens.reshape(-1, 1) * part(offset, group) if offset else result
          # With a scale for its rows, that op leaves a float32 scale as it is.
          tokens = torch.ones(1) if tokens is None else tokens
          return reference.npu_quant_matmul(left, right, factors, pertoken_scale=tokens, bias=shift, output_dtype=output_dtype)

      def activated(z):
          forms = {1: F.relu, 2: lambda z: F.gelu(z, approximate="tanh"), 4: lambda z: z * (1.702 * z).sigmoid(), 5: F.silu}
          return forms[act_type](z) if act_type else z

      if len(x) > 1 or group_list is None:
          y = [activated(product(left, group, slice(None))) for group, left in enumerate(x)]
          y = [torch.cat(y)] if (split_item or 0) >= 2 else y
      else:
          groups, sizes = group_list.T if group_list_type == 2 else (torch.arange(len(group_list)), group_list)
          ends = (sizes.cumsum(0) if group_list_type else sizes).tolist()
          runs = [slice(start, end) for start, end in zip([0, *ends], ends)]
          total = x[0].shape[1 if group_type == 2 else 0]
          if any(run.start > run.stop for run in runs) or ends[-1] > total:
              raise ValueError(f"the groups must lie in order within {total} places, but end at {ends}")
          if group_type == 2:
              y = [torch.stack([x[0][:, terms] @ weight[0][terms] for terms in runs])]
          else:
              parts = [activated(product(x[0][rows], group, rows)) for group, rows in zip(groups.tolist(), runs)]
              y = [F.pad(torch.cat(parts), (0, 0, 0, total - ends[-1]))]

    prepare: |
      def any_bits(tensor):
          is_packed = tensor.dtype in (torch.int32, torch.uint8)
          return torch.randint(-(2**31), 2**31, tensor.shape).to(tensor.dtype) if is_packed else tensor

      def modest(tensor):
          if tensor.dtype == torch.uint8:
              return torch.randint(124, 129, tensor.shape)
          words = (torch.rand(tensor.shape, dtype=torch.float32) / 4).view(torch.int32).long() >> 13 << 13
          return tensor if tensor.is_floating_point() else words

      x, weight = [any_bits(each) for each in x], [any_bits(each) for each in weight]
      scale = scale and [modest(each) for each in scale]
      per_token_scale = per_token_scale and [modest(each) for each in per_token_scale]
      if x[0].dtype == torch.int8 and weight[0].dtype == torch.int32:
          eights = torch.full((1, x[0].shape[1]), 16, dtype=torch.int8)  # of which the kernel takes 8
          sums = [
              reference.npu_quant_matmul(eights, words, factors, offset=torch.zeros(1), output_dtype=5)
              for words, factors in zip(weight[0], scale[0])
          ]
          bias = [torch.cat(sums)]
      if group_list is not None:
          total = x[0].shape[1 if group_type == 2 else 0]
          ends = torch.randint(total + 1, (len(group_list),)).sort().values
          ends[-1] = max(ends[-1], total - 1)
          ends = torch.tensor([len(each) for each in x]).cumsum(0) if len(x) > 1 else ends
          sizes = ends.diff(prepend=ends.new_zeros(1))
          group_list = [ends, sizes, torch.stack([torch.randperm(len(ends)), sizes], 1)][group_list_type or 0]

    canonical: |
      if y is not None and group_type == 0 and len(x) == 1:
          used = group_list[:, 1].sum() if group_list_type == 2 else group_list.sum() if group_list_type else group_list[-1]
          y = [y[0][:used]]

    oracle: |
      def numbers(tensor):
          """With 4-bit values in place of the words or bytes of the last axis."""
          if tensor.dtype not in (torch.int32, torch.uint8):
              return tensor.double()
          octets = tensor.flatten().clone().view(torch.uint8).unflatten(0, (*tensor.shape[:-1], -1)).long()
          values = [*range(8), *range(-8, 0)]
          if tensor.dtype == torch.uint8:
              values = [sign * size / 2 for sign in (1, -1) for size in (0, 1, 2, 3, 4, 6, 8, 12)]
          return torch.tensor(values).double()[torch.stack([octets % 16, octets // 16], -1).flatten(-2)]

      def scales(tensor):
          if tensor.dtype in (torch.int64, torch.uint64):
              return tensor.flatten().clone().view(torch.float32)[::2].view(tensor.shape).double()
          return 2 ** (tensor.double() - 127) if tensor.dtype == torch.uint8 else tensor

      def each_group(tensors):
          return list(tensors[0]) if weight[0].ndim == 3 else tensors

      def over(table, terms, width):
          """A factor for each element of a weight."""
          table, size = (table.transpose(1, 2).flatten(0, 1), 32) if table.ndim == 3 else (torch.atleast_2d(table), None)
          if size is None and is_blocked:
              table, size = table[:, torch.arange(width) // 128], 128
          return table[torch.arange(terms) // (size or terms // len(table))]

      def product(left, group, rows):
          """Both operands are restored in full, and then multiplied."""
          right = each_group(weight)[group]
          right = numbers(right) if len(right) == left.shape[-1] else numbers(right.T).T
          shift = each_group(bias)[group] if bias and not is_mixed else torch.zeros(1)
          is_early, tokens = not shift.is_floating_point(), 1
          if antiquant_offset:
              right = right + over(each_group(antiquant_offset)[group], *right.shape)
          if (scale or antiquant_scale) and output_dtype not in (3, 259):
              factors = over(scales(each_group(scale or antiquant_scale)[group]), *right.shape)
              right, shift = right * factors, shift * factors[0] if is_early else shift
          if offset:
              right = right + offset[0][group]
          if per_token_scale:
              tokens = scales(per_token_scale[0])[rows].reshape(len(left), -1)
              size = 128 if is_blocked else 32 if per_token_scale[0].ndim == 3 else len(right)
              tokens = tokens[:, torch.arange(len(right)) // size]
              shift = shift * tokens[:, :1] if is_early else shift
          z = torch.einsum("...k,kn->...n", left * tokens, right) + shift
          if x[0].dtype == torch.int8 and output_dtype in (None, 1, 258):
              return torch.fake_quantize_per_tensor_affine(z.float(), 1.0, 0, -128, 127)
          slope = {2: math.sqrt(8 / math.pi) * (1 + 0.044715 * z**2), 4: 1.702, 5: 1}
          return z if not act_type else z * (z > 0) if act_type == 1 else z / (1 + (-slope[act_type] * z).exp())

      is_mixed = x[0].dtype == torch.int8 and weight[0].dtype == torch.int32
      is_blocked = bool(scale) and scale[0].ndim == 3 and scale[0].is_floating_point()
      if len(x) > 1 or group_list is None:
          y = [product(numbers(left), group, ...) for group, left in enumerate(x)]
          y = [torch.vstack(y)] if split_item in (2, 3) else y
      else:
          entries, owners = group_list.tolist(), []
          for index, entry in enumerate(entries):
              group, size = entry if group_list_type == 2 else (index, entry if group_list_type else entry - len(owners))
              owners += [group] * size
          if group_type == 2:
              chosen = (torch.tensor(owners) == torch.arange(len(entries))[:, None]).double()
              y = [torch.einsum("gk,mk,kn->gmn", chosen, x[0][:, : len(owners)], weight[0][: len(owners)])]
          else:
              rows = [product(numbers(x[0])[row, None], group, [row]) for row, group in enumerate(owners)]
              y = [torch.cat(rows)] if rows else None

    differences:
      - what: [extra aclnnGroupedMatmulV4, missing aclnnGroupedMatmulV5, extra aclnnGroupedMatmulV5, missing aclnnGroupedMatmulV4]
        reason: The vendor chooses between the two by the dtypes of the process's first call, and keeps to that. Ours chooses for each.
      - what: [only ours raises]
        when: max([value_or(x_dtype, 0), value_or(weight_dtype, 0), value_or(scale_dtype, 0), value_or(per_token_scale_dtype, 0)]) > 297
        reason: The vendor hands the kernel a code that names no dtype.
      - what: [only ours raises]
        when: not labels_fit or y_dtype not in [float32, float16, bfloat16, int8, int32]
        reason: The vendor leaves dtypes to the kernel, which reads past the end of a tensor that is labelled as a wider one.
      - what: [only ours raises]
        when: not has_kernel(aclnnGroupedMatmulV4) and (len(token_scales) > 0 or activation != 0)
        reason: The vendor drops the arguments that the first kernel lacks.

  List:
    keyword_inputs:
      group_list: {type: "int[]? = None", min: 0, samples: [[2, 7], [7, 2]], doc: Where each group's rows end.}
      output_dtype: {type: ScalarType? = None, samples: [float16, bfloat16, int32], doc: x's by default.}
    let:
      ends: value_or(group_list, [])
      starts: "[0] + ends"
      y_dtype: value_or(output_dtype, x[0].dtype)
    checks:
      - *has_operands
      - *has_split
      - require: joins or (len(x) == 1 and len(ends) == len(weight) if len(ends) > 0 else len(x) == len(weight))
        message: a result for each group needs an x for each weight, or one x and an end in group_list for each
      - require: joins or all(starts[i] <= ends[i] for i in range(len(ends)))
        message: group_list must not be negative or fall, but got {ends}
        code: VALUE
      - require: len(token_scales) == 0 and activation == 0 and list_kind == 0 and value_or(group_type, 0) != GROUPS_OF_TERMS
        message: per_token_scale, act_type, group_list_type and groups of terms need a tensor as group_list
    unsupported: [*reserved]
    where:
      - are_group_operands(x, weight) and not is_stacked(weight)
      - len(offsets) == 0
      - weight[0].dtype != int32 and (is_plain or is_weight_only or is_int8)
      - (len(ends) == 0 and not joins) or x[0].ndim == 2
      - not joins or min(columns) == max(columns)
      - ends == sorted(ends)
      - len(ends) == len(weight) > 1 and ends[-1] == M or (len(ends) == 0 and len(x) == len(weight))
      - len(x) == 1 or all(ends[i] - starts[i] == x[i].shape[0] for i in range(len(ends)))
      - *biases
      - *unscaled
      - *float_bias
      - *weight_only
      - *weight_dtypes
      - are_per_column(weight_scales, weight, columns, []) and are_per_column(weight_offsets, weight, columns, [])
      - *int8_bias
      - *int8_scales
    examples:
      - "[f16[7, 4]], [f16[4, 5], f16[4, 3]], bias=[f16[5], f16[3]], group_list=[2, 7]"
      - "[int8[7, 8]], [int8[8, 4], int8[8, 4]], bias=[int32[4], int32[4]], scale=[int64[4], int64[4]], group_list=[2, 7], split_item=3"
      - >-
        [bf16[2, 3, 4], bf16[1, 5, 6]], [int8[4, 5], int8[6, 3]], antiquant_scale=[bf16[5], bf16[3]],
        antiquant_offset=[bf16[5], bf16[3]]
      - "[f16[2, 4], f16[5, 6]], [f16[4, 5], f16[6, 5]], group_list=[2, 7], split_item=2"

    outputs:
      y:
        for: i in range(1 if joins else len(weight))
        shape: >-
          [M, columns[0]] if joins
          else [ends[i] - starts[i], columns[i]] if len(ends) > 0 else replace(x[i].shape, -1, columns[i])
        dtype: y_dtype

    op_api:
      steps: aclnnGroupedMatmul(x, weight, bias, scale, offset, antiquant_scale, antiquant_offset, ends, split, y)

    reference: |
      y = reference.npu_grouped_matmul(
          list(x[0].tensor_split(group_list[:-1])) if group_list and len(x) == 1 else x,
          weight,
          bias=bias,
          scale=scale,
          antiquant_scale=antiquant_scale,
          antiquant_offset=antiquant_offset,
          split_item=split_item,
          output_dtype={None: None, torch.int8: 1, torch.int32: 3}.get(output_dtype, 6),
      )
    prepare: |
      if scale and not scale[0].is_floating_point():
          scale = [(torch.rand(each.shape, dtype=torch.float32) / 4).view(torch.int32).long() >> 13 << 13 for each in scale]
    oracle: |
      y = []
      for group, right in enumerate(weight):
          left = x[group] if len(x) == len(weight) else x[0][[0, *group_list][group] : group_list[group]]
          right = right.double() + (antiquant_offset[group] if antiquant_offset else 0)
          right = right @ antiquant_scale[group].diag() if antiquant_scale else right
          z = F.linear(left.double(), right.T, bias[group].double() if bias else None)
          if scale and output_dtype != torch.int32:
              z = z * (scale[group] if scale[group].is_floating_point() else scale[group].view(torch.float32)[::2])
          if left.dtype == torch.int8 and output_dtype in (None, torch.int8):
              z = torch.fake_quantize_per_tensor_affine(z.float(), 1.0, 0, -128, 127)
          y.append(z)
      y = [torch.vstack(y)] if split_item in (2, 3) else y

    differences:
      - what: [only ours raises]
        when: len(token_scales) > 0 or activation != 0 or list_kind != 0 or value_or(group_type, 0) == GROUPS_OF_TERMS
        reason: The vendor drops these arguments, and returns another product than the one that was asked for.

waive:
  unsupported-kernel: As in torch_npu, it is left to CANN to refuse a SoC that lacks the kernel.
