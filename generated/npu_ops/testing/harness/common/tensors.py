"""Turns a case's descriptors into tensors: first their values, then their layout on a device."""

from __future__ import annotations

import importlib
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch

from ....runtime.contracts.calls import Sample
from ....runtime.contracts.placement import placement
from ....runtime.contracts.schema_types import ArgumentType, BaseType
from ....runtime.contracts.signature import Argument, Input
from ....runtime.pytorch.compat import FLOAT4_PAIRS
from ....runtime.pytorch.device import using_env
from ....runtime.pytorch.reference import fit
from ....target.formats import FORMATS
from ...cases.case import MAX_ELEMENTS, Case
from ...cases.outputs import has_open_size
from ...cases.reads import inputs_read
from ..results import setting_up
from . import contents, generators
from .form import FormUnderTest, Values

_NAMED_IN_TORCH = (BaseType.SCALAR_TYPE, BaseType.MEMORY_FORMAT, BaseType.LAYOUT)


def each(value: Any, change: Callable[[torch.Tensor], Any]) -> Any:
    """The value, with every tensor in it changed."""
    if isinstance(value, torch.Tensor):
        return change(value)
    if isinstance(value, dict):
        return {name: each(item, change) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [each(item, change) for item in value]
    return value


def flat(value: Any) -> list[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        return [value]
    found: list[torch.Tensor] = []
    each(value, found.append)
    return found


def named_tensors(values: Values) -> Iterator[tuple[str, torch.Tensor]]:
    """Each tensor with its name, which has an index if it is in a list."""
    for name, value in values.items():
        if isinstance(value, torch.Tensor):
            yield name, value
        elif isinstance(value, list):
            yield from ((f"{name}[{index}]", x) for index, x in enumerate(value) if isinstance(x, torch.Tensor))


def effective_strides(shape: Sequence[int], strides: Sequence[int]) -> list[int]:
    """The stride of an axis of size 1 has no effect."""
    return [stride for size, stride in zip(shape, strides, strict=True) if size > 1]


def on_host(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor's values on the CPU. It launches no kernel for a view, since the device may have none to run."""
    if tensor.requires_grad:
        tensor = tensor.detach()
    if not tensor.numel():
        return torch.empty(tensor.shape, dtype=tensor.dtype)
    if tensor.is_cpu:
        return tensor
    with setting_up("read a result from the device"):
        if tensor.is_contiguous():
            return tensor.cpu()
        extent = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
        return tensor.as_strided((extent,), (1,)).cpu().as_strided(tensor.shape, tensor.stride())


def widened(values: Values) -> Values:
    """Copies, in float64 where they are floating."""

    def widen(tensor: torch.Tensor) -> torch.Tensor:
        converts = tensor.is_floating_point() and tensor.dtype != FLOAT4_PAIRS
        return tensor.detach().to(torch.float64 if converts else tensor.dtype, copy=True)

    copies: Values = each(values, widen)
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
    seed = zlib.crc32(form.text(case).encode())
    generator = torch.Generator().manual_seed(seed)

    is_counted = case.valid and has_open_size(form.plan(case).outputs)

    def value(declared: ArgumentType, given: Any) -> Any:
        if isinstance(given, (list, tuple)):
            return [value(declared, item) for item in given]
        if isinstance(given, Sample):
            tensor = contents.filled(given, generator)
            return contents.with_zeros(given, tensor, generator) if is_counted else tensor
        return None if given is None else _as_torch_takes(declared.base, given, "cpu")

    values = {
        declared.name: value(declared.type, arg) for declared, arg in zip(form.contract.inputs, case.args, strict=True)
    }
    if form.prepare is not None and case.valid:
        with using_env(case.env):
            torch.default_generator.manual_seed(seed)
            prepared = form.prepare(**widened(form.inputs(values)))
        values |= {name: cast_like(new, values[name], f"the prepared {name}") for name, new in prepared.items()}
    return values


def _as_torch_takes(base: BaseType, given: Any, device: str) -> Any:
    """A value that is no tensor. The device that a case calls "npu" is the one under test."""
    if base is BaseType.GENERATOR:
        return torch.Generator("npu" if device == "npu" else "cpu")
    if base is BaseType.DEVICE:
        return torch.device(device if given == "npu" else given)
    return getattr(torch, given) if base in _NAMED_IN_TORCH else given


def with_values_read(form: FormUnderTest, case: Case, values: Values) -> Case:
    """The case, with the real elements of each tensor that rules and steps can read. Its plan then goes furthest."""
    contract = form.contract
    read = {declared.name for declared in contract.inputs if declared.on_host}

    def described(arg: Argument, value: Any) -> Any:
        if isinstance(arg, tuple):
            return tuple(map(described, arg, value))
        if not isinstance(arg, Sample) or arg.numel() > MAX_ELEMENTS or arg.is_number:
            return arg
        return arg.changed(value=value.item() if arg.is_cpu_scalar else tuple(value.flatten().tolist()))

    known: set[str] = set()
    # Each read that the plan gets past may lead to another.
    while unknown := (read | inputs_read(contract, form.plan(case))) - known:
        known |= unknown
        pairs = zip(contract.inputs, case.args, strict=True)
        args = tuple(described(arg, values[each.name]) if each.name in unknown else arg for each, arg in pairs)
        case = replace(case, args=args)
    return case


def place(form: FormUnderTest, case: Case, values: Values, device: str, grads: Collection[str] | None = None) -> Values:
    """What one run starts from: fresh copies on the device, laid out as the case says, and generators at their seed.

    `grads` replaces the case's choice of what requires grad.
    """
    placed: Values = {}

    def put(declared: Input, arg: Argument, value: Any) -> Any:
        if isinstance(arg, tuple):
            return [put(declared, item, each) for item, each in zip(arg, value, strict=True)]
        if not isinstance(arg, Sample):
            return None
        if arg.same_as:
            return placed[arg.same_as]
        if arg.is_number:
            return value.item() if declared.takes_number else _marked_as_number(value)
        with setting_up(f"put {declared.name} on the device"):
            tensor = _laid_out(arg, value, "cpu" if arg.is_cpu else device)
        wanted = arg.requires_grad if grads is None else declared.name in grads
        return tensor.requires_grad_(wanted and (tensor.is_floating_point() or tensor.is_complex()))

    for declared, arg in zip(form.contract.inputs, case.args, strict=True):
        name, base = declared.name, declared.type.base
        if base is BaseType.TENSOR:
            placed[name] = put(declared, arg, values[name])
        elif base in (BaseType.GENERATOR, BaseType.DEVICE) and arg is not None:
            placed[name] = _as_torch_takes(base, arg, device)
        else:
            placed[name] = values[name]
    generators.rewind(placed, device)
    return placed


def _laid_out(sample: Sample, tensor: torch.Tensor, device: str) -> torch.Tensor:
    """Views are taken on the device, as a copy to it would make them contiguous."""
    if placed := placement(sample.shape, sample.layout):
        base = tensor.new_zeros(placed.base)
        base.as_strided(sample.shape, placed.strides, placed.offset).copy_(tensor)
        return base.to(device).as_strided(sample.shape, placed.strides, placed.offset)
    moved = tensor.to(device, copy=True, memory_format=torch.contiguous_format)
    return _in_format(moved, sample.format) if sample.format != "ND" and device == "npu" else moved


def _marked_as_number(scalar: torch.Tensor) -> torch.Tensor:
    """What an adapter gets for the 2 in `x + 2`: a tensor marked as a number. Only autograd hands one out."""
    with torch.enable_grad():
        product: Any = torch.ones((), requires_grad=True) * scalar.item()
    wrapped: torch.Tensor = product.grad_fn._saved_other
    return wrapped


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
