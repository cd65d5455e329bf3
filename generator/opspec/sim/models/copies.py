"""Copies, casts, fills and ranges."""

import math

import torch
from torch import Tensor

from opspec.sim.modelling import Out, Unmodelled, acl_dtype, model, same
from opspec.sim.models.quant.formats import LARGEST, decode, encode

aten = torch.ops.aten

_HELD_AS_BYTES = ("hifloat8", "float4_e2m1", "float4_e1m2", "int4")
_RANGES = {"hifloat8": (-LARGEST["hifloat8"], LARGEST["hifloat8"]), "int4": (-8, 7)}

same("aclnnInplaceZero", aten.zero_.default)
same("aclnnInplaceOne", lambda self: self.fill_(1))
same("aclnnInplaceFillScalar", aten.fill_.Scalar)
same("aclnnInplaceFillTensor", lambda self, value: value.reshape(()).expand(self.shape))
same("aclnnInplaceFillDiagonal", aten.fill_diagonal_.default)
same("aclnnEye", lambda rows, columns: torch.eye(rows, columns, dtype=torch.bool))
same("ZerosLike", aten.zeros_like.default)

# A tensor keeps the plain layout, whatever its format.
same("aclnnNpuFormatCast", lambda source: source)


def _narrowed(values: Tensor, target: Tensor) -> Tensor:
    """CANN does not say what becomes of a value that is too large. A 4-bit float can only saturate."""
    name = acl_dtype(target)
    low, high = _RANGES.get(name, (-math.inf, math.inf))
    if ((values < low) | (values > high)).any():
        raise Unmodelled(f"values that {name} cannot hold")
    return encode(values, target, "trunc" if name == "int4" else None)


def _converted(source: Tensor, target: Tensor) -> Tensor:
    """`source`, such that torch's cast to the dtype of `target` gives what the device's does."""
    given, wanted = acl_dtype(source), acl_dtype(target)
    if given == wanted:
        return source
    if given in _HELD_AS_BYTES:
        source = decode(source)
    elif source.dtype == torch.uint8 and given != "uint8":
        raise Unmodelled(f"a cast from {given}")
    if wanted in _HELD_AS_BYTES:
        return _narrowed(source.float(), target)
    if target.dtype == torch.uint8 and wanted != "uint8":
        raise Unmodelled(f"a cast to {wanted}")
    if target.is_complex() or target.dtype == torch.bool:
        return source
    if source.is_complex():
        source = source.real
    if source.is_floating_point() and not target.is_floating_point():
        return torch.where(source.isnan(), 0, source)
    return source


@model("aclnnInplaceCopy")
def copy(self: Tensor, src: Tensor) -> Tensor:
    return _converted(src, self).expand(self.shape)


@model("aclnnCast", differs="NaN becomes 0 in an integer dtype.")
def cast(self: Tensor, dtype: torch.dtype, out: Tensor) -> Tensor:
    return _converted(self, out)


@model("Cast")
def cast_aclop(x: Tensor, y: Out, *, dst_type: int) -> Tensor:
    return _converted(x, y)


@model("aclnnArange", "aclnnRange")
def arange(start: float, end: float, step: float, out: Tensor) -> Tensor:
    """The caller works out the length, which is all that `end` decides."""
    if out.is_floating_point():
        return start + step * torch.arange(out.numel(), dtype=torch.float64)
    return math.trunc(start) + math.trunc(step) * torch.arange(out.numel())


@model("aclnnLinspace", differs="For an int64 result, it keeps the fractions of `start` and `end`.")
def linspace(start: complex, end: complex, steps: int, out: Tensor) -> Tensor:
    if out.dtype in (torch.int8, torch.uint8, torch.int16, torch.int32):
        start, end = math.trunc(start.real), math.trunc(end.real)
    return torch.linspace(start, end, steps, dtype=_exact_dtype(out))


@model("aclnnLogSpace")
def logspace(start: complex, end: complex, steps: int, base: float, out: Tensor) -> Tensor:
    return torch.logspace(start, end, steps, base, dtype=_exact_dtype(out))


def _exact_dtype(out: Tensor) -> torch.dtype:
    return torch.complex128 if out.is_complex() else torch.float64


@model("aclnnSleep")
def sleep(cycles: list[int]) -> None:
    """The simulated device has no clock, so the wait is over at once."""
    if len(cycles) != 1 or cycles[0] <= 0:
        raise ValueError(f"cycles must be one positive number, but is {cycles}")
