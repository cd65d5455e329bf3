"""Elementwise functions of one tensor."""

import torch
from torch import Tensor

from opspec.sim.modelling import model, same

aten = torch.ops.aten

same("aclnnAbs", lambda self: self.abs() if self.dtype.is_signed else self)
same("aclnnNeg", aten.neg.default, inplace="aclnnInplaceNeg")
same("aclnnSign", aten.sgn.default)
same("aclnnSignbit", aten.signbit.default)
same("aclnnReciprocal", aten.reciprocal.default, inplace="aclnnInplaceReciprocal")
same("aclnnSqrt", aten.sqrt.default, inplace="aclnnInplaceSqrt")
same("aclnnRsqrt", aten.rsqrt.default, inplace="aclnnInplaceRsqrt")
same("aclnnAngleV2", aten.angle.default)

same("aclnnCeil", aten.ceil.default, inplace="aclnnInplaceCeil")
same("aclnnFloor", aten.floor.default, inplace="aclnnInplaceFloor")
same("aclnnRound", aten.round.default)
same("aclnnTrunc", aten.trunc.default)
same("aclnnFrac", aten.frac.default, inplace="aclnnInplaceFrac")
same("aclnnNanToNum", aten.nan_to_num.default, inplace="aclnnInplaceNanToNum")

same("aclnnExp", aten.exp.default, inplace="aclnnInplaceExp")
same("aclnnExp2", aten.exp2.default, inplace="aclnnInplaceExp2")
same("aclnnExpm1", aten.expm1.default, inplace="aclnnInplaceExpm1")
same("aclnnLog", aten.log.default, inplace="aclnnInplaceLog")
same("aclnnLog2", aten.log2.default, inplace="aclnnInplaceLog2")
same("aclnnLog10", aten.log10.default, inplace="aclnnInplaceLog10")
same("aclnnLog1p", aten.log1p.default, inplace="aclnnInplaceLog1p")

same("aclnnSin", aten.sin.default, inplace="aclnnInplaceSin")
same("aclnnCos", aten.cos.default, inplace="aclnnInplaceCos")
same("aclnnTan", aten.tan.default, inplace="aclnnInplaceTan")
same("aclnnAsin", aten.asin.default, inplace="aclnnInplaceAsin")
same("aclnnAcos", aten.acos.default, inplace="aclnnInplaceAcos")
same("aclnnAtan", aten.atan.default, inplace="aclnnInplaceAtan")
same("aclnnSinh", aten.sinh.default, inplace="aclnnInplaceSinh")
same("aclnnCosh", aten.cosh.default, inplace="aclnnInplaceCosh")
same("aclnnTanh", aten.tanh.default, inplace="aclnnInplaceTanh")
same("aclnnAsinh", aten.asinh.default, inplace="aclnnInplaceAsinh")
same("aclnnAcosh", aten.acosh.default, inplace="aclnnInplaceAcosh")
same("aclnnAtanh", aten.atanh.default, inplace="aclnnInplaceAtanh")

same("aclnnSinc", aten.sinc.default, inplace="aclnnInplaceSinc")
same("aclnnErf", aten.erf.default, inplace="aclnnInplaceErf")
same("aclnnErfc", aten.erfc.default, inplace="aclnnInplaceErfc")
same("aclnnErfinv", aten.erfinv.default, inplace="aclnnInplaceErfinv")

# A negative eps means none, to ATen as to CANN.
same("aclnnLogit", aten.logit.default)
same("aclnnLogitGrad", lambda x, dy, eps: aten.logit_backward(dy, x, eps))


@model("aclnnRoundDecimals", inplace="aclnnInplaceRoundDecimals")
def round_decimals(self: Tensor, decimals: int, out: Tensor) -> Tensor:
    if self.is_floating_point():
        return torch.round(self, decimals=decimals)
    return self if decimals >= 0 else torch.round(self.double(), decimals=decimals)
