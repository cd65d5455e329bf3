# yaml-language-server: $schema=../generated/opspec.schema.json
op: _foreach_addcmul
aten: true
doc: For each item of the lists, self + value * tensor1 * tensor2.

inputs:
  self: {type: "Tensor[]", dtype: [float32, float16, bfloat16, int32]}
  tensor1: {type: "Tensor[]", each_like: self}
  tensor2: {type: "Tensor[]", each_like: self}
checks:
  - &has_tensors
    require: len(self) > 0
    message: the lists must have at least one tensor
  - &equally_long
    require: len(tensor1) == len(self) and len(tensor2) == len(self)
    message: the lists must be equally long, but have {len(self)}, {len(tensor1)} and {len(tensor2)} tensors
let:
  fits_kernels: >-
    soc in [A2, A3, Ascend950] and not is_integral(self[0].dtype)
    and is_uniform(self) and same_layouts(self, tensor1) and same_layouts(self, tensor2)

outputs:
  result: {like: self}

reference: aten

overloads:
  Scalar:
    inputs:
      value: {type: Scalar = 1, samples: [2, -3, 0.3]}
    where:
      - not is_complex(value)
      - is_integral(value) or all(is_floating(tensor.dtype) for tensor in self)
    oracle: result = [x + value * a * b for x, a, b in zip(self, tensor1, tensor2)]
    op_api:
      steps: |
        if not fits_kernels or is_complex(value) or (jit and not has_kernel(aclnnForeachAddcmulScalarV2)):
            return aten
        addcmul_in_chunks(self, tensor1, tensor2, value, result, TENSORS_PER_LAUNCH // 4)
    backward:
      self: grad_result
      tensor1: "[grad * (other * value) for grad, other in zip(grad_result, tensor2)]"
      tensor2: "[grad * (other * value) for grad, other in zip(grad_result, tensor1)]"
    differences:
      - what: [only vendor raises]
        when: soc in Ascend950 and not has_kernel(aclnnForeachAddcmulScalarV2)
        reason: The vendor's macro refuses every fallback on the 950, even this one, which launches no aclop kernel.
    inplace:
      overload: Scalar
      op_api:
        steps: |
          if not fits_kernels or is_complex(value) or (jit and not has_kernel(aclnnForeachAddcmulScalarV2)):
              return aten
          addcmul_in_chunks(self, tensor1, tensor2, value, result, TENSORS_PER_LAUNCH // 3)

  ScalarList:
    inputs:
      scalars: {type: "Scalar[]", length: len(self)}
    where:
      - not any(is_complex(value) for value in scalars)
      - all(is_integral(value) or is_floating(tensor.dtype) for tensor, value in zip(self, scalars))
    oracle: result = [x + value * a * b for x, a, b, value in zip(self, tensor1, tensor2, scalars)]
    op_api:
      steps: return aten
    backward:
      self: grad_result
      tensor1: "[grad * (other * value) for grad, value, other in zip(grad_result, scalars, tensor2)]"
      tensor2: "[grad * (other * value) for grad, value, other in zip(grad_result, scalars, tensor1)]"
    inplace: ScalarList

  Tensor:
    inputs:
      scalars: {shape: "[len(self)]", dtype: "self[0].dtype", on_host: true, differentiable: false}
    checks:
      - *has_tensors
      - *equally_long
      - require: scalars.shape == [len(self)] and scalars.is_contiguous()
        message: scalars must be contiguous and have the shape [{len(self)}]
    oracle: result = [x + value * a * b for x, a, b, value in zip(self, tensor1, tensor2, scalars)]
    op_api:
      steps: |
        if jit or not fits_kernels:
            return aten
        addcmul_list_in_chunks(self, tensor1, tensor2, scalars.upload(), result, TENSORS_PER_LAUNCH // 4)
    inplace:
      overload: Tensor
      op_api:
        steps: |
          if jit or not fits_kernels:
              return aten
          addcmul_list_in_chunks(self, tensor1, tensor2, scalars.upload(), result, TENSORS_PER_LAUNCH // 3)

