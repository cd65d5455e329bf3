# Elementwise functions of one operand.
kernels:
  Neg:
    params: x, out y

  Reciprocal:
    params: x, out y

  Square:
    params: x, out y

  Sqrt:
    params: x, out y

  Rsqrt:
    params: x, out y

  Exp:
    params: x, out y

  Sin:
    params: x, out y

  Cos:
    params: x, out y
