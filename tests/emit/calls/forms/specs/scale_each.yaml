op: scale_each
doc: Lists in and out.
inputs:
  self: {type: "Tensor[]", dtype: [float32]}
  factors: {type: "float[]", length: len(self)}
  shifts: {type: "Tensor[]? = None", each_like: self}
outputs:
  ys: {like: self}
op_api:
  steps: |
    for i in range(len(self)):
        aclnnFormsScale(self[i], factors[i], ys[i])
        if shifts is not None:
            aten.add_(ys[i], shifts[i])
reference: |
  ys = tuple(x * factor for x, factor in zip(self, factors))
  if shifts is not None:
      ys = [y + shift for y, shift in zip(ys, shifts)]
backward:
  self: "[grad_ys[i] * factors[i] for i in range(len(self))]"
  shifts: grad_ys
inplace: default
