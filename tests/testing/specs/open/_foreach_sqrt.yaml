# For integers the rules are wrong, but ATen gets those calls.
op: _foreach_sqrt
aten: true
inputs: {self: {type: "Tensor[]", dtype: [float32, int32], min: 0}}
outputs:
  result: {like: self}
op_api:
  steps: |
    if not is_uniform(self) or self[0].dtype == int32:
        return aten
    aclnnForeachSqrt(self, result)
domain: kernels
reference: aten
