"""Arithmetic, comparisons and logic. A number arrives as a tensor."""

import math

import torch
from torch import Tensor

from opspec.sim.modelling import Out, model, same
from opspec.sim.models.precision import wide

aten = torch.ops.aten

same("Abs", aten.abs.default)
same("Acos", aten.acos.default)
same("Acosh", aten.acosh.default)
same("Asin", aten.asin.default)
same("Asinh", aten.asinh.default)
same("Atan", aten.atan.default)
same("Atanh", aten.atanh.default)
same("Ceil", aten.ceil.default)
same("Cos", aten.cos.default)
same("Cosh", aten.cosh.default)
same("Erf", aten.erf.default)
same("Erfc", aten.erfc.default)
same("Erfinv", aten.erfinv.default)
same("Exp", aten.exp.default)
same("Expm1", aten.expm1.default)
same("Floor", aten.floor.default)
same("Invert", aten.bitwise_not.default)
same("IsFinite", lambda x: x.isfinite())
same("Log1p", aten.log1p.default)
same("LogicalNot", aten.logical_not.default)
same("Neg", aten.neg.default)
same("Reciprocal", aten.reciprocal.default)
same("Rsqrt", aten.rsqrt.default)
same("Sign", aten.sign.default)
same("Sin", aten.sin.default)
same("Sinh", aten.sinh.default)
same("Sqrt", aten.sqrt.default)
same("Square", lambda x: x.square())
same("Tan", aten.tan.default)
same("Tanh", aten.tanh.default)
same("Trunc", aten.trunc.default)

same("Add", lambda x1, x2: x1 + x2)
same("Sub", lambda x1, x2: x1 - x2)
same("Mul", lambda x1, x2: x1 * x2)
same("RealDiv", lambda x1, x2: x1 / x2)
same("FloorDiv", lambda x1, x2: x1 // x2)
same("FloorMod", lambda x1, x2: x1 % x2)
same("Mod", lambda x1, x2: x1.fmod(x2))
same("Pow", lambda x1, x2: x1**x2)
same("Atan2", lambda x1, x2: x1.atan2(x2))
same("Xlogy", lambda x1, x2: x1.xlogy(x2))
same("Maximum", lambda x1, x2: x1.maximum(x2))
same("Minimum", lambda x1, x2: x1.minimum(x2))

same("Equal", lambda x1, x2: x1 == x2)
same("NotEqual", lambda x1, x2: x1 != x2)
same("Greater", lambda x1, x2: x1 > x2)
same("GreaterEqual", lambda x1, x2: x1 >= x2)
same("Less", lambda x1, x2: x1 < x2)
same("LessEqual", lambda x1, x2: x1 <= x2)
same("TensorEqual", lambda x1, x2: torch.tensor(x1.equal(x2)))

same("LogicalAnd", lambda x1, x2: x1.logical_and(x2))
same("LogicalOr", lambda x1, x2: x1.logical_or(x2))
same("BitwiseAnd", lambda x1, x2: x1 & x2)
same("BitwiseOr", lambda x1, x2: x1 | x2)
same("BitwiseXor", lambda x1, x2: x1 ^ x2)
same("LeftShift", lambda x1, x2: x1 << x2)
same("RightShift", lambda x1, x2: x1 >> x2)

same("AxpyV2", lambda x1, x2, alpha: wide(x1) + wide(x2) * alpha)
same("Addcmul", lambda x, x1, x2, value: wide(x) + value * wide(x1) * x2)
same("Addcdiv", lambda x, x1, x2, value: wide(x) + value * wide(x1) / x2)
same("Lerp", lambda start, end, weight: wide(start) + weight * (wide(end) - start))
same("ClipByValue", lambda x, lowest, highest: x.maximum(lowest).minimum(highest))
same("ClipByValueV2", lambda x, lowest, highest: x.maximum(lowest).minimum(highest))
same("Select", lambda condition, x1, x2: x1.where(condition.bool(), x2))
same("MaskedFill", lambda x, mask, value: value.to(x.dtype).where(mask, x))

_NATURAL = -1  # the `base` that stands for e


def _log_of_base(base: float) -> float:
    return 1.0 if base == _NATURAL else math.log(base)


@model("Log")
def log(x: Tensor, y: Out, *, base: float = _NATURAL, scale: float = 1.0, shift: float = 0.0) -> Tensor:
    return (scale * wide(x) + shift).log() / _log_of_base(base)


@model("LogAddExp")
def log_add_exp(x1: Tensor, x2: Tensor, y: Out, *, base: float, scale: float, shift: float) -> Tensor:
    factor = _log_of_base(base)
    first, second = (factor * (scale * wide(x) + shift) for x in (x1, x2))
    return torch.logaddexp(first, second) / factor


@model("Round")
def round_(x: Tensor, y: Out, *, decimals: int = 0) -> Tensor:
    return wide(x).round(decimals=decimals) if decimals else x.round()


@model("NanToNum")
def nan_to_num(x: Tensor, y: Out, *, nan: float, posinf: float, neginf: float) -> Tensor:
    return x.nan_to_num(nan, posinf, neginf)


@model("IsClose")
def is_close(x1: Tensor, x2: Tensor, y: Out, *, rtol: float, atol: float, equal_nan: bool) -> Tensor:
    return torch.isclose(x1, x2, rtol, atol, equal_nan)
