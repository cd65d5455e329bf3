"""Elementwise arithmetic on two or three operands."""

import torch
from torch import Tensor

from opspec.sim.modelling import Unmodelled, model, same
from opspec.sim.models.precision import promoted

aten = torch.ops.aten

_ROUNDING_MODES = {0: None, 1: "trunc", 2: "floor"}

# These four ops take a number in place of their second tensor, and only these overloads write to `out` with no copy.
same("aclnnAdd", aten.add.Tensor, inplace="aclnnInplaceAdd")
same("aclnnAdds", aten.add.Tensor, inplace="aclnnInplaceAdds")
same("aclnnSub", aten.sub.Tensor, inplace="aclnnInplaceSub")
same("aclnnSubs", aten.sub.Tensor, inplace="aclnnInplaceSubs")
same("aclnnMul", aten.mul.Tensor, inplace="aclnnInplaceMul")
same("aclnnMuls", aten.mul.Tensor, inplace="aclnnInplaceMuls")
same("aclnnDiv", aten.div.Tensor, inplace="aclnnInplaceDiv")
same("aclnnDivs", aten.div.Tensor, inplace="aclnnInplaceDivs")

same("aclnnAddV3", lambda number, other, alpha: torch.add(number, other, alpha=alpha))
same("aclnnRsub", aten.rsub.Tensor)
same("aclnnRsubs", aten.rsub.Scalar)
same("aclnnAddcmul", aten.addcmul.default, inplace="aclnnInplaceAddcmul")
same("aclnnAddcdiv", aten.addcdiv.default, inplace="aclnnInplaceAddcdiv")

same("aclnnFloorDivide", aten.floor_divide.default, inplace="aclnnInplaceFloorDivide")
same("aclnnFloorDivides", aten.floor_divide.Scalar, inplace="aclnnInplaceFloorDivides")
same("aclnnFmodTensor", aten.fmod.Tensor, inplace="aclnnInplaceFmodTensor")
same("aclnnFmodScalar", aten.fmod.Scalar, inplace="aclnnInplaceFmodScalar")
same("aclnnRemainderTensorTensor", aten.remainder.Tensor, inplace="aclnnInplaceRemainderTensorTensor")
same("aclnnRemainderTensorScalar", aten.remainder.Scalar, inplace="aclnnInplaceRemainderTensorScalar")
same("aclnnRemainderScalarTensor", aten.remainder.Scalar_Tensor)
same("aclnnGcd", aten.gcd.default)

same("aclnnPowTensorTensor", aten.pow.Tensor_Tensor, inplace="aclnnInplacePowTensorTensor")
same("aclnnPowTensorScalar", aten.pow.Tensor_Scalar, inplace="aclnnInplacePowTensorScalar")
same("aclnnPowScalarTensor", aten.pow.Scalar)
same("aclnnAtan2", aten.atan2.default, inplace="aclnnInplaceAtan2")
same("aclnnLogAddExp", aten.logaddexp.default)
same("aclnnLogAddExp2", aten.logaddexp2.default)
same("aclnnXLogYTensor", aten.xlogy.Tensor)
same("aclnnXLogYScalarOther", aten.xlogy.Scalar_Other, inplace="aclnnInplaceXLogYScalarOther")
same("aclnnXLogYScalarSelf", aten.xlogy.Scalar_Self)

same("aclnnMaximum", aten.maximum.default)
same("aclnnMinimum", aten.minimum.default)
same("aclnnClamp", aten.clamp.default)
same("aclnnClampTensor", aten.clamp.Tensor)
same("aclnnClampMin", aten.clamp_min.default)
same("aclnnClampMinTensor", aten.clamp_min.Tensor, inplace="aclnnInplaceClampMinTensor")
same("aclnnClampMax", aten.clamp_max.default, inplace="aclnnInplaceClampMax")
same("aclnnClampMaxTensor", aten.clamp_max.Tensor, inplace="aclnnInplaceClampMaxTensor")

same("aclnnLerps", aten.lerp.Scalar, inplace="aclnnInplaceLerps")
same("aclnnLerp", lambda *operands: torch.lerp(*promoted(*operands)), inplace="aclnnInplaceLerp")

same("aclnnComplex", lambda real, imag: torch.complex(*promoted(real, imag)))
same("aclnnPolar", lambda length, angle: torch.polar(*promoted(length, angle)))


@model("aclnnDivMod", inplace="aclnnInplaceDivMod")
@model("aclnnDivMods", inplace="aclnnInplaceDivMods")
def divide_and_round(self: Tensor, other: Tensor | float, mode: int, out: Tensor) -> Tensor:
    if mode not in _ROUNDING_MODES:
        raise Unmodelled(f"mode {mode}")
    return torch.div(self, other, rounding_mode=_ROUNDING_MODES[mode])
