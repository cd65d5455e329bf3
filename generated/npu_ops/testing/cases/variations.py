"""Calls for `opspec verify` that differ from a valid one in one respect, whatever the spec allows.

The spec's own cases go only where the spec points, and the vendor's code may have a branch or a check elsewhere.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

from ...runtime.backports import assert_never
from ...runtime.contracts.calls import WORDS, Sample, conform, format_call, samples
from ...runtime.contracts.contract import Contract
from ...runtime.contracts.errors import ContractError
from ...runtime.contracts.kinds import is_aclnn
from ...runtime.contracts.placement import Arrangement
from ...runtime.contracts.sample import number_sample
from ...runtime.contracts.schema_types import ArgumentType, BaseType
from ...runtime.contracts.signature import REQUIRED, Argument, Outputs, Value, items_of
from ...target.dtypes import DTYPES
from ...target.env import Env
from ...target.socs import FAMILIES
from .case import MAX_ELEMENTS, Case, is_small
from .changes import (
    Args,
    at_and_beside,
    cpu_scalar_of,
    fitting_layout,
    index_limits,
    other_lengths,
    reaches_device,
    replaced,
    tensor_lists,
    with_all_on_device_changed,
    with_each,
    with_one_on_device_changed,
    with_rank,
)
from .constants import Constant, constants_in
from .outputs import most_elements

_INTS = (-3, -2, -1, 0, 1, 2, 3, 4, 5, 8, 100)
_FLOATS = (0.0, -1.0, 1.0, 1e-30, 1e30, math.inf, math.nan)
_SCALARS = (0, 1, -1, 0.0, 1.0, 0.1, True, False, 1j)
_SIZES = (0, 1, 2, 32, 64, 1 << 14)
_DTYPES = ("float32", "float16", "bfloat16", "float64", "int8", "uint8", "int16", "int32", "int64", "bool", "complex64")
# Values that op-plugin's adapters compare their string arguments with.
_WORDS = ("", "unknown", "none", "mean", "sum", "tanh", "BSH", "SBH", "BSND", "BNSD", "TND")
_RANKS = (0, 1, 2, 3, 4, 5, 6, 8, 9)
_DTYPES_OF_ONE_TENSOR = ("float32", "float16", "bfloat16", "int32", "int64")
_NUMBERS = (True, 2, 1.5)


class Alteration(Enum):
    """What a variation has changed."""

    NONE = auto()  # one of the spec's cases, in another environment
    VALUE = auto()  # of an argument that is no tensor
    PLACE = auto()  # a tensor's format or strides, or its being on the CPU
    OPERAND = auto()  # a tensor's shape, dtype or presence


@dataclass(frozen=True, eq=False, kw_only=True)
class Variation(Case):
    change: Alteration


def change_of(case: Case) -> Alteration:
    return case.change if isinstance(case, Variation) else Alteration.NONE


def vary(contract: Contract, env: Env, seeds: Sequence[Args], *, takes_numbers: bool) -> list[Variation]:
    """The variations of the seeds. Operands are varied in the first alone, as there are many ways."""
    conditions = [difference.when for difference in contract.differences]
    constants = constants_in([contract.outputs, contract.op_api, contract.acl_op, *conditions])
    found: dict[str, Variation] = {}

    def add(change: Alteration, varied: Iterable[Args]) -> None:
        for args in varied:
            if not reaches_device(contract, args) or not is_small(args):
                continue
            key = f"{format_call(contract, args)} {[tensor.format for tensor in samples(args)]}"
            if key in found:
                continue
            outputs = _outputs(contract, env, args)
            if most_elements(outputs or ()) <= MAX_ELEMENTS:
                found[key] = Variation(env, args, valid=outputs is not None, change=change)

    for seed in seeds:
        add(Alteration.VALUE, _other_values(contract, seed, constants))
        add(Alteration.OPERAND, _other_optionals(contract, seed))
        add(Alteration.OPERAND, _other_sizes(seed, _near_limits(constants) if seed is seeds[0] else []))
    for seed in filter(samples, seeds[:1]):
        add(Alteration.PLACE, _other_formats(seed))
        if contract.reads_strides:
            add(Alteration.PLACE, with_one_on_device_changed(seed, _rearranged))
        add(Alteration.OPERAND, _other_ranks(seed))
        add(Alteration.OPERAND, _other_shared_dtypes(seed))
        add(Alteration.OPERAND, with_one_on_device_changed(seed, _retyped))
        add(Alteration.OPERAND, with_one_on_device_changed(seed, _misshapen))
        add(Alteration.OPERAND, _other_tensor_counts(seed))
        for position, (declared, arg) in enumerate(zip(contract.inputs, seed, strict=True)):
            if isinstance(arg, Sample) and not declared.mutated and not declared.on_host:
                add(Alteration.PLACE, [replaced(seed, position, cpu_scalar_of(arg.dtype))])
                if takes_numbers or declared.takes_number:
                    add(Alteration.PLACE, _with_numbers(seed, position))
    return list(found.values())


def variation(contract: Contract, env: Env, args: Args, change: Alteration) -> Variation:
    return Variation(env, args, valid=_outputs(contract, env, args) is not None, change=change)


def plain(contract: Contract, case: Case) -> Args:
    """The call with out= targets that are no input, and contiguous tensors in a base format if the domain has those."""
    separate = with_all_on_device_changed(case.args, lambda x: x.changed(same_as=None, data=None))
    contiguous = with_all_on_device_changed(separate, lambda x: x.changed(layout=None, format="ND"))
    return separate if _outputs(contract, case.env, contiguous) is None else contiguous


def _outputs(contract: Contract, env: Env, args: Args) -> Outputs | None:
    try:
        return contract.infer(env, args)
    except ContractError:
        return None


def _near_limits(constants: Iterable[Constant]) -> list[int]:
    limits = [constant for constant in constants if isinstance(constant, int) and 4 < constant < MAX_ELEMENTS]
    return [limit + step for limit in limits for step in (-1, 0, 1, 4)]


def _other_values(contract: Contract, args: Args, constants: list[Constant]) -> Iterator[Args]:
    limits = [limit for tensor in samples(args)[:1] for limit in index_limits(tensor)]
    ints = [*_INTS, *at_and_beside(limits), *_near_limits(constants)]
    words = [*_WORDS, *_spec_words(contract, constants)]
    for position, (declared, value) in enumerate(zip(contract.inputs, args, strict=True)):
        if declared.type.base is BaseType.TENSOR:
            continue
        if declared.type.is_list:
            yield from with_each(args, position, _other_lists(declared.type, items_of(value)))
        else:
            yield from with_each(args, position, _other_items(declared.type.base, value, ints, words))
        if declared.default is not REQUIRED:
            yield replaced(args, position, declared.default)


def _other_items(base: BaseType, value: Argument, ints: list[int], words: list[str]) -> Sequence[Value]:
    match base:
        case BaseType.INT | BaseType.SYM_INT:
            return [*ints, value - 1, value + 1] if isinstance(value, int) else ints
        case BaseType.STR:
            return [*words, value.swapcase()] if isinstance(value, str) else words
        case BaseType.FLOAT:
            return _FLOATS
        case BaseType.SCALAR:
            return _SCALARS
        case BaseType.BOOL:
            return (False, True)
        case BaseType.SCALAR_TYPE:
            return _DTYPES
        case BaseType.GENERATOR | BaseType.MEMORY_FORMAT:
            return list(WORDS[base])
        case BaseType.TENSOR | BaseType.LAYOUT | BaseType.DEVICE:
            return ()
        case _:
            assert_never(base)


def _spec_words(contract: Contract, constants: list[Constant]) -> list[str]:
    """The strings in the rules that may be values of an argument."""
    names = {*DTYPES, *FAMILIES, *contract.output_names, *(declared.name for declared in contract.inputs)}
    words = (item for item in constants if isinstance(item, str) and item.replace("-", "_").isidentifier())
    return [word for word in words if word not in names and not is_aclnn(word)]


def _other_lists(list_type: ArgumentType, items: tuple[Value, ...]) -> Iterator[tuple[Value, ...]]:
    length = list_type.length or 1
    if list_type.base is BaseType.BOOL:
        items = items or (False,) * length
        yield from (replaced(items, index, not item) for index, item in enumerate(items))
        return
    is_float = list_type.base is BaseType.FLOAT
    items = items or (1.0 if is_float else 1,) * length
    yield items
    yield from other_lengths(items)
    for index in _first_and_last(items):
        item = items[index]
        others: Sequence[Value] = (0.0, -1.0, 1.0)
        if list_type.base is BaseType.SCALAR:
            others = _SCALARS
        elif isinstance(item, int) and not is_float:
            others = (-2, -1, 0, 1, item + 1)
        yield from (replaced(items, index, other) for other in others)


def _first_and_last(items: Sequence[object]) -> list[int]:
    return sorted({0, len(items) - 1}) if items else []


def _other_optionals(contract: Contract, args: Args) -> Iterator[Args]:
    first = next(iter(samples(args)), Sample((2,), "float32"))
    row = Sample(first.shape[-1:], first.dtype)
    for position, (declared, arg) in enumerate(zip(contract.inputs, args, strict=True)):
        if declared.type.optional and arg is not None:
            yield replaced(args, position, None)
        elif declared.type.optional and declared.type.base is BaseType.TENSOR:
            present = [(row,), ()] if declared.type.is_list else [row]
            yield from with_each(args, position, [conform(declared, each) for each in present])
        elif declared.type.optional_items and isinstance(arg, tuple):
            for index in _first_and_last(arg):
                yield replaced(args, position, replaced(arg, index, row if arg[index] is None else None))


def _other_sizes(args: Args, near_limits: list[int]) -> Iterator[Args]:
    """One size changed wherever it stands, which keeps the tensors fitting one another."""
    tensors = samples(args)
    sizes = list(dict.fromkeys(size for tensor in tensors for size in tensor.shape))
    for old in sizes[:5]:
        # A size that stands on several axes would multiply when they broadcast.
        is_last_only = old in tensors[0].shape[-1:] and not any(old in tensor.shape[:-1] for tensor in tensors)
        others = [*_SIZES, *near_limits] if is_last_only else [0, 1]
        for new in (old + 1, *others):
            changed = resized(args, {old: new})
            yield changed if is_small(changed) else resized(args, dict.fromkeys(sizes, 1) | {old: new})


def resized(args: Args, sizes: dict[int, int]) -> Args:
    return with_all_on_device_changed(args, lambda x: x.changed(shape=tuple(sizes.get(n, n) for n in x.shape)))


def _other_ranks(args: Args) -> Iterator[Args]:
    """Leading axes added to, or taken from, the tensors that have most."""
    most = max(tensor.ndim for tensor in samples(args))

    def in_rank(rank: int, tensor: Sample) -> Sample:
        return tensor.changed(shape=with_rank(tensor.shape, rank)) if tensor.ndim == most else tensor

    return (with_all_on_device_changed(args, partial(in_rank, rank)) for rank in _RANKS)


def _misshapen(tensor: Sample) -> list[Sample]:
    shape = tensor.shape
    shapes = [shape[1:], (*shape, 1), (1, *shape)]
    shapes += [replaced(shape, axis, shape[axis] + 1) for axis in _first_and_last(shape)]
    return [tensor.changed(shape=other) for other in shapes]


def _other_tensor_counts(args: Args) -> Iterator[Args]:
    for position, items in tensor_lists(args).items():
        yield from with_each(args, position, [(), items[:1], items + items[-1:]])


def _other_shared_dtypes(args: Args) -> Iterator[Args]:
    """The first tensor's dtype changed wherever it stands."""
    old = samples(args)[0].dtype

    def in_dtype(new: str, tensor: Sample) -> Sample:
        return tensor.changed(dtype=new) if tensor.dtype == old else tensor

    return (with_all_on_device_changed(args, partial(in_dtype, new)) for new in _DTYPES)


def _retyped(tensor: Sample) -> list[Sample]:
    return [tensor.changed(dtype=dtype) for dtype in _DTYPES_OF_ONE_TENSOR if dtype != tensor.dtype]


def _rearranged(tensor: Sample) -> list[Sample]:
    return [tensor.changed(layout=layout) for layout in Arrangement if fitting_layout(tensor.shape, layout)]


def _with_numbers(args: Args, position: int) -> Iterator[Args]:
    """Each kind of Python number in the position, beside tensors of each dtype."""
    for base in (args, *_other_shared_dtypes(args)):
        yield from with_each(base, position, map(number_sample, _NUMBERS))


def _other_formats(args: Args) -> Iterator[Args]:
    """Each tensor alone in each other format that its rank allows, and then all in NZ."""

    def formats(tensor: Sample) -> list[Sample]:
        if tensor.ndim == 0:
            return []
        names = ("NZ", "NC1HWC0", "NHWC") if tensor.ndim == 4 else ("NZ",)
        return [tensor.changed(format=name) for name in names]

    yield from with_one_on_device_changed(args, formats)
    yield with_all_on_device_changed(args, lambda x: x.changed(format="NZ") if x.ndim >= 2 else x)
