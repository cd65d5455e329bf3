# Multiplies two lists, item by item.
op: products
inputs:
  xs: {type: "Tensor[]", dtype: [float32]}
  others: {type: "Tensor[]", each_like: xs}
checks:
  - require: len(xs) == len(others)
    message: the lists must be equally long
outputs:
  ys: {like: xs}
op_api:
  steps: |
    for x, other, y in zip(xs, others, ys):
        aclnnMul(x, other, y)
reference: ys = [x * other for x, other in zip(xs, others)]
overloads:  # `tag` is there only because C++ tells overloads apart by their inputs' types
  default:
    inplace: default
    backward:
      xs: "[grad * other for grad, other in zip(grad_ys, others)]"
      others: "[grad * x for grad, x in zip(grad_ys, xs)]"
  by_results:
    inputs: {tag: int = 0}
    backward:
      xs: "[grad * y / x for grad, y, x in zip(grad_ys, ys, xs)]"
      others: "[grad * y / other for grad, y, other in zip(grad_ys, ys, others)]"
  bare:
    inputs: {tag: bool = False}
    inplace: bare
  too_few:
    inputs: {tag: float = 0.0}
    backward: {xs: "[grad_ys[0]]"}
