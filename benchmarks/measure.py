"""Timing, and the table of ratios."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

OPSPEC = [str(Path(sys.executable).with_name("opspec"))]


class Run(NamedTuple):
    seconds: float
    mebibytes: float


def run(command: Sequence[str], folder: Path, variables: Mapping[str, str] = {}, statuses: Sequence[int] = (0,)) -> Run:
    start = time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=folder, env={**os.environ, **variables}, text=True, **pipes) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in statuses:
        raise SystemExit(f"{' '.join(command)} failed:\n{output[-3000:]}")
    return Run(time.perf_counter() - start, usage.ru_maxrss / 1024)


def medians(work: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """The pieces of work take turns, so that a change in the machine's load reaches them all. One round warms up."""
    _, *samples = ({name: each() for name, each in work.items()} for _ in range(rounds + 1))
    return {name: statistics.median(sample[name] for sample in samples) for name in work}


def _shown(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def row(work: str, ours: float, other: float | None = None, target: float | None = None) -> None:
    cells = [work, _shown(ours), "", "", ""]
    if other is not None:
        cells[2:4] = _shown(other), f"{ours / other:.2f}x"
    if other is not None and target is not None:
        cells[4] = f"{target}x, {'met' if ours / other <= target else 'missed'}"
    print(f"| {' | '.join(cells)} |", flush=True)


def per_call(ours: Callable[[], object], other: Callable[[], object], calls: int = 50) -> dict[str, float]:
    """The median seconds that one call of each takes."""

    def timed(function: Callable[[], object]) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            function()
        return (time.perf_counter() - start) / calls

    return medians({"ours": lambda: timed(ours), "other": lambda: timed(other)}, 61)
