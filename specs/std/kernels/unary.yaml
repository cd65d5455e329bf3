# Elementwise functions of one operand.
kernels:
  aclnnNeg:
    params: self, out out
    model: out = torch.neg(self)

  aclnnInplaceNeg:
    params: inout self
    model: self = torch.neg(self)

  aclnnAbs:
    params: self, out out
    model: out = torch.abs(self)

  aclnnCeil:
    params: self, out out
    model: out = torch.ceil(self)

  aclnnInplaceCeil:
    params: inout self
    model: self = torch.ceil(self)

  aclnnReciprocal:
    params: self, out out
    model: out = torch.reciprocal(self)

  aclnnInplaceReciprocal:
    params: inout self
    model: self = torch.reciprocal(self)

  aclnnSqrt:
    params: self, out out
    model: out = torch.sqrt(self)

  aclnnInplaceSqrt:
    params: inout self
    model: self = torch.sqrt(self)

  aclnnRsqrt:
    params: self, out out
    model: out = torch.rsqrt(self)

  aclnnInplaceRsqrt:
    params: inout self
    model: self = torch.rsqrt(self)

  aclnnExp:
    params: self, out out
    model: out = torch.exp(self)

  aclnnInplaceExp:
    params: inout self
    model: self = torch.exp(self)

  aclnnLog:
    params: self, out out
    model: out = torch.log(self)

  aclnnInplaceLog:
    params: inout self
    model: self = torch.log(self)

  aclnnSin:
    params: self, out out
    model: out = torch.sin(self)

  aclnnInplaceSin:
    params: inout self
    model: self = torch.sin(self)

  aclnnCos:
    params: self, out out
    model: out = torch.cos(self)

  aclnnInplaceCos:
    params: inout self
    model: self = torch.cos(self)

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
