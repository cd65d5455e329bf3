"""One call of a form, in one environment."""

from __future__ import annotations

import functools
from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

from ...runtime.contracts.calls import Sample, samples
from ...runtime.contracts.errors import ContractError, RouteError, RuleError
from ...runtime.contracts.plan import Plan
from ...runtime.contracts.results import tensors_of
from ...runtime.contracts.signature import OutputNumber, Outputs
from ...target.env import Env
from .changes import Args
from .choices import SIZE_KINDS, Choices, is_wide, sizes_of
from .coverage import Arm
from .outputs import is_empty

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

    @functools.cached_property
    def is_wide(self) -> bool:
        return is_wide(self.choices)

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
        elements = axes = 0
        for tensor in self.tensors:
            elements += tensor.numel()
            axes += len(tensor.shape)
        return elements, axes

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
    if (tensors and 0 in tensors[0].shape) or _gives_nothing(outputs):
        return EMPTY
    sizes: list[int] = []
    for choice, value in choices.items():
        if choice.kind in SIZE_KINDS:
            sizes += sizes_of(value) or [1]  # No axes at all hide as much as one of size 1.
    if not sizes and tensors:
        sizes = [tensors[0].numel()]
    return max(0, EMPTY - min(sizes)) if sizes else 0


def _gives_nothing(outputs: Outputs) -> bool:
    """It goes by the first tensor that is written. Without one, a number will do."""
    for output in outputs:
        for tensor in tensors_of(output):
            if tensor.written:
                return is_empty(tensor)
    return bool(outputs) and not any(isinstance(output, OutputNumber) for output in outputs)


class RefusalSite(NamedTuple):
    """Tells one refusal from another, whatever values its message holds."""

    error: type
    cause: type | None
    lines: tuple[int, ...]  # of its traceback


def refusal_site(error: ContractError | None) -> RefusalSite | None:
    if error is None:
        return None
    cause = type(error.cause) if isinstance(error, RuleError) else None
    lines = []
    entry = error.__traceback__
    while entry is not None:
        lines.append(entry.tb_lineno)
        entry = entry.tb_next
    return RefusalSite(type(error), cause, tuple(lines))
