# Elementwise arithmetic on two operands.
kernels:
  Add:
    params: x1, x2, out y
    model: y = x1 + x2

  Sub:
    params: x1, x2, out y
    model: y = x1 - x2

  Mul:
    params: x1, x2, out y
    model: y = x1 * x2

  RealDiv:
    params: x1, x2, out y
    model: y = x1 / x2

  Pow:
    params: x1, x2, out y
    model: y = torch.pow(x1, x2)

  AxpyV2:
    params: x1, x2, alpha, out y
    model: y = x1 + x2 * alpha

  Axpy:
    params: x1, x2, out y, float alpha
    model: y = x1 + x2 * alpha
