# Elementwise arithmetic on two operands.
kernels:
  Add:
    params: x1, x2, out y

  Sub:
    params: x1, x2, out y

  Mul:
    params: x1, x2, out y

  RealDiv:
    params: x1, x2, out y

  Pow:
    params: x1, x2, out y

  AxpyV2:
    params: x1, x2, alpha, out y

  Axpy:
    params: x1, x2, out y, float alpha
    model: y = x1 + x2 * alpha
