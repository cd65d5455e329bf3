"""Kernels that apply one op to each tensor of a list. An output list may be an input list."""

import math
from collections.abc import Callable
from typing import TypeAlias

import torch
from torch import Tensor

from opspec.sim.modelling import Unmodelled, launch_env, model
from opspec.sim.models.precision import wide

# A list of tensors or of numbers, or one number for all. Older kernels take their numbers in a tensor.
Operand: TypeAlias = list[Tensor] | list[float] | Tensor | float


def _column(operand: Operand, length: int) -> list[Tensor] | list[float]:
    if isinstance(operand, list):
        return operand
    if not isinstance(operand, Tensor):
        return [operand] * length
    numbers: list[float] = operand.flatten().expand(length).tolist()
    return numbers


def _each(op: Callable[..., object], *kernels: str) -> None:
    """Each kernel takes `op`'s arguments, and then the list that `op` writes to."""

    def apply(*args: Operand) -> None:
        outputs = args[-1]
        assert isinstance(outputs, list)
        for *row, out in zip(*[_column(arg, len(outputs)) for arg in args], strict=True):
            op(*row, out=out)

    model(*kernels)(apply)


_each(torch.abs, "aclnnForeachAbs")
_each(torch.acos, "aclnnForeachAcos")
_each(torch.asin, "aclnnForeachAsin")
_each(torch.atan, "aclnnForeachAtan")
_each(torch.cos, "aclnnForeachCos")
_each(torch.cosh, "aclnnForeachCosh")
_each(torch.erf, "aclnnForeachErf")
_each(torch.erfc, "aclnnForeachErfc")
_each(torch.exp, "aclnnForeachExp")
_each(torch.expm1, "aclnnForeachExpm1")
_each(torch.log, "aclnnForeachLog")
_each(torch.log10, "aclnnForeachLog10")
_each(torch.log1p, "aclnnForeachLog1p")
_each(torch.log2, "aclnnForeachLog2")
_each(torch.neg, "aclnnForeachNeg")
_each(torch.reciprocal, "aclnnForeachReciprocal")
_each(torch.sigmoid, "aclnnForeachSigmoid")
_each(torch.sign, "aclnnForeachSign")
_each(torch.sin, "aclnnForeachSin")
_each(torch.sinh, "aclnnForeachSinh")
_each(torch.sqrt, "aclnnForeachSqrt")
_each(torch.tan, "aclnnForeachTan")
_each(torch.tanh, "aclnnForeachTanh")
_each(lambda x, out: out.copy_(x), "aclnnForeachCopy")

_each(torch.add, "aclnnForeachAddScalar", "aclnnForeachAddScalarV2", "aclnnForeachAddScalarList")
_each(torch.sub, "aclnnForeachSubScalar", "aclnnForeachSubScalarV2", "aclnnForeachSubScalarList")
_each(torch.mul, "aclnnForeachMulScalar", "aclnnForeachMulScalarV2", "aclnnForeachMulScalarList", "aclnnForeachMulList")
_each(torch.div, "aclnnForeachDivScalar", "aclnnForeachDivScalarV2", "aclnnForeachDivScalarList", "aclnnForeachDivList")
_each(torch.pow, "aclnnForeachPowScalar", "aclnnForeachPowScalarV2", "aclnnForeachPowScalarList", "aclnnForeachPowList")
_each(torch.pow, "aclnnForeachPowScalarAndTensor")
_each(torch.lerp, "aclnnForeachLerpList", "aclnnForeachLerpScalar")
_each(torch.maximum, "aclnnForeachMaximumList")
_each(torch.minimum, "aclnnForeachMinimumList")
_each(torch.clamp_min, "aclnnForeachMaximumScalar", "aclnnForeachMaximumScalarV2", "aclnnForeachMaximumScalarList")
_each(torch.clamp_max, "aclnnForeachMinimumScalar", "aclnnForeachMinimumScalarV2", "aclnnForeachMinimumScalarList")
_each(lambda x, y, alpha, out: torch.add(x, y, alpha=alpha, out=out), "aclnnForeachAddList", "aclnnForeachAddListV2")
_each(lambda x, y, alpha, out: torch.sub(x, y, alpha=alpha, out=out), "aclnnForeachSubList", "aclnnForeachSubListV2")
_each(
    lambda x, y, z, value, out: torch.addcmul(x, y, z, value=value, out=out),
    "aclnnForeachAddcmulScalar",
    "aclnnForeachAddcmulScalarV2",
    "aclnnForeachAddcmulScalarList",
)
_each(
    lambda x, y, z, value, out: torch.addcdiv(x, y, z, value=value, out=out),
    "aclnnForeachAddcdivScalar",
    "aclnnForeachAddcdivScalarV2",
    "aclnnForeachAddcdivScalarList",
)

_ROUNDINGS: dict[int, Callable[..., Tensor]] = {
    1: torch.round,
    2: torch.floor,
    3: torch.ceil,
    5: torch.trunc,
    7: torch.frac,
}


def _round(x: Tensor, mode: int, out: Tensor) -> None:
    if mode not in _ROUNDINGS:
        raise Unmodelled(f"rounding mode {mode}")
    _ROUNDINGS[mode](x, out=out)


def _norm(x: Tensor, order: float, out: Tensor) -> None:
    if launch_env().family == "Ascend950" and order not in (1, 2, math.inf):
        raise Unmodelled(f"order {order} on the 950, which has only 1, 2 and infinity")
    out.copy_(torch.linalg.vector_norm(wide(x), order))


_each(_round, "aclnnForeachRoundOffNumber", "aclnnForeachRoundOffNumberV2")
_each(_norm, "aclnnForeachNorm")


@model("aclnnForeachZeroInplace")
def zero(tensors: list[Tensor]) -> None:
    torch._foreach_zero_(tensors)
