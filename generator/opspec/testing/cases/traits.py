"""What a valid call is like. The search keeps enough calls to have each trait, and pairs of the main ones."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from ...runtime.contracts.calls import Sample, samples
from ...runtime.contracts.contract import Contract
from ...runtime.contracts.signature import Input
from .picks import Choices

_COMPARED_TENSORS = 3  # whose shapes are set against one another


class Traits(NamedTuple):
    flags: list[Hashable]  # the value of each bool and enum, and whether each optional is there
    features: list[Hashable]  # what makes the call as a whole awkward, such as an empty or a strided tensor
    details: list[Hashable]  # of single arguments

    def pairs(self) -> set[Hashable]:
        """Faults hide where two things meet: two flags, two features, or a flag and an empty tensor."""
        pairs: set[Hashable] = {*itertools.combinations(self.flags, 2), *itertools.combinations(self.features, 2)}
        if "empty" in self.features:
            pairs |= {("empty", flag) for flag in self.flags}
        return pairs


def traits_of(contract: Contract, args: Sequence[Any], choices: Choices) -> Traits:
    flags: list[Hashable] = []
    details: list[Hashable] = []
    tensors = samples(args)
    for input, value in zip(contract.inputs, args, strict=True):
        if input.type.base in ("bool", "str", "ScalarType") or ("enum", input.name) in choices:
            flags.append((input.name, value))
        elif input.type.optional:
            flags.append((input.name, value is None))
        details += [(input.name, detail) for detail in _details(input, value, tensors, choices)]
    dtypes = {tensor.dtype for tensor in tensors}
    details.append(("dtypes", frozenset(tensor.dtype for tensor in tensors[:2])))
    details.append(("all", tensors[0].dtype) if len(dtypes) == 1 else "mixed")
    stretches = _stretches(tensors[:_COMPARED_TENSORS])
    details += stretches
    features = {
        "empty": any(0 in tensor.shape for tensor in tensors),
        "broadcast": bool(stretches),
        "not contiguous": any(tensor.layout for tensor in tensors),
        "mixed dtypes": len(dtypes) > 1,
        "no axes": any(not tensor.shape for tensor in tensors),
        "requires grad": any(tensor.requires_grad for tensor in tensors),
        "target is an input": any(tensor.same_as for tensor in tensors),
    }
    return Traits(flags, [feature for feature, applies in features.items() if applies], details)


def _details(input: Input, value: Any, tensors: list[Sample], choices: Choices) -> Iterator[Hashable]:
    if isinstance(value, tuple):
        yield "length", min(len(value), 3)
    for item in value if isinstance(value, tuple) else (value,):
        if isinstance(item, Sample):
            yield item.dtype
            yield "rank", item.ndim
            yield "layout", item.layout
            yield "format", item.format
            yield "cpu", item.is_cpu_scalar
            yield "grad", item.requires_grad
            yield "mixed", item.dtype != tensors[0].dtype
            yield "ones", 1 in item.shape
            yield "empty", 0 in item.shape
            yield "first axis empty", item.shape[:1] == (0,)
            yield "last axis empty", item.shape[-1:] == (0,)
            yield "inner axis empty", 0 in item.shape[1:-1]
            yield "target", choices.get(("target", input.name))
            yield "is", item.same_as
        elif isinstance(item, int | float):
            yield type(item).__name__, item == input.default, item < 0, item == 0


def _stretches(tensors: list[Sample]) -> list[Hashable]:
    """Each tensor that has a size of 1 where another has more or none, if their shapes broadcast."""
    found: list[Hashable] = []
    for (position, tensor), (_, other) in itertools.permutations(enumerate(tensors), 2):
        sizes = list(zip(tensor.shape[::-1], other.shape[::-1], strict=False))
        if all(own == theirs or 1 in (own, theirs) for own, theirs in sizes):
            found += [("stretched", position, theirs == 0) for own, theirs in sizes if own == 1 and theirs != 1]
    return found
