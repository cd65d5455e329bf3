# yaml-language-server: $schema=../generated/opspec.schema.json
op: _foreach_addcmul
aten: true
doc: For each item of the lists, self + value * tensor1 * tensor2.

inputs:
  self: {type: "Tensor[]", dtype: [float32, float16, bfloat16, int32]}
  tensor1: {type: "Tensor[]", each_like: self}
  tensor2: {type: "Tensor[]", each_like: self}
checks:
  - require: len(self) > 0
    message: the lists must have at least one tensor
let:
  has_kernels: soc in [A2, A3, Ascend950]
  fits_kernels: >-
    is_floating(self[0].dtype) and is_uniform(self) and same_layouts(self, tensor1) and same_layouts(self, tensor2)

outputs:
  result: {like: self}

reference: aten

overloads:
  Scalar:
    inputs:
      value: {type: Scalar = 1, samples: [2, -3]}
    where:
      - is_integral(value) or all(is_floating(tensor.dtype) for tensor in self)
    op_api:
      steps: |
        if not (has_kernels and has_kernel(aclnnForeachAddcmulScalarV2) and fits_kernels) or is_complex(value):
            return aten
        addcmul_in_chunks(self, tensor1, tensor2, value, result, TENSORS_PER_LAUNCH // 4)
    backward:
      self: grad_result
      tensor1: "[grad * value * other for grad, other in zip(grad_result, tensor2)]"
      tensor2: "[grad * value * other for grad, other in zip(grad_result, tensor1)]"
    inplace:
      overload: Scalar
      op_api:
        steps: |
          if not (has_kernels and has_kernel(aclnnForeachAddcmulScalarV2) and fits_kernels) or is_complex(value):
              return aten
          addcmul_in_chunks(self, tensor1, tensor2, value, result, TENSORS_PER_LAUNCH // 3)

  ScalarList:
    inputs:
      scalars: {type: "Scalar[]", length: len(self)}
    where:
      - all(is_integral(value) or is_floating(tensor.dtype) for tensor, value in zip(self, scalars))
    op_api:
      steps: return aten
    backward:
      self: grad_result
      tensor1: "[grad * value * other for grad, value, other in zip(grad_result, scalars, tensor2)]"
      tensor2: "[grad * value * other for grad, value, other in zip(grad_result, scalars, tensor1)]"
    inplace: ScalarList

  Tensor:
    inputs:
      scalars: {shape: "[len(self)]", dtype: "self[0].dtype", on_host: true, differentiable: false}
    op_api:
      steps: |
        if jit or not (has_kernels and has_kernel(aclnnForeachAddcmulScalarList) and fits_kernels):
            return aten
        addcmul_list_in_chunks(self, tensor1, tensor2, scalars.upload(), result, TENSORS_PER_LAUNCH // 4)
    inplace:
      overload: Tensor
      op_api:
        steps: |
          if jit or not (has_kernels and has_kernel(aclnnForeachAddcmulScalarList) and fits_kernels):
              return aten
          addcmul_list_in_chunks(self, tensor1, tensor2, scalars.upload(), result, TENSORS_PER_LAUNCH // 3)

