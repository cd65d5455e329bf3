"""Applies a check to cases, and reports each way of failing once, on the smallest call that shows it."""

from __future__ import annotations

import traceback
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

from ...cases.drawing import Case, redraw
from ...cases.picks import simpler
from ..results import Failure, Problem, Result, SetUpError
from .compare import first_line
from .form import FormUnderTest

MAX_SHRINKS = 80

# Gives the name of the count that the case adds to, or raises `Failure`.
Check = Callable[[Case], str]


def run_cases(form: FormUnderTest, cases: Iterable[Case], check: Check, result: Result, shrink: bool = True) -> None:
    for case in cases:
        outcome = _attempt(check, case)
        if isinstance(outcome, str):
            result.counts[outcome] += 1
            continue
        if isinstance(outcome, SetUpError):
            result.counts["not judged"] += 1
            if all(problem.rule != "not-judged" for problem in result.warnings):
                message = f"{form.name}: a case was not judged, because {outcome}{form.show(case)}"
                result.warnings.append(Problem("not-judged", message))
            continue
        result.counts["failed"] += 1
        if all(problem.rule != outcome.rule for problem in result.failures):
            if shrink and outcome.rule != "crash":
                case, outcome = smallest(form, check, case, outcome)
            result.failures.append(Problem(outcome.rule, f"{form.name}: {outcome}{form.show(case)}"))


def _attempt(check: Check, case: Case) -> str | Failure | SetUpError:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return check(case)
    except (Failure, SetUpError) as outcome:
        return outcome
    except ChildProcessError as error:
        return Failure("crash", str(error))
    except Exception as error:
        return Failure("raises", explain_error(error))


def explain_error(error: Exception) -> str:
    """The error, and the last line of generated code that it passed through."""
    generated, package = Path(__file__).parents[3], Path(__file__).parents[2]
    text = first_line(error)
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        is_support = path.is_relative_to(package / "runtime") or path.is_relative_to(package / "testing")
        if generated in path.parents and not is_support:
            return f"{text}\n  at {path.relative_to(generated.parent)}:{frame.lineno}: {frame.line}"
    return text


def smallest(form: FormUnderTest, check: Check, case: Case, failure: Failure) -> tuple[Case, Failure]:
    candidates = simpler(case.choices if case.valid else {})
    for _ in range(MAX_SHRINKS):
        smaller = next(filter(None, (redraw(form.contract, case.env, each) for each in candidates)), None)
        if smaller is None:
            break
        outcome = _attempt(check, smaller) if smaller.size <= case.size else ""
        if isinstance(outcome, Failure) and outcome.rule == failure.rule:
            case, failure, candidates = smaller, outcome, simpler(smaller.choices)
    return case, failure
