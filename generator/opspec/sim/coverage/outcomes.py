"""What became of each op that was tried, and the report of it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from opspec.runtime.backports import StrEnum


class Verdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    PARTLY_REFUSED = "match on every sample but those that torch_npu refuses before any launch"
    FALLBACK = "fall back to the CPU"
    NO_LAUNCH = "launch no kernel"
    NOT_IMPLEMENTED = "are refused by torch_npu before any launch"
    RANDOM = "give random or unset values, in the right shapes"
    MANY_DEVICES = "need several devices"
    NO_EXAMPLE = "have no example"


@dataclass(frozen=True)
class Outcome:
    op: str
    verdict: Verdict
    cause: str = ""  # of a failure, in words that other ops' failures may share
    detail: str = ""


def cause_of(message: str) -> str:
    """An error's telling line, which is the simulator's if it has one, without the numbers that vary."""
    lines = [line.strip() for line in message.splitlines() if line.strip()] or [""]
    ours = re.search(r"the simulator (cannot|does not|failed).*|the model of \w+ .*|\w+ refuses the launch.*", message)
    return re.sub(r"\[[-\d, ]*\]|(?<![\w.])-?\d[\d.]*", "N", ours[0] if ours else lines[0])[:200]


def summary(title: str, outcomes: Sequence[Outcome], *, details: bool) -> str:
    """With `details`, it names the ops that are counted separately."""
    counts = Counter(outcome.verdict for outcome in outcomes)
    passed = counts.pop(Verdict.PASSED, 0)
    partly = counts.pop(Verdict.PARTLY_REFUSED, 0)
    judged = passed + partly + counts.pop(Verdict.FAILED, 0)
    share = f"{passed} of {judged} ({passed / judged:.1%})" if judged else "none was compared"
    if partly:
        share += f"; {passed + partly} ({(passed + partly) / judged:.1%}) {Verdict.PARTLY_REFUSED}"
    lines = [f"{title}: {share}"]
    for verdict in filter(counts.get, Verdict):
        lines.append(f"  {counts[verdict]:4} more {verdict}")
        if details:
            lines.append(f"        {' '.join(outcome.op for outcome in outcomes if outcome.verdict is verdict)}")
    return "\n".join(lines)


def failures(outcomes: Sequence[Outcome], *, details: bool) -> Iterator[str]:
    """Lines that list the failed ops under their causes, commonest first."""
    groups: defaultdict[str, dict[str, Outcome]] = defaultdict(dict)
    for outcome in outcomes:
        if outcome.verdict in (Verdict.FAILED, Verdict.PARTLY_REFUSED):
            groups[outcome.cause].setdefault(outcome.op, outcome)
    for cause, members in sorted(groups.items(), key=lambda group: (-len(group[1]), group[0])):
        yield f"{len(members):4}  {cause}"
        if not details:
            yield f"        {' '.join(members)}"
            continue
        for outcome in members.values():
            yield f"        {outcome.op}"
            yield from (f"          {line[:400]}" for line in outcome.detail.splitlines() if line.strip())
