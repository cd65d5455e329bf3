"""Writes a call of the vendor's op as Python that needs only torch, torch_npu and the op's library."""

from __future__ import annotations

import cmath
import keyword
from collections.abc import Iterator
from typing import Any

import torch

from ....runtime.contracts.calls import Sample
from ....runtime.contracts.kinds import FormKind
from ....runtime.contracts.placement import placement
from ....runtime.contracts.schema_types import BaseType
from ....runtime.contracts.signature import Argument, Input
from ....runtime.pytorch.compat import FLOAT4_PAIRS
from ....target.dtypes import DTYPES, Category
from ....target.env import Env
from ....target.formats import FORMATS
from ....target.socs import Soc
from ...cases.case import Case
from ..common.form import FormUnderTest, Values
from ..common.options import VENDOR_OPTIONS
from ..vendor_bugs import BugKind, Symptom
from .schemas import Counterpart
from .traces import CallTrace

_MAX_LISTED = 256  # elements of one tensor
_OWN_NAMES = (
    "torch",
    "torch_npu",
    "device",
    "result",
    "print",
    "float",
    "complex",
    "type",
    "each",
    "range",
    "library",
    "fakes",
)


class _Code(str):
    """Text that is Python already."""


def script(
    form: FormUnderTest, theirs: Counterpart, case: Case, values: Values, symptom: Symptom, vendor: CallTrace
) -> str:
    """For a fault of the meta, it makes the call on both devices."""
    is_on_both = symptom.kind.is_of_meta
    device = "device" if is_on_both else '"npu"'
    body: list[str] = []
    given: Values = {}
    for declared, arg in zip(form.contract.inputs, case.args, strict=True):
        given[declared.name] = _argument(declared, arg, values[declared.name], device)
        if declared.type.base is BaseType.TENSOR and arg is not None:
            body.append(f"{_variable(declared.name)} = {_literal(given[declared.name])}")
            given[declared.name] = _Code(_variable(declared.name))

    call = _call(theirs, given)
    if symptom.kind is BugKind.META_DIFFERS:
        body += [f"result = {call}", f"print(device, {_shown(form, symptom, vendor)})"]
    elif is_on_both:
        body += [call, 'print(device, "works")']
    else:
        body += [call, "torch.npu.synchronize()"]
    if is_on_both:
        body = ['for device in ("npu", "meta"):', *(f"    {line}" for line in body)]
    return "\n".join(["import torch, torch_npu", "", *_loading(theirs, symptom), *_settings(case), *body])


def _loading(theirs: Counterpart, symptom: Symptom) -> Iterator[str]:
    against = theirs.against
    if against is None:
        return
    path = repr(str(against.library))
    if against.module:
        yield "from importlib.util import module_from_spec, spec_from_file_location"
        yield f"library = module_from_spec(spec_from_file_location({against.module!r}, {path}))"
    else:
        yield f"torch.ops.load_library({path})"
    for name in against.fakes if symptom.kind.is_of_meta else ():
        yield from ["import runpy", f"fakes = runpy.run_path({name!r})"] if name.endswith(".py") else [f"import {name}"]
    yield ""


def _settings(case: Case) -> Iterator[str]:
    env = case.env
    if env.jit or env.soc < Soc.Ascend910B1:  # The older SoCs may start with JIT on.
        yield f"torch.npu.set_compile_mode(jit_compile={env.jit})"
    if any(tensor.format != "ND" for tensor in case.tensors):
        yield "torch.npu.config.allow_internal_format = True"
    for name in sorted(env.options ^ Env().options):
        if name == "deterministic":
            yield f"torch.use_deterministic_algorithms({env.has_option(name)})"
        elif option := VENDOR_OPTIONS.get(name):
            value = option.on if env.has_option(name) else option.off
            yield f"torch_npu._C._npu_setOption({{{option.key!r}: {value!r}}})"


def _variable(name: str) -> str:
    return f"{name}_" if name in _OWN_NAMES or keyword.iskeyword(name) else name


def _call(theirs: Counterpart, given: Values) -> str:
    """An argument that has a default is passed by name, and left out if it is that."""
    named = theirs.renamed(given)
    positional, keywords = [], []
    for slot in theirs.slots:
        if slot.name not in named:
            continue
        text = _literal(named[slot.name])
        if not slot.kwarg_only and not slot.has_default_value():
            positional.append(text)
        elif not slot.has_default_value() or text != _literal(slot.default_value):
            keywords.append(f"**{{{slot.name!r}: {text}}}" if keyword.iskeyword(slot.name) else f"{slot.name}={text}")
    return f"{theirs.spelling}({', '.join(positional + keywords)})"


def _shown(form: FormUnderTest, symptom: Symptom, vendor: CallTrace) -> str:
    """What to print of the output that is wrong."""
    contract = form.contract
    position = contract.output_names.index(symptom.output)
    output = f"result[{position}]" if len(contract.output_names) > 1 else "result"
    if contract.kind is FormKind.INPLACE and position == 0:
        output = _variable(contract.inputs[0].name)
    elif len(form.target_names) == len(contract.output_names):
        output = _variable(form.target_names[position])
    real = vendor.results[symptom.output]
    if any(text == "None" for _, text in symptom.facts) or not isinstance(real, torch.Tensor | list):
        return f"type({output})"
    if isinstance(real, list):
        return f"[(each.dtype, each.shape) for each in {output}]"
    return f"{output}.dtype, {output}.shape"


def _argument(declared: Input, arg: Argument, value: Any, device: str) -> Any:
    if isinstance(arg, tuple):
        return [_argument(declared, item, each, device) for item, each in zip(arg, value, strict=True)]
    if isinstance(arg, Sample):
        return _tensor(arg, value, device)
    if arg is not None and declared.type.base is BaseType.GENERATOR:
        return _Code(
            'torch.Generator("npu")' if device != "device" else 'torch.Generator(device.replace("meta", "cpu"))'
        )
    if arg == "npu" and declared.type.base is BaseType.DEVICE:
        return _Code(f"torch.device({device})")
    return value


def _tensor(sample: Sample, tensor: torch.Tensor, device: str) -> object:
    """It is filled on the CPU, so that no kernel but the op's own is launched."""
    if sample.same_as:
        return _Code(_variable(sample.same_as))
    if sample.is_number:
        return tensor.item()
    view = ""
    if placed := placement(sample.shape, sample.layout):
        base = tensor.new_zeros(placed.base)
        base.as_strided(sample.shape, placed.strides, placed.offset).copy_(tensor)
        tensor, view = base, f".as_strided({list(sample.shape)}, {list(placed.strides)}, {placed.offset})"
    text = _filled(sample, tensor)
    if not sample.is_cpu:
        text += f".to({device})"
    if sample.format != "ND":
        cast = f"torch_npu.npu_format_cast({text}, {FORMATS[sample.format].code})"
        text = f'({cast} if device == "npu" else {text})' if device == "device" else cast
    return _Code(text + view)


def _filled(sample: Sample, tensor: torch.Tensor) -> str:
    """Integers may be indices or lengths, so they keep their values. Floats do only where the call states them."""
    shape, dtype = list(tensor.shape), f"dtype={tensor.dtype}"
    category = DTYPES[sample.dtype].category
    if category > Category.COMPLEX or tensor.dtype == FLOAT4_PAIRS or not tensor.numel():
        return f"torch.empty({shape}, {dtype})"
    is_stated = sample.value is not None or sample.data is not None or sample.is_cpu
    if category >= Category.FLOATING and not (is_stated and tensor.numel() <= _MAX_LISTED):
        return f"torch.ones({shape}, {dtype})"
    items = tensor.flatten().tolist()
    if len(set(items)) == 1:
        return f"torch.full({shape}, {_literal(items[0])}, {dtype})"
    if len(items) <= _MAX_LISTED:
        return f"torch.tensor({_literal(tensor.tolist())}, {dtype})"
    return f"torch.randint({int(min(items))}, {int(max(items)) + 1}, {shape}, {dtype})"


def _literal(value: object) -> str:
    if isinstance(value, _Code):
        return value
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, float | complex) and not cmath.isfinite(value):
        return f'{type(value).__name__}("{value}")'
    if isinstance(value, torch.device):
        return f'torch.device("{value}")'
    return repr(value)
