"""The names that specs, traces and messages give to the parameters of a table's kernel."""

import functools
import keyword
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from opspec.kernel_table.facts import KernelFacts
from opspec.kernel_table.names import plain_name, snake_case
from opspec.runtime.contracts.kinds import Role


@functools.cache
def everyday_kernels() -> dict[str, list[str]]:
    """The kernels whose launches must fit, each with the names of its slots if they are not CANN's."""
    lines = Path(__file__).with_name("everyday.txt").read_text(encoding="utf-8").splitlines()
    return {name: slots for name, *slots in (line.split() for line in lines if line and not line.startswith("#"))}


def with_slot_names(facts: KernelFacts, taken: Collection[str] = ()) -> KernelFacts:
    slots = everyday_kernels().get(facts.name, [])
    if len(slots) != len(facts.params):
        slots = slot_names(facts, taken)
    renamed = {param.name: slot for param, slot in zip(facts.params, slots, strict=True)}
    return replace(
        facts,
        params=tuple(replace(param, name=renamed[param.name]) for param in facts.params),
        dtypes=tuple(replace(limit, params=tuple(renamed[name] for name in limit.params)) for limit in facts.dtypes),
    )


def slot_names(facts: KernelFacts, taken: Collection[str] = ()) -> list[str]:
    """In snake case, and without `Ref`, `Optional` or an output's `Out` unless that tells two apart."""
    names: list[str] = []
    for param in facts.params:
        whole = snake_case(param.name.removesuffix("Optional") or param.name)
        name = whole if param.role is Role.IN and whole.endswith("_out") else plain_name(param.name)
        if name in names:
            name = whole
        while name in names or name in taken or keyword.iskeyword(name):
            name += "_"
        names.append(name)
    return names
