"""Conditions in words, with the SoCs named where they are what decides."""

from __future__ import annotations

from typing import NamedTuple

from opspec.analysis.soc_cases import Case, soc_cases
from opspec.analysis.soc_groups import soc_names
from opspec.emit.docs.tables import Line, Mono, joined, words
from opspec.lang import ir
from opspec.lang.unparse.expressions import rule_text
from opspec.spec.model.op import Overload


class Wording(NamedTuple):
    """What to say where a condition holds, where it does not, and before one that depends on the call."""

    holds: str
    fails: str
    depends: str
    usually_holds: bool = True  # which of the first two goes without saying


WRITTEN = Wording("written", "not written", "written only if")
MUTATED = Wording("mutated", "not mutated", "mutated if", usually_holds=False)


def presence(absent: str) -> Wording:
    return Wording("present", absent, f"{absent} unless")


def condition_line(rule: ir.Rule | None, overload: Overload, wording: Wording) -> Line:
    if rule is None:
        return ()
    cases = soc_cases(rule.expr, overload)
    if cases.keys() <= {True, False}:
        said = cases.get(not wording.usually_holds)
        if said is None:
            return ()
        return _case(not wording.usually_holds, rule, wording, f" on {soc_names(said)}" if len(cases) > 1 else "")
    *exceptions, usual = sorted(cases, key=lambda case: (not isinstance(case, bool), len(cases[case])))
    lines = [_case(case, rule, wording, f" on {soc_names(cases[case])}") for case in exceptions]
    return joined([*lines, (*words("elsewhere " if exceptions else ""), *_case(usual, rule, wording))])


def _case(case: Case, rule: ir.Rule, wording: Wording, place: str = "") -> Line:
    if isinstance(case, bool):
        return words((wording.holds if case else wording.fails) + place)
    return f"{wording.depends} ", Mono(rule.text if case is rule.expr else rule_text(case)), *words(place)
