op: scale_list
inputs:
  self: {type: "Tensor[]", dtype: [float32]}
  factors: {type: "Scalar[]", length: len(self), samples: [[2, 0.5], [1, 2, 3, 4]]}
  bias: {type: "Tensor[]? = None", each_like: self}
outputs:
  ys: {like: self}
op_api:
  steps: |
    scale_each(self, factors, ys)
    if bias is not None:
        for y, each in zip(ys, bias):
            aten.add_(y, each)
reference: |
  ys = [x * factor for x, factor in zip(self, factors)]
  if bias is not None:
      ys = [y + each for y, each in zip(ys, bias)]
examples:
  - self=[f32[2], f32[3, 1], f32[], f32[4]], factors=[1, 2, 3.5, 4]
inplace: default
