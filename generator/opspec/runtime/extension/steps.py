"""Run shell commands in parallel under ninja, in a scratch folder that one build owns at a time."""

import fcntl
import math
import os
import shlex
import shutil
import subprocess
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from .project import BuildError

Item = TypeVar("Item")
Progress = Callable[[str], None]
STATUS = "ninja-step: "


def jobs() -> int:
    """How many compilers run at once: `MAX_JOBS`, as for torch's own extensions, or else one for each core."""
    limit = os.environ.get("MAX_JOBS", "")
    return int(limit) if limit.isdigit() and int(limit) > 0 else len(os.sched_getaffinity(0))


def batches(items: list[Item], limit: int) -> list[list[Item]]:
    """`items` dealt into as few groups of at most `limit` as keep every core busy to the end."""
    count = min(len(items), jobs() * math.ceil(len(items) / (jobs() * limit)))
    return [items[start::count] for start in range(count)]


@dataclass(frozen=True)
class BuildStep:
    description: str
    commands: Sequence[Sequence[str]]


class StepFailed(Exception):
    """Its message is what the commands printed."""


@dataclass(frozen=True)
class Workspace:
    folder: Path
    lock: int  # a file descriptor

    def run(self, steps: Sequence[BuildStep], progress: Progress) -> str:
        """Runs every step, even after one fails, and returns what they printed."""
        (self.folder / "build.ninja").write_text(_ninja_file(steps), encoding="utf-8")
        # The compilers inherit the lock, so if this process is killed, the next build waits for them to end.
        with subprocess.Popen(
            [_ninja(), "-k0", f"-j{jobs()}"],
            cwd=self.folder,
            env={**os.environ, "NINJA_STATUS": f"{STATUS}[%f/%t] ", "LC_ALL": "C", "TMPDIR": str(self.folder)},
            pass_fds=[self.lock],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as ninja:
            printed = _read_output(ninja.stdout or (), progress)
        if ninja.returncode:
            raise StepFailed(printed.rstrip())
        return printed


def _ninja_file(steps: Sequence[BuildStep]) -> str:
    lines = ["rule step", "  command = $script", "  description = $summary"]
    for number, step in enumerate(steps):
        script = " && ".join(map(shlex.join, step.commands)).replace("$", "$$")
        lines += [f"build step-{number}: step", f"  script = {script}", f"  summary = {step.description}"]
    return "\n".join(lines) + "\n"


def _read_output(output: Iterable[str], progress: Progress) -> str:
    """What the commands printed, without ninja's own lines. Its status lines go to `progress` as they come."""
    printed = []
    lines = iter(output)
    for line in lines:
        if line.startswith(STATUS):
            progress(line.removeprefix(STATUS).rstrip())
        elif line.startswith("FAILED: "):
            next(lines, None)  # the command line
        elif not line.startswith("ninja: build stopped"):
            printed.append(line)
    return "".join(printed)


@contextmanager
def workspace(product: Path, progress: Progress) -> Iterator[Workspace]:
    """An empty folder for making `product`. Whatever a killed build left there is removed first."""
    folder = product.with_suffix(".work")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with product.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress("Waiting for another build of the same files")
            fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            yield Workspace(folder, lock.fileno())
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _ninja() -> str:
    ninja = shutil.which("ninja", path=os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]))
    if ninja is None:
        raise BuildError("ninja was not found", "run `pip install ninja`")
    return ninja
