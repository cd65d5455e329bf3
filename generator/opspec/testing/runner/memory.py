"""Remembers the results of ops that have passed, for as long as nothing changes that could change them.

They lie in the user's cache and not in the project, where a stranger's commit could plant them.
"""

from __future__ import annotations

import contextlib
import functools
import pickle
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from opspec.diagnostics import counted, printable
from opspec.errors import UserError
from opspec.testing.harness.against import Against
from opspec.testing.harness.results import Result, Tier
from opspec.testing.inputs import machine
from opspec.testing.inputs.files import Files, Unkeyable, digest
from opspec.testing.inputs.kernel_table import KernelModule
from opspec.testing.inputs.project import ProjectKeys
from opspec.testing.runner.job import Answer, Job, Place, Selection, WriteKernels
from opspec.testing.runner.report import a_few, by_op
from opspec.write.files import write_together


@dataclass(frozen=True)
class _Entry:
    """What one tier found for one op. Which kernels matter is known only once it has run, so their keys are here."""

    results: list[Result]
    kernels: dict[str, str]
    their_ops: list[str]


@dataclass
class Recalled:
    """A job, parted into what is remembered and what must be run."""

    job: Job
    place: Place
    kind: str  # all that tells its results from another job's
    keys: dict[str, str] = field(default_factory=dict)  # of the ops that can be remembered
    entries: dict[str, dict[Tier, _Entry]] = field(default_factory=dict)  # of those that are
    answer: Answer = field(default_factory=Answer)  # to `remaining`, which the caller gets

    @property
    def remaining(self) -> Job | None:
        ops = tuple(op for op in self.job.selection.ops if op not in self.entries)
        return replace(self.job, selection=replace(self.job.selection, ops=ops)) if ops else None

    def whole_answer(self) -> Answer:
        """As if all of the job had been run."""
        whole = Answer(their_ops=self.answer.their_ops)
        for tier in self.job.tiers:
            results = by_op(self.answer.results.get(tier, []))
            for op, entries in self.entries.items():
                results[op] = [replace(result, is_remembered=True) for result in entries[tier].results]
                whole.their_ops = entries[tier].their_ops
            whole.results[tier] = [result for op in self.job.selection.ops for result in results.get(op, ())]
        return whole


class Memory:
    """It serves one command: `recall` each job, run what remains of it, and at the end `keep` what has passed."""

    def __init__(self, selection: Selection, write_kernels: WriteKernels, *, fresh: bool) -> None:
        """With `fresh` it recalls nothing, but still keeps what passes."""
        self._selection = selection
        self._write_kernels = write_kernels
        self._fresh = fresh
        self._files = Files()
        self._project = ProjectKeys(selection.sources, selection.generated, selection.package, self._files)
        self._cpu_key = functools.cache(machine.cpu_key)
        self._op_key = functools.cache(self._project.op)
        self._kernel_key = functools.cache(lambda name: self._project.kernel(name, self._kernels))
        self._jobs: list[Recalled] = []
        self._obstacles: dict[str, str] = {}  # why each of these ops cannot be remembered

    def recall(self, job: Job, place: Place, *, sanitize: bool = False) -> Recalled:
        """Raises `Unavailable` if this machine could not run the job."""
        socs = [soc.name for soc in job.selection.socs]
        recalled = Recalled(
            job,
            place,
            digest(place, socs, sanitize, sorted(job.variables.items()), job.shrinks_bugs, bool(job.against)),
        )
        if place is Place.NPU:  # Nothing stands for its driver, its CANN or the state of the chip.
            return recalled
        try:
            shared = self._shared_key(job, place)
        except Unkeyable as cause:
            self._obstacles |= dict.fromkeys(job.selection.ops, str(cause))
            return recalled
        for op in job.selection.ops:
            try:
                recalled.keys[op] = digest(shared, self._op_key(op))
            except Unkeyable as cause:
                self._obstacles[op] = str(cause)
                continue
            entries = {tier: entry for tier in job.tiers if (entry := self._load(recalled, op, tier))}
            if len(entries) == len(job.tiers):
                recalled.entries[op] = entries
        self._jobs.append(recalled)
        return recalled

    def keep(self, failed: Collection[str]) -> None:
        """Remembers what has been run, and forgets every result of these jobs for the ops that have `failed`."""
        files: dict[str, bytes] = {}
        for recalled in self._jobs:
            for tier, results in recalled.answer.results.items():
                for op, own in by_op(results).items():
                    if op in recalled.keys and op not in failed and (entry := self._entry(own, recalled.answer)):
                        files[self._file(recalled, op, tier).name] = f"{recalled.keys[op]}\n".encode() + pickle.dumps(
                            entry
                        )
            for op in failed:
                for tier in recalled.job.tiers:
                    with contextlib.suppress(OSError):
                        self._file(recalled, op, tier).unlink()
        # The tests may have run either version of a file that was saved meanwhile.
        if files and not self._files.any_changed():
            with contextlib.suppress(UserError):  # With no cache, the next run only takes longer.
                write_together(self._selection.result_folder, files)

    def remarks(self) -> list[str]:
        """Lines for the summary."""
        lines = []
        if ops := {op for recalled in self._jobs for op in recalled.entries}:
            unchanged = counted(len(ops), "unchanged op")
            lines.append(f"Results of {unchanged} are remembered from an earlier run. `--fresh` runs everything again.")
        if self._obstacles:
            op, cause = min(self._obstacles.items())
            example = printable(cause) if len(self._obstacles) == 1 else f"for {op}, {printable(cause)}"
            lines.append(f"Results of {a_few(sorted(self._obstacles))} are never remembered: {example}.")
        return lines

    @functools.cached_property
    def _kernels(self) -> KernelModule:
        return KernelModule(self._write_kernels().read_text("utf-8"))

    def _shared_key(self, job: Job, place: Place) -> str:
        sources = self._selection.sources
        if sources.replaces_python_templates:
            raise Unkeyable("the project overrides a template of Python, which may run any code")
        parts: list[object] = [sources.fingerprint, self._cpu_key()]
        if place is Place.SIM:
            parts += [machine.simulator_key(), self._kernels.existing]
        if job.against:
            parts.append(self._key_of_theirs(job.against))
        return digest(*parts)

    def _key_of_theirs(self, against: Against) -> str:
        library = (self._files.key(against.library), machine.needed_libraries(against.library))
        return digest(library, [(name, self._project.module(name)) for name in against.fakes])

    def _file(self, recalled: Recalled, op: str, tier: Tier) -> Path:
        return self._selection.result_folder / digest(recalled.kind, op, tier)[:32]

    def _load(self, recalled: Recalled, op: str, tier: Tier) -> _Entry | None:
        """The key is compared before anything is unpickled, since another opspec has other classes."""
        if self._fresh:
            return None
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError, Unkeyable):
            key, _, pickled = self._file(recalled, op, tier).read_bytes().partition(b"\n")
            if key == recalled.keys[op].encode():
                entry: _Entry = pickle.loads(pickled)
                if entry.kernels == self._kernel_keys(entry.kernels):
                    return entry
        return None

    def _entry(self, results: list[Result], answer: Answer) -> _Entry | None:
        try:
            kernels = self._kernel_keys(kernel for result in results for kernel in result.used_kernels)
        except Unkeyable as cause:
            self._obstacles[results[0].op] = str(cause)
            return None
        return _Entry(results, kernels, answer.their_ops)

    def _kernel_keys(self, kernels: Iterable[str]) -> dict[str, str]:
        return {name: self._kernel_key(name) for name in kernels}
