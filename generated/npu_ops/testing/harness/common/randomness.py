"""Judges a call that draws random numbers by how it follows its seed, since no other code gives its values."""

from __future__ import annotations

from collections.abc import Callable

import torch

from ....runtime.contracts.calls import GENERATOR
from ....runtime.contracts.plan import Plan
from ....runtime.contracts.schema_types import BaseType
from ...cases.case import Case
from ...cases.outputs import is_unpredicted_number
from ..results import Failure, ProblemKind, Result
from . import generators, tensors
from .declared import written
from .form import FormUnderTest, Values
from .tolerances import exactly

_OTHER_SEED = generators.SEED + 1000
_ANOTHER_SEED = "another seed"
_NEXT_CALL = "a second call"


def hold_to_generator(form: FormUnderTest, case: Case, advanced: list[str], who: str) -> None:
    """A call that is given a generator leaves the default one alone."""
    pairs = zip(form.contract.inputs, case.args, strict=True)
    given = [declared.name for declared, arg in pairs if declared.type.base is BaseType.GENERATOR and arg == GENERATOR]
    if given and (others := [name for name in advanced if name not in given]):
        raise Failure(ProblemKind.RANDOM, f"{who} draws from {others[0]}, although the call gives {given[0]}")


def check(
    form: FormUnderTest,
    plan: Plan,
    first: Values,
    *,
    start: Callable[[], Values],
    call: Callable[[Values], Values],
    device: str,
    result: Result,
) -> None:
    """`first` are the results of a call on what `start` gives.

    A small result may be the same for two seeds by chance, so this only notes whether it was. `unvaried` judges that.
    """
    who = "the reference" if device == "cpu" else "the device"
    given = start()
    if name := differing(written(form, plan, first), call(given)):
        raise Failure(ProblemKind.RANDOM, f"with the same seed, {who} gives another {name}")

    # A seed that is returned differs whether or not the kernel was given it.
    outputs = {name: value for name, value in written(form, plan, first).items() if tensors.flat(value)}
    if not any(tensor.numel() for tensor in tensors.flat(outputs)):
        return
    given = start()
    generators.rewind(given, device, _OTHER_SEED)
    result.note_varied(_ANOTHER_SEED, differing(outputs, call(given)) is not None)
    # The op may have written to the first call's tensors, so the second gets its own.
    given, fresh = start(), start()
    call(given)
    carried = {name: value for name, value in given.items() if isinstance(value, torch.Generator)}
    result.note_varied(_NEXT_CALL, differing(outputs, call(fresh | carried)) is not None)


def without_seeds(form: FormUnderTest, plan: Plan, results: Values) -> Values:
    """Leaves out the numbers that the contract cannot predict. After a draw, they are the generator's own."""
    outputs = zip(form.contract.output_names, plan.outputs, strict=True)
    unpredicted = {name for name, output in outputs if is_unpredicted_number(output)}
    return {name: value for name, value in results.items() if name not in unpredicted}


def differing(first: Values, second: Values) -> str | None:
    """The name of a result that is not exactly the same."""
    for name, value in first.items():
        own, other = tensors.flat(value), tensors.flat(second[name])
        if not own and value != second[name]:
            return name
        for a, b in zip(map(exactly, own), map(exactly, other), strict=True):
            if a.shape != b.shape or not ((a == b) | (a.isnan() & b.isnan())).all():
                return name
    return None
