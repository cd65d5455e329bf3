"""Calls for `opspec verify` that differ from a valid one in one respect, whatever the spec allows.

The spec's own cases go only where the spec points, and the vendor's code may have a branch or a check elsewhere.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from types import CodeType
from typing import Any

import torch

from ....runtime.contracts.calls import Sample, format_call, samples
from ....runtime.contracts.contract import Contract
from ....runtime.contracts.errors import ContractError
from ....runtime.contracts.schema_types import BaseType
from ....runtime.contracts.signature import REQUIRED
from ....target.dtypes import DTYPES, Category
from ....target.env import Env
from ....target.formats import FORMATS
from ....target.socs import FAMILIES
from ...cases.drawing import Case

MAX_ELEMENTS = 1 << 16  # in an input or an output

Args = tuple[Any, ...]

_INTS = (-3, -2, -1, 0, 1, 2, 3, 4, 5, 8, 100)
_FLOATS = (0.0, -1.0, 1.0, 1e-30, 1e30, math.inf, math.nan)
_SCALARS = (0, 1, -1, 0.0, 1.0, 0.1, True, False, 1j)
_SIZES = (0, 1, 2, 32, 64, 1 << 14)
_DTYPES = ("float32", "float16", "bfloat16", "float64", "int8", "uint8", "int16", "int32", "int64", "bool", "complex64")
# Values that op-plugin's adapters compare their string arguments with.
_WORDS = ("", "unknown", "none", "mean", "sum", "tanh", "BSH", "SBH", "BSND", "BNSD", "TND")


class Change(enum.Enum):
    NONE = enum.auto()  # one of the spec's cases, in another environment
    VALUE = enum.auto()  # of an argument that is no tensor
    PLACE = enum.auto()  # a tensor's format, or its being on the CPU
    OPERAND = enum.auto()  # a tensor's shape, dtype or presence


@dataclass(frozen=True, eq=False, kw_only=True)
class Variation(Case):
    change: Change
    number: str | None = None  # the tensor argument that is given as a Python number


def change_of(case: Case) -> Change:
    return case.change if isinstance(case, Variation) else Change.NONE


def vary(contract: Contract, env: Env, seeds: Sequence[Args]) -> list[Variation]:
    """The variations of the seeds. Operands are varied in the first alone, as there are many ways."""
    constants = _constants(contract)
    found: dict[str, Variation] = {}

    def add(change: Change, varied: Iterable[Args], number: str | None = None) -> None:
        for args in varied:
            tensors = samples(args)
            # With no tensor on the device, a call does not reach it.
            if all(x.is_cpu_scalar for x in tensors) or any(x.numel() > MAX_ELEMENTS for x in tensors):
                continue
            if _largest_output(contract, env, args) > MAX_ELEMENTS:
                continue
            key = f"{format_call(contract, args)} {[x.format for x in tensors]} {number}"
            found.setdefault(key, variation(contract, env, args, change, number))

    for seed in seeds:
        add(Change.VALUE, _other_values(contract, seed, constants))
        add(Change.OPERAND, _other_optionals(contract, seed))
        add(Change.OPERAND, _other_sizes(seed, constants if seed is seeds[0] else ()))
    for seed in seeds[:1]:
        add(Change.PLACE, other_formats(seed))
        add(Change.OPERAND, _other_ranks(seed))
        add(Change.OPERAND, _other_dtypes(seed))
        add(Change.OPERAND, _each_tensor(seed, _misshapen))
        add(Change.OPERAND, _other_lengths(seed))
        for position, input in enumerate(contract.inputs):
            if isinstance(seed[position], Sample) and not input.mutated:
                add(Change.PLACE, [_with(seed, position, _cpu_scalar(seed[position].dtype))])
                if contract.vendor == "aten" and torch._C._should_allow_numbers_as_tensors(contract.name.split(".")[0]):
                    numbers = [_cpu_scalar(dtype) for dtype in ("bool", "int64", "float64")]
                    for base in (seed, *_other_dtypes(seed, together_only=True)):
                        add(Change.PLACE, (_with(base, position, number) for number in numbers), input.name)
    return list(found.values())


def variation(contract: Contract, env: Env, args: Args, change: Change, number: str | None = None) -> Variation:
    try:
        contract.infer(env, args)
        valid = True
    except ContractError:
        valid = False
    return Variation(env, args, valid, change=change, number=number)


def _largest_output(contract: Contract, env: Env, args: Args) -> int:
    try:
        return max((math.prod(output.shape) for output in contract.infer(env, args) if output), default=0)
    except ContractError:
        return 0


def plain(args: Args) -> Args:
    """The call with contiguous tensors in a base format, and out= targets that are no input."""
    return _map_tensors(args, lambda x: x.changed(layout=None, same_as=None, format="ND", data=None))


def _constants(contract: Contract) -> list[object]:
    """The literals in the spec's rules, since a wrong limit shows only beside it."""
    functions = [contract.outputs, contract.op_api, contract.acl_op, *(entry.when for entry in contract.differences)]
    pending: list[object] = [getattr(function, "__code__", None) for function in functions]
    found: list[object] = []
    while pending:
        item = pending.pop()
        if isinstance(item, CodeType):
            pending += item.co_consts
        elif isinstance(item, tuple):
            pending += item
        elif item not in found:
            found.append(item)
    return found


def _limits(constants: Iterable[object]) -> list[int]:
    return [item + step for item in constants if type(item) is int and 4 < item < 1 << 16 for step in (-1, 0, 1, 4)]


def _with(args: Args, position: int, value: object) -> Args:
    return (*args[:position], value, *args[position + 1 :])


def _map_tensors(args: Args, change: Callable[[Sample], Sample]) -> Args:
    def changed(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(changed, value))
        return change(value) if isinstance(value, Sample) and not value.is_cpu_scalar else value

    return tuple(map(changed, args))


def _each_tensor(args: Args, changes: Callable[[Sample], Iterable[Sample]]) -> Iterator[Args]:
    """The call with one tensor changed. In a list, that is the last."""
    for position, value in enumerate(args):
        for tensor in samples([value])[-1:]:
            for other in () if tensor.is_cpu_scalar else changes(tensor):
                yield _with(args, position, (*value[:-1], other) if isinstance(value, tuple) else other)


def _other_values(contract: Contract, args: Args, constants: list[object]) -> Iterator[Args]:
    first = samples(args)[0]
    near = [edge + step for edge in (first.ndim, -first.ndim, *first.shape) for step in (-1, 0, 1)]
    ints = [*_INTS, *near, *_limits(constants)]
    for position, (input, value) in enumerate(zip(contract.inputs, args, strict=True)):
        kind = input.type.base
        others: Iterable[object]
        if kind == "Tensor":
            continue
        if input.type.is_list:
            others = _other_lists(kind, input.type.length or 0, value)
        elif kind in ("int", "SymInt"):
            others = ints if value is None else [*ints, value - 1, value + 1]
        elif kind == "str":
            others = [*_WORDS, *_spec_words(contract, constants), *([value.swapcase()] if value else [])]
        else:
            others = {"float": _FLOATS, "Scalar": _SCALARS, "bool": (False, True), "ScalarType": _DTYPES}[kind]
        if input.default is not REQUIRED:
            others = [*others, input.default]
        yield from (_with(args, position, other) for other in others)


def _spec_words(contract: Contract, constants: list[object]) -> list[str]:
    names = {*DTYPES, *FAMILIES, *contract.output_names, *(input.name for input in contract.inputs)}
    words = (item for item in constants if isinstance(item, str) and item.replace("-", "_").isidentifier())
    return [word for word in words if word not in names and not word.startswith("aclnn")]


def _other_lists(kind: str, length: int, value: Args | None) -> Iterator[Args]:
    if kind == "bool":
        items = value or (False,) * length
        yield from (_with(items, index, not item) for index, item in enumerate(items))
        return
    items = value or (1.0 if kind == "float" else 1,) * max(length, 1)
    yield from (items, (), items[1:], items + items[-1:])
    for index in {0, len(items) - 1}:
        others = _FLOATS[:3] if kind == "float" else (-2, -1, 0, 1, items[index] + 1)
        yield from (_with(items, index, other) for other in others)


def _other_optionals(contract: Contract, args: Args) -> Iterator[Args]:
    first = samples(args)[0]
    for position, input in enumerate(contract.inputs):
        if input.type.optional and args[position] is not None:
            yield _with(args, position, None)
        elif input.type.optional and input.type.base == BaseType.TENSOR:
            yield _with(args, position, Sample(first.shape[-1:], first.dtype))


def _other_sizes(args: Args, constants: Iterable[object]) -> Iterator[Args]:
    """One size changed wherever it stands, which keeps the tensors fitting one another."""
    tensors = samples(args)
    sizes = list(dict.fromkeys(size for tensor in tensors for size in tensor.shape))
    for old in sizes[:5]:
        # A size that stands on several axes would multiply when they broadcast.
        is_last = old in tensors[0].shape[-1:] and not any(old in tensor.shape[:-1] for tensor in tensors)
        for new in (old + 1, *((*_SIZES, *_limits(constants)) if is_last else _SIZES[:2])):
            resized = _resized(args, {old: new})
            if any(tensor.numel() > MAX_ELEMENTS for tensor in samples(resized)):
                resized = _resized(args, dict.fromkeys(sizes, 1) | {old: new})
            yield resized


def _resized(args: Args, sizes: dict[int, int]) -> Args:
    return _map_tensors(args, lambda x: x.changed(shape=tuple(sizes.get(size, size) for size in x.shape)))


def _other_ranks(args: Args) -> Iterator[Args]:
    """Leading axes added to, or taken from, the tensors that have most."""
    most = max(tensor.ndim for tensor in samples(args))

    def with_rank(rank: int) -> Args:
        def change(x: Sample) -> Sample:
            return x.changed(shape=((1,) * rank + x.shape)[most:]) if x.ndim == most else x

        return _map_tensors(args, change)

    return map(with_rank, (0, 1, 2, 3, 4, 5, 6, 8, 9))


def _misshapen(tensor: Sample) -> Iterator[Sample]:
    shape = tensor.shape
    shapes = [shape[1:], (*shape, 1), (1, *shape)]
    shapes += [_with(shape, axis, shape[axis] + 1) for axis in {0, len(shape) - 1} if shape]
    return (tensor.changed(shape=other) for other in shapes)


def _other_lengths(args: Args) -> Iterator[Args]:
    for position, value in enumerate(args):
        if isinstance(value, tuple) and samples([value]):
            yield from (_with(args, position, other) for other in ((), value[:1], value + value[-1:]))


def _other_dtypes(args: Args, together_only: bool = False) -> Iterator[Args]:
    old = samples(args)[0].dtype

    def retyped(new: str) -> Args:
        return _map_tensors(args, lambda x: x.changed(dtype=new) if x.dtype == old else x)

    yield from map(retyped, _DTYPES)
    if not together_only:
        alone = ("float32", "float16", "bfloat16", "int32", "int64")
        yield from _each_tensor(args, lambda x: [x.changed(dtype=new) for new in alone if new != x.dtype])


def other_formats(args: Args) -> Iterator[Args]:
    """Each tensor alone in each other format that its rank allows, and then all in NZ."""

    def formats(tensor: Sample) -> list[Sample]:
        names = {0: (), 4: ("NZ", "NC1HWC0", "NHWC")}.get(tensor.ndim, ("NZ",))
        return [tensor.changed(format=name) for name in names]

    yield from _each_tensor(args, formats)
    yield _map_tensors(args, lambda x: x.changed(format="NZ") if x.ndim >= 2 else x)


def has_formats(args: Args, placed: Sequence[torch.Tensor]) -> bool:
    """torch_npu declines some casts in silence, by the tensor's rank or dtype."""
    return all(
        sample.format == "ND" or torch.ops.npu.get_npu_format(tensor) == FORMATS[sample.format].code
        for sample, tensor in zip(samples(args), placed, strict=True)
    )


def _cpu_scalar(dtype: str) -> Sample:
    category = DTYPES[dtype].category
    value = True if category == Category.BOOL else 2 if category == Category.INTEGRAL else 1.5
    return Sample((), dtype, is_cpu_scalar=True, value=value)


def as_python_number(scalar: torch.Tensor) -> torch.Tensor:
    """What an adapter gets for the 2 in `x + 2`: a tensor marked as a number. Only autograd hands one out."""
    with torch.enable_grad():
        product: Any = torch.ones((), requires_grad=True) * scalar.item()
    wrapped: torch.Tensor = product.grad_fn._saved_other
    return wrapped
