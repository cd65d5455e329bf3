"""Matrix products. They accumulate in float32, and `cube_math_type` never lowers their precision here."""

import torch
from torch import Tensor

from opspec.sim.modelling import model, same
from opspec.sim.models.precision import promoted

same("aclnnDot", lambda self, other: torch.dot(*promoted(self, other)))
same("aclnnMv", lambda self, vec: torch.mv(*promoted(self, vec)))


def _can_write_straight(left: Tensor, right: Tensor, out: Tensor) -> bool:
    """Whether `out` has the dtype and shape of the product, and is neither factor."""
    return (
        left.dtype == right.dtype == out.dtype == torch.float32
        and (right.ndim == 2 or (right.ndim > 2 and right.shape[:-2] == left.shape[:-2]))
        and out.shape == (*left.shape[:-1], right.shape[-1])
        and out.is_contiguous()
        and out.data_ptr() not in (left.data_ptr(), right.data_ptr())
    )


@model("aclnnMatmul", "aclnnMm", "aclnnBatchMatMul", "aclnnMatmulWeightNz", "aclnnBatchMatMulWeightNz")
def matmul(self: Tensor, mat2: Tensor, out: Tensor, cube_math_type: int) -> Tensor | None:
    if _can_write_straight(self, mat2, out):
        torch.matmul(self, mat2, out=out)
        return None
    return torch.matmul(*promoted(self, mat2))


@model("aclnnAddmm", "aclnnAddmmWeightNz", inplace="aclnnInplaceAddmm")
def addmm(
    self: Tensor, mat1: Tensor, mat2: Tensor, beta: float, alpha: float, out: Tensor, cube_math_type: int
) -> Tensor | None:
    if self.dtype == out.dtype and _can_write_straight(mat1, mat2, out):
        torch.addmm(self, mat1, mat2, beta=beta, alpha=alpha, out=out)
        return None
    return torch.addmm(*promoted(self, mat1, mat2), beta=beta, alpha=alpha)


@model("aclnnBaddbmm")
def baddbmm(
    self: Tensor, batch1: Tensor, batch2: Tensor, beta: float, alpha: float, out: Tensor, cube_math_type: int
) -> Tensor:
    return torch.baddbmm(*promoted(self, batch1, batch2), beta=beta, alpha=alpha)


@model("aclnnAddbmm")
def addbmm(
    self: Tensor, batch1: Tensor, batch2: Tensor, beta: float, alpha: float, out: Tensor, cube_math_type: int
) -> Tensor:
    return torch.addbmm(*promoted(self, batch1, batch2), beta=beta, alpha=alpha)


@model("aclnnAddmv")
def addmv(
    self: Tensor, mat: Tensor, vec: Tensor, alpha: float, beta: float, out: Tensor, cube_math_type: int
) -> Tensor:
    """Unlike its kin, it takes alpha before beta."""
    return torch.addmv(*promoted(self, mat, vec), beta=beta, alpha=alpha)


@model("aclnnAddr", inplace="aclnnInplaceAddr")
def addr(self: Tensor, vec1: Tensor, vec2: Tensor, beta: float | None, alpha: float | None, out: Tensor) -> Tensor:
    return torch.addr(
        *promoted(self, vec1, vec2), beta=1 if beta is None else beta, alpha=1 if alpha is None else alpha
    )
