"""Says what an ATen op gives for descriptors, by running it on meta tensors. Contracts ask this of torch."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch._subclasses.fake_tensor import DataDependentOutputException, DynamicOutputShapeException, FakeTensorMode
from torch.utils._python_dispatch import _disable_current_modes

from ..backports import ignoring_warnings
from ..contracts.signature import Argument, items_of, tensors_among
from ..contracts.tensor import Tensor, fields_of
from ..contracts.unpredicted import UNPREDICTED, PlanEnds, is_predicted
from .device import describe
from .values import find_overload, map_items, tensors_in

_PLAIN = (bool, int, float, complex, str, Tensor)
_NAMED_TYPES = ("ScalarType", "MemoryFormat", "Layout")
_READ_VALUES = ("item", "is_nonzero")  # composites, which lack the tag that says so
# A number promotes as these do.
_NUMBERS: dict[str, tuple[Any, torch.dtype]] = {
    "bool": (True, torch.bool),
    "int64": (1, torch.int64),
    "float64": (1.0, torch.float32),
    "complex128": (1j, torch.complex64),
}
_MOST_REMEMBERED = 4096

# By a call's text, its result or its error. Tests plan very many calls, and a meta function is slow.
_remembered: dict[str, Any] = {}


class _Refusal(NamedTuple):
    error: type[Exception]
    message: str


def infer_aten(name: str, args: Sequence[Argument]) -> Any:
    op = find_overload("aten", name)
    if torch.Tag.data_dependent_output in op.tags or name in _READ_VALUES:
        return UNPREDICTED
    numbers = [item for arg in args for item in items_of(arg)]
    numbers += [size for tensor in tensors_among(args) for size in tensor.shape]
    if not is_predicted(*numbers):
        raise PlanEnds(f"aten.{name} is given a number that only the device has")
    numbers += [stride for tensor in tensors_among(args) for stride in tensor.given_strides or ()]
    symbols = [each for each in numbers if each is not None and is_predicted(each) and not isinstance(each, _PLAIN)]
    if symbols or not all(type(tensor.storage_offset) is int for tensor in tensors_among(args)):
        return _inferred(op, name, args, symbols)

    text = repr((name, torch.get_default_dtype(), [_outline(arg) for arg in args]))
    found = _remembered.get(text)
    if found is None:
        try:
            found = _inferred(op, name, args, symbols)
        except PlanEnds as end:
            found = _Refusal(PlanEnds, str(end))
        except ValueError as error:
            found = _Refusal(ValueError, str(error))
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        _remembered[text] = found
    if isinstance(found, _Refusal):
        raise found.error(found.message)
    return map_items(found, Tensor, Tensor.replace)  # Steps may resize what they are given.


def _outline(arg: Argument) -> object:
    """All that can show in a result, which has its own label and none of an operand's values."""
    if isinstance(arg, tuple):
        return tuple(map(_outline, arg))
    return list(fields_of(arg.replace(label="", value=None))) if isinstance(arg, Tensor) else arg


def _inferred(op: Any, name: str, args: Sequence[Argument], symbols: Sequence[Any]) -> Any:
    needs_symbols = bool(symbols) or torch.Tag.dynamic_output_shape in op.tags
    sizing = _with_symbols(symbols) if needs_symbols else contextlib.nullcontext(_unwrapped)
    with _disable_current_modes(), ignoring_warnings(), sizing as as_size:
        call = _Call(op, args, as_size)
        try:
            return call.described(call.run())
        except (NotImplementedError, DynamicOutputShapeException, DataDependentOutputException):
            raise PlanEnds(f"torch cannot say what aten.{name} gives without running it") from None
        except (RuntimeError, AssertionError, IndexError, TypeError, ValueError, ZeroDivisionError) as error:
            reason, _, _ = str(error).partition("\n")
            raise ValueError(f"aten.{name} refuses its arguments: {reason}") from None


@contextlib.contextmanager
def _with_symbols(symbols: Sequence[Any]) -> Iterator[Callable[[Any], Any]]:
    """Runs ops on fake tensors, and gives the function that turns a result's size into the contract's."""
    from torch.fx.experimental.symbolic_shapes import ShapeEnv, free_unbacked_symbols

    shape_env = symbols[0].value.node.shape_env if symbols else ShapeEnv()
    known = free_unbacked_symbols([symbol.value for symbol in symbols])

    def as_size(number: Any) -> Any:
        if not isinstance(number, torch.SymInt | torch.SymFloat):
            return number
        return symbols[0].trace.wrap(number) if symbols and free_unbacked_symbols(number) <= known else UNPREDICTED

    with shape_env.ignore_fresh_unbacked_symbols(), FakeTensorMode(shape_env=shape_env):
        yield as_size


def _unwrapped(number: Any) -> Any:
    """A `Traced` number as torch's own."""
    return getattr(number, "value", number)


def call_aten(op: Any, args: Sequence[Argument], as_tensor: Callable[[Tensor], Any], device: torch.device) -> Any:
    """Calls the op with a contract's arguments. `device` stands for any that they name."""

    def torch_value(arg: Any, kind: str) -> Any:
        if isinstance(arg, Tensor):
            return as_tensor(arg)
        if isinstance(arg, tuple):
            return [torch_value(item, "") for item in arg]
        if arg is None or kind == "Generator":
            return None
        if kind == "Device":
            return device
        return getattr(torch, arg) if kind in _NAMED_TYPES else _unwrapped(arg)

    positional, keywords = [], {}
    for parameter, arg in zip(_parameters(op), args, strict=False):
        value = torch_value(arg, parameter.kind)
        if parameter.kwarg_only:
            keywords[parameter.name] = value
        else:
            positional.append(value)
    if any(parameter.name == "device" and parameter.kwarg_only for parameter in _parameters(op)):
        keywords["device"] = device
    return op(*positional, **keywords)


class _Parameter(NamedTuple):
    name: str
    kind: str  # its type, whether or not it is optional
    kwarg_only: bool


@functools.cache
def _parameters(op: Any) -> list[_Parameter]:
    return [
        _Parameter(each.name, str(each.real_type).removeprefix("Optional[").removesuffix("]"), each.kwarg_only)
        for each in op._schema.arguments
    ]


class _Call:
    def __init__(self, op: Any, args: Sequence[Argument], as_size: Callable[[Any], Any]) -> None:
        self._op = op
        self._args = args
        self._as_size = as_size
        self._operands: list[tuple[Tensor, torch.Tensor]] = []
        self._is_on_host = bool(tensors_among(args)) and all(tensor.is_cpu for tensor in tensors_among(args))

    def run(self) -> Any:
        for parameter, arg in zip(_parameters(self._op), self._args, strict=False):
            if arg is not None and parameter.kind == "Device":
                self._is_on_host = arg == "cpu"
        return call_aten(self._op, self._args, self._tensor, torch.device("meta"))

    def _tensor(self, described: Tensor) -> Any:
        dtype = getattr(torch, described.dtype)
        if described.is_number:
            number, dtype = _NUMBERS[described.dtype]
            if torch._C._should_allow_numbers_as_tensors(self._op.overloadpacket.__name__):
                return number
        shape, strides = list(map(_unwrapped, described.shape)), described.given_strides
        if strides is None or not is_predicted(*strides):
            tensor = torch.empty(shape, dtype=dtype, device="meta")
        else:
            tensor = torch.empty_strided(shape, list(map(_unwrapped, strides)), dtype=dtype, device="meta")
        self._operands.append((described, tensor))
        return tensor

    def described(self, result: Any) -> Any:
        if isinstance(result, list | tuple):
            return tuple(map(self.described, result))
        if not tensors_in([result]):
            return self._as_size(describe(result))
        plain = describe(result)
        shape = tuple(map(self._as_size, plain.shape))
        strides = plain.given_strides and tuple(map(self._as_size, plain.given_strides))
        unknown_strides = (UNPREDICTED,) * len(shape)
        label = f"aten.{self._op.overloadpacket.__name__}(...)"
        for operand, tensor in self._operands:
            if result.untyped_storage() is tensor.untyped_storage():
                return operand.replace(
                    shape=shape,
                    dtype=plain.dtype,
                    given_strides=strides if is_predicted(*operand.given_strides or ()) else unknown_strides,
                    storage_offset=operand.storage_offset + self._as_size(plain.storage_offset),
                    value=None,
                    label=label,
                )
        # Whether a new tensor keeps the layout of strided operands is up to torch_npu's op.
        if any(operand.given_strides is not None for operand, _ in self._operands):
            strides = unknown_strides
        on_host = self._is_on_host
        value = UNPREDICTED if on_host and not shape else None
        return Tensor(
            shape,
            plain.dtype,
            is_cpu_scalar=on_host and not shape,
            value=value,
            label=label,
            given_strides=strides,
            on_host=on_host,
        )
