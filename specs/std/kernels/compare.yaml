# Comparisons and masks, which printing a tensor also needs.
kernels:
  aclnnEqTensor:
    params: self, other, out out
    model: out = self == other

  aclnnEqScalar:
    params: self, Scalar other, out out
    model: out = self == other

  aclnnNeTensor:
    params: self, other, out out
    model: out = self != other

  aclnnNeScalar:
    params: self, Scalar other, out out
    model: out = self != other

  aclnnLtTensor:
    params: self, other, out out
    model: out = self < other

  aclnnLtScalar:
    params: self, Scalar other, out out
    model: out = self < other

  aclnnLeTensor:
    params: self, other, out out
    model: out = self <= other

  aclnnLeScalar:
    params: self, Scalar other, out out
    model: out = self <= other

  aclnnGtTensor:
    params: self, other, out out
    model: out = self > other

  aclnnGtScalar:
    params: self, Scalar other, out out
    model: out = self > other

  aclnnGeTensor:
    params: self, other, out out
    model: out = self >= other

  aclnnGeScalar:
    params: self, Scalar other, out out
    model: out = self >= other

  aclnnEqual:
    params: self, other, out out
    model: out = torch.tensor(torch.equal(self, other))

  aclnnIsFinite:
    params: self, out out
    model: out = torch.isfinite(self)

  aclnnBitwiseNot:
    params: self, out out
    model: out = ~self

  aclnnBitwiseAndTensor:
    params: self, other, out out
    model: out = self & other

  aclnnBitwiseOrTensor:
    params: self, other, out out
    model: out = self | other

  aclnnSWhere:
    params: condition, self, other, out out
    model: out = torch.where(condition.bool(), self, other)

  aclnnInplaceMaskedFillScalar:
    params: inout self, mask, Scalar value
    model: self = self.masked_fill(mask.bool(), value)

  aclnnMaskedSelect:
    params: self, mask, out out
    model: |
      selected = self.masked_select(mask.bool())
      out = out.resize_(selected.shape).copy_(selected)
