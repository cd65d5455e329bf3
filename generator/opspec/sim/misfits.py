"""The ways in which a recorded launch does not fit the prototype that CANN's own sources give its kernel."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from opspec.kernel_table import lookup
from opspec.kernel_table.facts import Origin, Topic
from opspec.kernel_table.lines import prototype_text
from opspec.runtime.contracts.kernel import Param
from opspec.sim.arguments import incomplete_call
from opspec.sim.kernels import KernelEntry
from opspec.sim.prototypes import INTEGER_TYPES, TENSOR_TYPES
from opspec.sim.records import RecordedLaunch, RecordedValue, ScalarArg, TensorArg
from opspec.sim.tables import SimulatedKernel

_SOURCES = {Origin.HEADER: "header", Origin.CODE: "code", Origin.PAGE: "page", Origin.DEFINITION: "op definition"}


class Misfit(NamedTuple):
    summary: str
    prototype: str  # as the table writes it
    source: str  # where the prototype was read
    is_null: bool = False  # The sources are often silent on nulls, so this is less certain than the others.


class _Prototype(NamedTuple):
    name: str
    params: Sequence[Param]
    source: str
    states_nulls: bool = True

    def misfit(self, summary: str, *, is_null: bool = False) -> Misfit:
        return Misfit(summary, f"{self.name}({prototype_text(self.params)})", self.source, is_null)


def misfits(launch: RecordedLaunch, own: KernelEntry | None) -> Iterator[Misfit]:
    """`own` is the project's entry for the kernel."""
    prototype = _prototype(launch.kernel, own)
    if prototype is None:
        return
    if summary := _wrong_arguments(launch, prototype):
        yield prototype.misfit(summary)
    elif prototype.states_nulls and len(launch.args) == len(prototype.params):
        for param, value in zip(prototype.params, launch.args.values(), strict=True):
            if value is None and param.type in TENSOR_TYPES and not param.optional:
                yield prototype.misfit(f"{prototype.name} gets null for {param.name}", is_null=True)


def _prototype(name: str, own: KernelEntry | None) -> _Prototype | None:
    """None for one that is known only from a spec or from the launches of adapters, which prove nothing about CANN."""
    facts = lookup.find(name)
    if (
        isinstance(own, SimulatedKernel)
        and own.is_listed
        and (facts is None or _types(own.params) != _types(facts.params))
    ):
        # The simulator's copy of a table's kernel takes null everywhere.
        params = [replace(param, optional=False) for param in own.params]
        return _Prototype(name, params, "this project's table of kernels", states_nulls=False)
    origins = facts.sources.get(Topic.PROTOTYPE, ()) if facts else ()
    sources = [_SOURCES[origin] for origin in origins if origin in _SOURCES]
    return _Prototype(name, facts.params, f"CANN's {' and '.join(sources)}") if facts and sources else None


def _types(params: Sequence[Param]) -> list[str]:
    return [param.type for param in params]


def _wrong_arguments(launch: RecordedLaunch, prototype: _Prototype) -> str | None:
    """The first fault only, since one argument too many or too few shifts all that follow."""
    # The record has as many arguments as the stand-in was told to read, which a project's declaration may change.
    has_recorded_count = not (launch.refused or "").endswith(incomplete_call(len(launch.args)))
    count = len(prototype.params)
    if len(launch.args) != count:
        return f"{prototype.name} gets {len(launch.args)} arguments, but takes {count}" if has_recorded_count else None
    for param, value in zip(prototype.params, launch.args.values(), strict=True):
        if not _fits(value, param.type):
            return f"{prototype.name} gets {_kind(value)} for {param.name}, which is of type {param.type}"
    return None if has_recorded_count else f"{prototype.name} does not get the {count} arguments that it takes"


def _fits(value: RecordedValue, declared: str) -> bool:
    if value is None:
        return True
    if declared.endswith("[]"):
        return isinstance(value, tuple) and all(_fits(item, declared.removesuffix("[]")) for item in value)
    if declared in ("int", "bool", "dtype", *INTEGER_TYPES):
        return isinstance(value, int | str)  # A dtype is recorded by its name.
    classes = {"Tensor": TensorArg, "Scalar": ScalarArg, "float": float, "double": float, "char*": str}
    return isinstance(value, classes[declared])


def _kind(value: RecordedValue) -> str:
    match value:
        case TensorArg():
            return "a Tensor"
        case ScalarArg():
            return "a Scalar"
        case tuple():
            return f"a list that holds {_kind(value[0])}" if value else "an empty list"
        case float():
            return "a float"
        case int():
            return "an integer"
        case None:
            return "null"
    return "a number or a string"  # The stand-in knows only that it is none of CANN's handles.
