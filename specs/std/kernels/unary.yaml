# Elementwise functions of one operand.
kernels:
  aclnnInplaceNeg:
    params: inout self
    model: self = torch.neg(self)

  Neg:
    params: x, out y
    model: y = torch.neg(x)

  Reciprocal:
    params: x, out y
    model: y = torch.reciprocal(x)

  Square:
    params: x, out y
    model: y = torch.square(x)

  Sqrt:
    params: x, out y
    model: y = torch.sqrt(x)

  Rsqrt:
    params: x, out y
    model: y = torch.rsqrt(x)

  Exp:
    params: x, out y
    model: y = torch.exp(x)

  Sin:
    params: x, out y
    model: y = torch.sin(x)

  Cos:
    params: x, out y
    model: y = torch.cos(x)
