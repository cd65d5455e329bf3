# Elementwise arithmetic on two operands.
kernels:
  aclnnAdd:
    params: self, other, Scalar alpha, out out
    model: out = torch.add(self, other, alpha=alpha)

  aclnnInplaceAdd:
    params: inout self, other, Scalar alpha
    model: self = torch.add(self, other, alpha=alpha)

  aclnnAdds:
    params: self, Scalar other, Scalar alpha, out out
    model: out = torch.add(self, other, alpha=alpha)

  aclnnInplaceAdds:
    params: inout self, Scalar other, Scalar alpha
    model: self = torch.add(self, other, alpha=alpha)

  aclnnSub:
    params: self, other, Scalar alpha, out out
    model: out = torch.sub(self, other, alpha=alpha)

  aclnnInplaceSub:
    params: inout self, other, Scalar alpha
    model: self = torch.sub(self, other, alpha=alpha)

  aclnnSubs:
    params: self, Scalar other, Scalar alpha, out out
    model: out = torch.sub(self, other, alpha=alpha)

  aclnnInplaceSubs:
    params: inout self, Scalar other, Scalar alpha
    model: self = torch.sub(self, other, alpha=alpha)

  aclnnAddV3:
    params: Scalar self, other, Scalar alpha, out out
    model: out = torch.add(self, other, alpha=alpha)

  aclnnRsub:
    params: self, other, Scalar alpha, out out
    model: out = torch.rsub(self, other, alpha=alpha)

  aclnnRsubs:
    params: self, Scalar other, Scalar alpha, out out
    model: out = torch.rsub(self, other, alpha=alpha)

  aclnnMul:
    params: self, other, out out
    model: out = self * other

  aclnnInplaceMul:
    params: inout self, other
    model: self = self * other

  aclnnMuls:
    params: self, Scalar other, out out
    model: out = self * other

  aclnnInplaceMuls:
    params: inout self, Scalar other
    model: self = self * other

  aclnnDiv:
    params: self, other, out out
    model: out = self / other

  aclnnInplaceDiv:
    params: inout self, other
    model: self = self / other

  aclnnDivs:
    params: self, Scalar other, out out
    model: out = self / other

  aclnnInplaceDivs:
    params: inout self, Scalar other
    model: self = self / other

  aclnnPowTensorTensor:
    params: self, exponent, out out
    model: out = torch.pow(self, exponent)

  aclnnInplacePowTensorTensor:
    params: inout self, exponent
    model: self = torch.pow(self, exponent)

  aclnnPowTensorScalar:
    params: self, Scalar exponent, out out
    model: out = torch.pow(self, exponent)

  aclnnInplacePowTensorScalar:
    params: inout self, Scalar exponent
    model: self = torch.pow(self, exponent)

  aclnnPowScalarTensor:
    params: Scalar self, exponent, out out
    model: out = torch.pow(self, exponent)

  aclnnForeachAddListV2:
    params: Tensor[] x1, Tensor[] x2, Scalar alpha, out Tensor[] out
    model: out = [torch.add(a, b, alpha=alpha) for a, b in zip(x1, x2, strict=True)]

  aclnnForeachMulScalarV2:
    params: Tensor[] x, Scalar scalar, out Tensor[] out
    model: out = [item * scalar for item in x]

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
