"""Reductions, scans and histograms. To CANN, an empty list of axes means all of them."""

import torch
from torch import Tensor

from opspec.sim.modelling import model, same
from opspec.sim.models.precision import wide

aten = torch.ops.aten

same("aclnnReduceSum", aten.sum.dim_IntList)
same("aclnnReduceNansum", aten.nansum.default)
same("aclnnMean", aten.mean.dim)
same("aclnnMeanV2", lambda self, dims, keepdim, noop: self if noop and not dims else self.mean(dims, keepdim))
same("aclnnProd", lambda self, dtype: wide(self.to(dtype)).prod())
same("aclnnProdDim", lambda self, dim, keepdim, dtype: wide(self.to(dtype)).prod(dim, keepdim))
same("aclnnLogSumExp", lambda self, dims, keepdim: wide(self).logsumexp(dims or tuple(range(self.ndim)), keepdim))
same("aclnnTrace", lambda self: self.diagonal().sum())
same("aclnnAll", lambda self, dims, keepdim: aten.all.dims(self, dims or None, keepdim))
same("aclnnAny", lambda self, dims, keepdim: aten.any.dims(self, dims or None, keepdim))

same("aclnnMax", aten.max.default)
same("aclnnMin", aten.min.default)
same("aclnnAmax", aten.amax.default)
same("aclnnAmin", aten.amin.default)
same("aclnnMaxDim", aten.max.dim)
same("aclnnMinDim", aten.min.dim)
same("aclnnArgMax", aten.argmax.default)
same("aclnnArgMin", aten.argmin.default)
same("aclnnAminmax", lambda self, dims, keepdim: (self.amin(dims, keepdim), self.amax(dims, keepdim)))
same("aclnnAminmaxDim", aten.aminmax.default)
same("aclnnAminmaxAll", lambda self: (self.min(), self.max()))

same("aclnnCumsum", aten.cumsum.default)
same("aclnnCumprod", aten.cumprod.default)
same("aclnnCummax", aten.cummax.default)
same("aclnnCummin", aten.cummin.default)

same("aclnnBincount", aten.bincount.default)
same("aclnnRenorm", aten.renorm.default, inplace="aclnnInplaceRenorm")


def _variance_and_mean(self: Tensor, dims: list[int] | None, correction: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    return torch.var_mean(wide(self), dims or None, correction=correction, keepdim=keepdim)


def _deviation_and_mean(self: Tensor, dims: list[int] | None, correction: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    return torch.std_mean(wide(self), dims or None, correction=correction, keepdim=keepdim)


same("aclnnVarMean", _variance_and_mean)
same("aclnnVarCorrection", lambda *inputs: _variance_and_mean(*inputs)[0])
same("aclnnStdMeanCorrection", _deviation_and_mean)
same("aclnnStd", lambda *inputs: _deviation_and_mean(*inputs)[0])


@model("aclnnNorm")
def norm(self: Tensor, order: float, dims: list[int] | None, keepdim: bool, out: Tensor) -> Tensor:
    values = wide(self.to(torch.promote_types(self.dtype, out.dtype)))
    result: Tensor = torch.linalg.vector_norm(values, order, dims or None, keepdim)
    return result


@model("aclnnLinalgVectorNorm")
def vector_norm(
    self: Tensor, order: float, dims: list[int] | None, keepdim: bool, dtype: torch.dtype, out: Tensor
) -> Tensor:
    return norm(self, order, dims, keepdim, out)


@model("aclnnHistc")
def histc(self: Tensor, bins: int, low: float, high: float, out: Tensor) -> Tensor:
    return torch.histc(wide(self) if self.is_floating_point() else self.double(), bins, low, high)
