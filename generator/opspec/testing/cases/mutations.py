"""Calls with one thing wrong, which make an op's checks fail."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...runtime.backports import assert_never
from ...runtime.contracts.calls import WORDS, Sample, conform, samples
from ...runtime.contracts.contract import Contract
from ...runtime.contracts.schema_types import BaseType
from ...runtime.contracts.signature import Argument, Input, Value, items_of
from .changes import Args, other_lengths, replaced, with_each, with_rank
from .edges import HIGHEST_RANK

_DTYPES = ("float32", "float16", "bfloat16", "int32", "int64", "bool")
_NUMBERS = (0, -1, 1, 99, -99, 1 << 20)


def mutations(contract: Contract, args: Args) -> Iterator[Args]:
    """The call with one thing wrong, or with the same thing wrong in every tensor."""
    wrong = [_wrong_arguments(declared, arg) for declared, arg in zip(contract.inputs, args, strict=True)]
    aliased = {tensor.same_as for tensor in samples(args)}
    for position, declared in enumerate(contract.inputs):
        if declared.name not in aliased:
            yield from with_each(args, position, wrong[position])

    most = max((len(wrong[position]) for position, arg in enumerate(args) if samples([arg])), default=0)
    for index in range(most):
        yield tuple(
            others[index] if isinstance(arg, Sample) and index < len(others) else arg
            for others, arg in zip(wrong, args, strict=True)
        )


def _wrong_arguments(declared: Input, arg: Argument) -> list[Argument]:
    others: list[Argument] = []
    if declared.type.is_list:
        others += _wrong_lists(declared.type.base, items_of(arg))
    else:
        others += _wrong_values(declared.type.base, arg)
    if declared.on_host:
        others = [conform(declared, other) for other in others]
    if declared.type.optional and arg is not None:
        others.append(None)
    return others


def _wrong_values(base: BaseType, value: Argument) -> Sequence[Value]:
    match base:
        case BaseType.TENSOR:
            return _wrong_tensors(value) if isinstance(value, Sample) else [Sample((2,), "float32")]
        case BaseType.INT | BaseType.SYM_INT:
            return _NUMBERS
        case BaseType.FLOAT:
            return [float(number) for number in _NUMBERS]
        case BaseType.SCALAR:
            return [*_NUMBERS, 0.5, True, 1j]
        case BaseType.BOOL:
            return [not value]
        case BaseType.STR:
            return ["unknown", ""]
        case BaseType.SCALAR_TYPE:
            return ["float32", "int32", "bool"]
        case BaseType.GENERATOR | BaseType.MEMORY_FORMAT:
            return list(WORDS[base])
        case BaseType.LAYOUT | BaseType.DEVICE:
            return []  # With another, the call goes to another backend.
        case _:
            assert_never(base)


def _wrong_tensors(tensor: Sample) -> list[Sample]:
    shape = tensor.shape
    plain = Sample(shape, tensor.dtype).changed(bounds=tensor.bounds)
    ranks = [(), shape[-1:], shape[1:], shape[:-1], (2, *shape), (*shape, 2), with_rank(shape, HIGHEST_RANK)]
    sizes = [(*shape[:-1], size) for size in (7, 1, 0)] + [replaced(shape, axis, 7) for axis in (0, 1)]
    return [plain.changed(shape=other) for other in ranks + sizes] + [plain.changed(dtype=dtype) for dtype in _DTYPES]


def _wrong_lists(base: BaseType, items: tuple[Value, ...]) -> Iterator[tuple[Value, ...]]:
    if base is BaseType.BOOL:
        return
    if base is not BaseType.TENSOR:
        yield from ((*items[:-1], 99), replaced(items, 0, -99), (0,) * len(items))
    elif not items:
        yield tuple(_wrong_values(base, None))
    else:
        yield from ((*items[:-1], other) for other in _wrong_values(base, items[-1]))
    yield from other_lengths(items)
    yield items[:1] * 9
