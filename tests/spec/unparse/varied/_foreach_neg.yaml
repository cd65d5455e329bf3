op: _foreach_neg
aten: true
inputs:
  self: {type: "Tensor[]", dtype: [float32]}
checks:
  - {require: len(self) > 0, message: the list is empty, code: value}
outputs:
  ys: {for: x in self, like: x, strides: x}
op_api:
  steps: |
    if not has_kernel(aclnnTestScaleEach) or any(not each.is_dense() for each in self):
        return aten
    scale_each(self, [minus_one() for _ in self], ys)
reference: aten
inplace: default
