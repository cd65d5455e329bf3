"""What a condition comes to on each SoC, so that it can be put as "not on Ascend310P"."""

from __future__ import annotations

from opspec.analysis.exploration import Unknown
from opspec.analysis.oracle import Oracle, Program
from opspec.analysis.soc_groups import SocGroup, alike, soc_gates
from opspec.lang import ir
from opspec.spec.model.op import Overload
from opspec.target.env import Env

Case = bool | ir.Expr  # it always holds, it never does, or what is left of it


def soc_cases(rule: ir.Expr, overload: Overload) -> dict[Case, SocGroup]:
    """There is one case if the SoC makes no difference."""
    values = list(overload.values().needed_by(rule))
    program = Program()
    cases: dict[Case, SocGroup] = {}
    for socs in alike(frozenset(soc_gates(ir.walk_through_calls([rule, *values])))):
        oracle = Oracle(program, Env(socs[0]), settings_open=True)
        value = oracle.value_if_any(rule, oracle.scope_after(values))
        case = (value.rest or rule) if isinstance(value, Unknown) else bool(value)
        cases[case] = tuple(sorted(cases.get(case, ()) + socs))
    return cases
