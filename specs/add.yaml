# yaml-language-server: $schema=../generated/opspec.schema.json
op: add
aten: true
doc: Computes self + alpha * other.

inputs:
  self: {cpu_scalar: true}
  other: {cpu_scalar: true, takes_number: true}
keyword_inputs:
  alpha: Scalar = 1
let:
  result_dtype: result_type(self, other)
checks:
  - require: not is_bool(alpha) or result_dtype == bool
    message: a bool alpha needs a bool result, but the result is {result_dtype}
  - require: is_integral(alpha) or not is_integral(result_dtype)
    message: alpha must be an integer for a result of {result_dtype}
examples:
  - self=f16[3, 4], other=cpu(f32[], 2.5), alpha=2
  - self=cpu(f32[], 2.5), other=f16[3, 4], alpha=2
  - self=int32[3, 4], other=2.5
  - self=cpu(bool[], True), other=bool[3, 4]

outputs:
  out: {shape: "broadcast(self.shape, other.shape)", dtype: result_dtype}

op_api:
  fallback: {to: acl_op, when_missing: [aclnnAdd, aclnnAdds]}
  steps: |
    if other.is_cpu_scalar:
        aclnnAdds(self, other.item(), alpha, out)
    elif not self.is_cpu_scalar:
        aclnnAdd(self, other, alpha, out)
    elif has_kernel(aclnnAddV3) and self.dtype not in [bool, int64]:
        aclnnAddV3(self.item(), other, alpha, out)
    else:
        aclnnAdd(other.new_scalar(self.item(), result_dtype), other, alpha, out)
acl_op: hand_written

overloads:
  Tensor:
    out:
      overload: out
      dtype: castable
      differences:
        - &alpha_unchecked
          what: [only ours raises]
          when: is_bool(alpha) and result_dtype != bool or is_integral(result_dtype) and not is_integral(alpha)
          reason: The vendor checks alpha only in the functional form; ATen checks it in all three.
        - what: [only ours raises]
          when: not can_cast(result_dtype, out.dtype)
          reason: The vendor leaves the target's dtype to the kernel.
        - what: [aclnnAdd self dtype, aclnnAdd refusal, output out values]
          when: self.is_cpu_scalar and out.dtype != result_dtype
          reason: The vendor adds a CPU scalar in the target's dtype, so True + True gives 2. ATen casts afterwards.
    inplace:
      overload: Tensor
      op_api:
        fallback: acl_op
        steps: |
          if other.is_cpu_scalar:
              aclnnInplaceAdds(self, other.item(), alpha)
          else:
              aclnnInplaceAdd(self, other, alpha)
      differences:
        - *alpha_unchecked
        - what: [only ours raises]
          when: >-
            not can_cast(result_dtype, self.dtype) or other.ndim > self.ndim
            or any(other.shape[-i] not in [1, self.shape[-i]] for i in range(1, other.ndim + 1))
          reason: The vendor leaves it to the kernel to refuse a result that does not fit self.

reference: |
  dtype = torch.result_type(self, other)
  out = self.to(dtype) + other.to(dtype) * torch.tensor(alpha).to(dtype)
oracle: aten
