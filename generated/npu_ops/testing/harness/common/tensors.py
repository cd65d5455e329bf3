"""Turns a case's descriptors into tensors: first their values, then their layout on a device."""

from __future__ import annotations

import importlib
import math
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import torch

from ....runtime.contracts.calls import Sample, format_call, samples
from ....runtime.contracts.schema_types import ArgumentType, BaseType
from ....runtime.contracts.tensor import Shape
from ....runtime.pytorch.device import using_env
from ....runtime.pytorch.reference import fit
from ....target.dtypes import DTYPES, Category
from ....target.formats import FORMATS
from ...cases.case import Case
from ..results import setting_up
from .form import FormUnderTest, Values


def each(value: Any, change: Callable[[torch.Tensor], Any]) -> Any:
    """The value, with every tensor in it changed."""
    if isinstance(value, dict):
        return {name: each(item, change) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [each(item, change) for item in value]
    return change(value) if isinstance(value, torch.Tensor) else value


def flat(value: Any) -> list[torch.Tensor]:
    found: list[torch.Tensor] = []
    each(value, found.append)
    return found


def named_tensors(values: Values) -> Iterator[tuple[str, torch.Tensor]]:
    """Each tensor with its name, which has an index if it is in a list."""
    for name, value in values.items():
        for index, tensor in enumerate(flat(value)):
            yield f"{name}[{index}]" if isinstance(value, list) else name, tensor


def effective_strides(shape: Sequence[int], strides: Sequence[int]) -> list[int]:
    """The stride of an axis of size 1 has no effect."""
    return [stride for size, stride in zip(shape, strides, strict=True) if size > 1]


def on_host(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor's values on the CPU. It launches no kernel for a view, since the device may have none to run."""
    tensor = tensor.detach()
    if not tensor.numel():
        return torch.empty(tensor.shape, dtype=tensor.dtype)
    if tensor.device.type == "cpu":
        return tensor
    with setting_up("read a result from the device"):
        if tensor.is_contiguous():
            return tensor.cpu()
        extent = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
        return tensor.as_strided((extent,), (1,)).cpu().as_strided(tensor.shape, tensor.stride())


def widened(values: Values) -> Values:
    """Copies, in float64 where they are floating."""
    copies: Values = each(
        values, lambda x: x.detach().to(torch.float64 if x.is_floating_point() else x.dtype, copy=True)
    )
    return copies


def cast_like(new: Any, old: Any, what: str) -> Any:
    """`new` in the shape and dtype of `old`. Only tensors change."""
    if isinstance(old, list) and flat(old):
        return [cast_like(a, b, what) for a, b in zip(new, old, strict=True)]
    if not isinstance(old, torch.Tensor) or new is None:
        return old
    return fit(new.detach(), tuple(old.shape), old.dtype, what)


def make(form: FormUnderTest, case: Case) -> Values:
    """Contiguous CPU values for every argument. A call always gets the same ones."""
    seed = zlib.crc32(format_call(form.contract, case.args).encode())
    generator = torch.Generator().manual_seed(seed)

    def value(declared: ArgumentType, given: Any) -> Any:
        if isinstance(given, list | tuple):
            return [value(declared, item) for item in given]
        if isinstance(given, Sample):
            return _filled(given, generator)
        return getattr(torch, given) if declared.base is BaseType.SCALAR_TYPE and given is not None else given

    values = {
        declared.name: value(declared.type, arg) for declared, arg in zip(form.contract.inputs, case.args, strict=True)
    }
    if form.prepare is not None and case.valid:
        with using_env(case.env):
            torch.default_generator.manual_seed(seed)
            prepared = form.prepare(**widened(form.inputs(values)))
        values |= {name: cast_like(new, values[name], f"the prepared {name}") for name, new in prepared.items()}
    return values


def _filled(sample: Sample, generator: torch.Generator) -> torch.Tensor:
    dtype = getattr(torch, sample.dtype)
    if sample.data is not None:
        return torch.tensor(sample.data, dtype=dtype).reshape(sample.shape)
    if sample.is_cpu_scalar:
        return torch.tensor(sample.item()).to(dtype)
    low, high = (None if bound is None else bound.real for bound in sample.bounds)
    category = DTYPES[sample.dtype].category
    if category == Category.QUANTIZED:
        return torch._empty_affine_quantized(sample.shape, dtype=dtype)
    if category < Category.FLOATING:
        return _random_integers(sample.shape, dtype, low, high, generator)
    if low is not None and high is not None:
        return (low + (high - low) * torch.rand(sample.shape, generator=generator)).to(dtype)
    noise = torch.randn(sample.shape, generator=generator, dtype=torch.cfloat if dtype.is_complex else torch.float)
    # Values keep clear of a lone bound, which is often a pole.
    if low is not None:
        noise = low + 0.25 + noise.abs()
    elif high is not None:
        noise = high - 0.25 - noise.abs()
    return noise.to(dtype)


def _random_integers(
    shape: Shape, dtype: torch.dtype, low: float | None, high: float | None, generator: torch.Generator
) -> torch.Tensor:
    """Between the bounds. Where one is lacking, they stay near the other, or near zero."""
    span = 18
    least, most = (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    if low is not None:
        first = math.ceil(low)
    elif high is not None:
        first = math.floor(high) - span
    else:
        first = -span // 2
    first = max(least, first)
    last = min(most, 1 << 62, first + span if high is None else math.floor(high))
    return torch.randint(first, max(first, last) + 1, shape, generator=generator).to(dtype)


def place(form: FormUnderTest, case: Case, values: Values, device: str, grads: Collection[str] | None = None) -> Values:
    """Fresh copies on the device, laid out as the case says. `grads` replaces its choice of what requires grad."""
    placed: Values = {}
    for declared, arg in zip(form.contract.inputs, case.args, strict=True):
        value = values[declared.name]
        described = samples([arg])
        if described and described[0].same_as:
            value = placed[described[0].same_as]
        elif described:
            with setting_up(f"put {declared.name} on the device"):
                tensors = [_laid_out(sample, x, device) for sample, x in zip(described, flat(value), strict=True)]
            for sample, tensor in zip(described, tensors, strict=True):
                wanted = sample.requires_grad if grads is None else declared.name in grads
                tensor.requires_grad_(wanted and (tensor.is_floating_point() or tensor.is_complex()))
            value = tensors if isinstance(value, list) else tensors[0]
        placed[declared.name] = value
    return placed


def _laid_out(sample: Sample, tensor: torch.Tensor, device: str) -> torch.Tensor:
    """Views are taken on the device, as a copy to it would make them contiguous."""
    if sample.is_cpu_scalar:
        return tensor.clone()
    axes = [axis for axis, size in enumerate(sample.shape) if size > 1]
    if sample.layout == "transposed" and len(axes) > 1:
        return tensor.transpose(*axes[-2:]).contiguous().to(device, copy=True).transpose(*axes[-2:])
    if sample.layout and axes:
        every_other = (*[slice(None)] * axes[-1], slice(1, None, 2))
        doubled = tensor.new_zeros([2 * size if axis == axes[-1] else size for axis, size in enumerate(tensor.shape)])
        doubled[every_other] = tensor
        return doubled.to(device)[every_other]
    moved = tensor.contiguous().to(device, copy=True)
    return _in_format(moved, sample.format) if sample.format != "ND" and device == "npu" else moved


def _in_format(tensor: torch.Tensor, format_name: str) -> torch.Tensor:
    """A2 and A3 forbid internal formats by default, and the cast would then keep the base format."""
    vendor = importlib.import_module("torch_npu")
    allowed = vendor._C._npu_getOption("ALLOW_INTERNAL_FORMAT") != b"disable"
    vendor.npu.config.allow_internal_format = True
    try:
        cast: torch.Tensor = vendor.npu_format_cast(tensor, FORMATS[format_name].code)
        vendor.npu.synchronize()
    finally:
        vendor.npu.config.allow_internal_format = allowed
    return cast
