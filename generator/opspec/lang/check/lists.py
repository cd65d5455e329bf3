"""Types a list that is written item by item, in a rule or in YAML."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from opspec.diagnostics import Fault
from opspec.lang import ir, types
from opspec.lang.check.conversions import apply, common_type, convert
from opspec.lang.check.syntax import MAX_DEPTH
from opspec.lang.types import Kind


def joined(parts: Sequence[tuple[ir.Expr, bool]], complain: Callable[[str], Fault]) -> ir.Expr:
    """A list from its items and from the lists, marked True, that are unpacked into it."""
    runs: list[ir.Expr | list[ir.Expr]] = []
    for value, unpacked in parts:
        if unpacked and (value.type.kind is not Kind.LIST or value.type.optional):
            raise complain(f"only a list can be unpacked, not {value.type}")
        if not unpacked and runs and isinstance(runs[-1], list):
            runs[-1].append(value)
        else:
            runs.append(value if unpacked else [value])
    if len(runs) > MAX_DEPTH:
        raise complain(f"a list is made of at most {MAX_DEPTH} parts")
    result: ir.Expr | None = None
    for run in runs:
        if isinstance(run, list):
            kind = common_type(run)
            if kind is None or f"list[{kind}]" not in types.NAMED:
                raise complain(f"a list cannot hold {' and '.join(sorted({str(item.type) for item in run}))}")
            run = ir.ListOf(types.list_of(kind), tuple(convert(item, kind) or item for item in run))
        result = run if result is None else apply("+", result, run)
        if result is None:
            raise complain("the parts of this list have different types")
    return result or ir.ListOf(types.EMPTY_LIST, ())
