"""Applies a check to cases, and reports each way of failing once, on the smallest call that shows it."""

from __future__ import annotations

import re
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path

from ....runtime.backports import assert_never, ignoring_warnings
from ...cases.case import Case
from ...cases.choices import simpler
from ...cases.picks import redraw
from ..results import Failure, Outcome, Problem, ProblemKind, Result, SetUpError
from .compare import first_line
from .form import FormUnderTest

MAX_SHRINKS = 80
_SHAPES_AND_NUMBERS = re.compile(r"\[[^\]]*\]|-?\d+")

# Says what the case showed, or raises `Failure`.
Check = Callable[[Case], Outcome]


@ignoring_warnings()
def run_cases(form: FormUnderTest, cases: Iterable[Case], check: Check, result: Result, *, shrink: bool = True) -> None:
    for case in cases:
        match _attempt(check, case):
            case Outcome() as outcome:
                result.counts[outcome] += 1
            case SetUpError() as error:
                result.counts[Outcome.NOT_JUDGED] += 1
                if all(problem.rule is not ProblemKind.NOT_JUDGED for problem in result.warnings):
                    message = f"{form.name}: a case was not judged, because {error}{form.show(case)}"
                    result.warnings.append(Problem(ProblemKind.NOT_JUDGED, message))
            case Failure() as failure:
                result.counts[Outcome.FAILED] += 1
                if any(problem.rule is failure.rule for problem in result.failures):
                    continue
                if shrink and failure.rule is not ProblemKind.CRASH:
                    case, failure = smallest(form, check, case, failure)
                result.failures.append(Problem(failure.rule, f"{form.name}: {failure}{form.show(case)}"))
            case unknown:
                assert_never(unknown)


def _attempt(check: Check, case: Case) -> Outcome | Failure | SetUpError:
    try:
        return check(case)
    except (Failure, SetUpError) as outcome:
        return outcome
    except ChildProcessError as error:
        return Failure(ProblemKind.CRASH, str(error))
    except Exception as error:
        return Failure(ProblemKind.RAISES, explain_error(error))


def explain_error(error: Exception) -> str:
    """The error, and the last line of generated code that it passed through."""
    package = Path(__file__).parents[3]
    generated = package.parent
    text = first_line(error)
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        is_support = path.is_relative_to(package / "runtime") or path.is_relative_to(package / "testing")
        if generated in path.parents and not is_support:
            return f"{text}\n  at {path.relative_to(generated.parent)}:{frame.lineno}: {frame.line}"
    return text


def smallest(form: FormUnderTest, check: Check, case: Case, failure: Failure) -> tuple[Case, Failure]:
    """The simplest call found that fails in the same way, and its failure."""
    candidates = simpler(case.choices if case.valid else {})
    for _ in range(MAX_SHRINKS):
        smaller = next(filter(None, (redraw(form.contract, case.env, each) for each in candidates)), None)
        if smaller is None:
            break
        if smaller.size > case.size:
            continue
        outcome = _attempt(check, smaller)
        if isinstance(outcome, Failure) and _is_alike(outcome, failure):
            case, failure, candidates = smaller, outcome, simpler(smaller.choices)
    return case, failure


def _is_alike(one: Failure, other: Failure) -> bool:
    """Any error at all is a `RAISES`, and a simpler call may raise only because it is not valid. So its words count."""
    if one.rule is other.rule is ProblemKind.RAISES:
        return _SHAPES_AND_NUMBERS.sub("", str(one)) == _SHAPES_AND_NUMBERS.sub("", str(other))
    return one.rule is other.rule
