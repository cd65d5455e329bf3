"""Comparisons, predicates, and logical and bitwise operators."""

import torch

from opspec.sim.modelling import same
from opspec.sim.models.precision import promoted

aten = torch.ops.aten

same("aclnnEqTensor", aten.eq.Tensor, inplace="aclnnInplaceEqTensor")
same("aclnnEqScalar", aten.eq.Scalar, inplace="aclnnInplaceEqScalar")
same("aclnnNeTensor", aten.ne.Tensor, inplace="aclnnInplaceNeTensor")
same("aclnnNeScalar", aten.ne.Scalar, inplace="aclnnInplaceNeScalar")
same("aclnnLtTensor", aten.lt.Tensor, inplace="aclnnInplaceLtTensor")
same("aclnnLtScalar", aten.lt.Scalar, inplace="aclnnInplaceLtScalar")
same("aclnnLeTensor", aten.le.Tensor, inplace="aclnnInplaceLeTensor")
same("aclnnLeScalar", aten.le.Scalar, inplace="aclnnInplaceLeScalar")
same("aclnnGtTensor", aten.gt.Tensor, inplace="aclnnInplaceGtTensor")
same("aclnnGtScalar", aten.gt.Scalar, inplace="aclnnInplaceGtScalar")
same("aclnnGeTensor", aten.ge.Tensor, inplace="aclnnInplaceGeTensor")
same("aclnnGeScalar", aten.ge.Scalar, inplace="aclnnInplaceGeScalar")

same("aclnnEqual", lambda self, other: torch.tensor(torch.equal(self, other)))
same("aclnnIsClose", lambda self, other, *tolerances: aten.isclose(*promoted(self, other), *tolerances))
same("aclnnIsFinite", aten.isfinite.default)
same("aclnnIsPosInf", aten.isposinf.default)
same("aclnnIsNegInf", aten.isneginf.default)
same("aclnnIsInScalarTensor", aten.isin.Scalar_Tensor)
same("aclnnIsInTensorScalar", aten.isin.Tensor_Scalar)

same("aclnnLogicalNot", aten.logical_not.default, inplace="aclnnInplaceLogicalNot")
same("aclnnLogicalAnd", aten.logical_and.default, inplace="aclnnInplaceLogicalAnd")
same("aclnnLogicalOr", aten.logical_or.default, inplace="aclnnInplaceLogicalOr")
same("aclnnLogicalXor", aten.logical_xor.default)
same("aclnnSWhere", aten.where.self)

same("aclnnBitwiseNot", aten.bitwise_not.default)
same("aclnnBitwiseAndTensor", aten.bitwise_and.Tensor, inplace="aclnnInplaceBitwiseAndTensor")
same("aclnnBitwiseAndScalar", aten.bitwise_and.Scalar, inplace="aclnnInplaceBitwiseAndScalar")
same("aclnnBitwiseOrTensor", aten.bitwise_or.Tensor)
same("aclnnBitwiseOrScalar", aten.bitwise_or.Scalar)
same("aclnnBitwiseXorTensor", aten.bitwise_xor.Tensor, inplace="aclnnInplaceBitwiseXorTensor")
same("aclnnBitwiseXorScalar", aten.bitwise_xor.Scalar, inplace="aclnnInplaceBitwiseXorScalar")
same("aclnnLeftShift", aten.bitwise_left_shift.Tensor)
same("aclnnLeftShifts", aten.bitwise_left_shift.Tensor_Scalar)
same("aclnnRightShift", aten.bitwise_right_shift.Tensor)
