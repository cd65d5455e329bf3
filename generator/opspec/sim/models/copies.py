"""Copies, casts, fills and ranges."""

import math

import torch
from torch import Tensor

from opspec.sim.modelling import Out, Unmodelled, acl_dtype, model, same

aten = torch.ops.aten

same("aclnnInplaceZero", aten.zero_.default)
same("aclnnInplaceOne", lambda self: self.fill_(1))
same("aclnnInplaceFillScalar", aten.fill_.Scalar)
same("aclnnInplaceFillTensor", lambda self, value: value.reshape(()).expand(self.shape))
same("aclnnInplaceFillDiagonal", aten.fill_diagonal_.default)
same("aclnnEye", lambda rows, columns: torch.eye(rows, columns, dtype=torch.bool))
same("ZerosLike", aten.zeros_like.default)

# A tensor keeps the plain layout, whatever its format.
same("aclnnNpuFormatCast", lambda source: source)


def _converted(source: Tensor, target: Tensor) -> Tensor:
    """`source`, such that torch's cast to the dtype of `target` gives what the device's does."""
    given, wanted = acl_dtype(source), acl_dtype(target)
    if given == wanted:
        return source
    for tensor, name in ((source, given), (target, wanted)):
        if tensor.dtype == torch.uint8 and name != "uint8":
            raise Unmodelled(f"a cast from {given} to {wanted}")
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


@model("aclnnLinspace")
def linspace(start: complex, end: complex, steps: int, out: Tensor) -> Tensor:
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
