"""The findings of `opspec test` that no single environment shows, but only all of a form's results together."""

from __future__ import annotations

from collections import Counter

from opspec.target.socs import FAMILIES
from opspec.testing.harness.results import Outcome, Problem, ProblemKind, Result, no_values, unvaried
from opspec.testing.runner.report import all_skipped, any_failed, by_form, total

COMPARED_VALUES = (Outcome.MATCHED_ORACLE, Outcome.MATCHED_VALUES, Outcome.MATCHED_GRADIENTS, Outcome.COMPILED)
WITHOUT_VALUES = (Outcome.SHAPES_ONLY, Outcome.REPEATED)
COMPARED_ANYTHING = (*COMPARED_VALUES, Outcome.MATCHED_MODELS, *WITHOUT_VALUES)

SOME_VALUES_LEFT = "no call compared the values of some output or route"


def across_devices(results: list[Result]) -> list[Result]:
    """A further result for each form that has such a finding in the device tier."""
    on_every_family = {result.family for result in results} >= FAMILIES.keys()
    verdicts = (_judge(group, on_every_family) for group in by_form(results).values() if not any_failed(group))
    return [verdict for verdict in verdicts if verdict.failures or verdict.warnings]


def _judge(results: list[Result], on_every_family: bool) -> Result:
    form = results[0].form
    verdict = Result(results[0].op, form, is_open=any(result.is_open for result in results))
    for problem in unvaried(results):
        verdict.add_gap(problem)
    if verdict.failures:
        return verdict

    for result in results:
        verdict.note_compared({f"{subject} on {result.family}": done for subject, done in result.compared.items()})
    if verdict.uncompared:
        verdict.add_gap(no_values(form, verdict.uncompared, sum((result.obstacles for result in results), Counter())))
        verdict.caveats.add(SOME_VALUES_LEFT)
        return verdict

    counts = total(results)
    has_compared = any(counts[outcome] for outcome in COMPARED_ANYTHING)
    if not has_compared or any(result.limit for result in results) or counts[Outcome.MATCHED_GRADIENTS]:
        return verdict
    if on_every_family and not verdict.is_open and counts[Outcome.BACKWARD_REFUSED] and not counts[Outcome.NO_BACKWARD]:
        message = f"{form}: the backward raises for every case on every SoC"
        verdict.failures.append(Problem(ProblemKind.NO_GRADIENTS, message))
    elif counts[Outcome.BACKWARD_REFUSED] or counts[Outcome.NO_BACKWARD]:
        message = f"{form}: on no tested SoC does the backward have a generated route that gives values"
        verdict.warnings.append(Problem(ProblemKind.NO_GRADIENTS, message))
    return verdict


def uncompiled(results: list[Result]) -> list[Result]:
    """A further result, with a warning, for each form that the compile tier compiled nowhere."""
    verdicts = []
    for form, group in by_form(results).items():
        if all_skipped(group):
            message = f"{form}: the compile tier compiled nothing, because {group[0].skipped}"
            verdicts.append(Result(group[0].op, form, warnings=[Problem(ProblemKind.NOT_COMPILED, message)]))
    return verdicts
