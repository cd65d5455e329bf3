"""Further overloads of an op, which have its kernels but take other types for some inputs.

torch passes a Python number for a tensor only to ATen's own ops, and an unbacked symbol only for a `SymInt`. The
extension finds an overload's twins by their names: `add.Tensor_twin1`, `add.Tensor_twin2` and so on.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ..contracts.contract import Contract
from ..contracts.schema_types import BaseType
from .values import NUMBERS

_MOST_NUMBERS = 3  # in one call, since each combination of inputs is an overload

# By overload, its twin that takes a `SymInt` for each `int`.
SYMBOLIC_TWINS: dict[Any, Any] = {}


def with_symbolic_results(schema: str) -> str:
    """A fake can give a symbol only for a `SymInt`. Callers get a plain int either way."""
    head, arrow, results = schema.rpartition(" -> ")
    return head + arrow + re.sub(r"\bint\b", "SymInt", results)


def twin_schema(schema: str, number: int, inputs: Sequence[str], base: BaseType) -> str:
    """The schema of the overload's twin with this number, in which the inputs have another base type."""
    name, _, rest = schema.partition("(")
    parameters, arrow, results = f"({rest}".rpartition(" -> ")
    for each in inputs:
        parameters = re.sub(rf"(?<=[( ])\w+(?=[\[\]\d?]* {each}[,=)])", base, parameters, count=1)
    return f"{name}{'_' if '.' in name else '.'}twin{number}{parameters}{arrow}{results}"


def number_combinations(contract: Contract) -> list[tuple[str, ...]]:
    """The sets of inputs that a call may give as numbers."""
    names = [declared.name for declared in contract.inputs if declared.takes_number and not declared.mutated]
    return [chosen for count in range(1, _MOST_NUMBERS + 1) for chosen in itertools.combinations(names, count)]


def pass_numbers_on(op: Any, contract: Contract, twins: Mapping[tuple[str, ...], Any]) -> None:
    """Makes `torch.ops.npu_ops.add.Tensor(x, 2)` call a twin, as `torch.ops.npu_ops.add(x, 2)` does by itself."""
    places = [(position, each.name) for position, each in enumerate(contract.inputs) if (each.name,) in twins]
    plain = op._op

    def call(*args: Any, **kwargs: Any) -> Any:
        numbers: tuple[str, ...] = ()
        for position, name in places:
            if isinstance(args[position] if position < len(args) else kwargs.get(name), NUMBERS):
                numbers += (name,)
        return twins.get(numbers, plain)(*args, **kwargs)

    op._op = call


def overload_for(op: Any, *numbers: object) -> Any:
    """The overload that a gradient calls with these results of the forward pass, which a trace has as symbols."""
    return SYMBOLIC_TWINS[op] if any(isinstance(number, torch.SymInt) for number in numbers) else op
