"""One call of a form, in one environment."""

from __future__ import annotations

import traceback
from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

from ...runtime.contracts.calls import Sample, samples
from ...runtime.contracts.errors import ContractError, RouteError, RuleError
from ...runtime.contracts.plan import Plan
from ...runtime.contracts.signature import OutputNumber, Outputs
from ...target.env import Env
from .changes import Args
from .choices import ChoiceKind, Choices, sizes_of
from .coverage import Arm
from .outputs import is_empty, tensor_outputs

MAX_ELEMENTS = 1 << 16  # in a tensor that a test makes

# Sizes of 2, 1 and 0 hide more and more wrong arithmetic. A call's degeneracy is 0 with none of them, and then 1, 2, 3.
EMPTY = 3
_SHORT_LIST = 3


@dataclass(frozen=True, eq=False)
class Case:
    env: Env
    args: Args
    _: KW_ONLY
    valid: bool  # the checks and the domain let it through; a route or a kernel may still refuse it
    choices: Choices = field(default_factory=dict)  # what `redraw` needs to make a variation
    degeneracy: int = 0
    arms: frozenset[Arm] = frozenset()
    traits: frozenset[Hashable] = frozenset()  # what it tests, on any route

    @property
    def is_empty(self) -> bool:
        return self.degeneracy == EMPTY

    @property
    def tensors(self) -> list[Sample]:
        return samples(self.args)

    @property
    def breadth(self) -> int:
        """Greater with more tensors. A long list counts less: it costs time, and shows little more."""
        counts = (len(samples([arg])) for arg in self.args)
        return sum(count if count <= _SHORT_LIST else 1 for count in counts)

    @property
    def size(self) -> tuple[int, int]:
        """A sort key: the elements, and then the axes."""
        tensors = self.tensors
        return sum(tensor.numel() for tensor in tensors), sum(tensor.ndim for tensor in tensors)

    @property
    def order(self) -> tuple[bool, int, int]:
        """Small calls first, but empty ones last, as they are poor examples of a fault that others show too."""
        return self.is_empty, *self.size


def is_admitted(plan: Plan) -> bool:
    """Whether the call got past the checks and the domain."""
    return plan.error is None or bool(plan.outputs) or plan.route is not None or isinstance(plan.error, RouteError)


def is_small(args: Args) -> bool:
    return all(tensor.numel() <= MAX_ELEMENTS for tensor in samples(args))


def degeneracy_of(args: Args, outputs: Outputs, choices: Choices) -> int:
    tensors = samples(args)
    written = [output for output in tensor_outputs(outputs) if output.written]
    has_number = any(isinstance(output, OutputNumber) for output in outputs)
    if tensors and tensors[0].numel() == 0:
        return EMPTY
    if outputs and (is_empty(written[0]) if written else not has_number):
        return EMPTY
    sizes: list[int] = []
    for choice, value in choices.items():
        if choice.kind in (ChoiceKind.SIZE, ChoiceKind.SIZES):
            sizes += sizes_of(value) or [1]  # No axes at all hide as much as one of size 1.
    if not sizes and tensors:
        sizes = [tensors[0].numel()]
    return max(0, EMPTY - min(sizes, default=EMPTY))


class RefusalSite(NamedTuple):
    """Tells one refusal from another, whatever values its message holds."""

    error: type
    cause: type | None
    lines: tuple[int, ...]  # of its traceback


def refusal_site(error: ContractError | None) -> RefusalSite | None:
    if error is None:
        return None
    cause = type(error.cause) if isinstance(error, RuleError) else None
    return RefusalSite(type(error), cause, tuple(line for _, line in traceback.walk_tb(error.__traceback__)))
