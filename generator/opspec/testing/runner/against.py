"""Brings a team's library into a worker, for `verify --against`."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from opspec.build import loading
from opspec.errors import UserError
from opspec.sim import launch
from opspec.target.env import Env
from opspec.testing.harness.against import Against
from opspec.testing.runner import pool
from opspec.testing.runner.pool import Task, WorkItem

if TYPE_CHECKING:
    from opspec.testing.harness.entry import Harness


@contextlib.contextmanager
def prepared(library: Path, fakes: Sequence[str], *, namespace: str, kernels: Path) -> Iterator[Against]:
    """What a worker needs in order to load the library. `kernels` is the simulator's module of the project's."""
    library = library.absolute()
    named = loading.kernels_named_in(library)
    simulator = launch.environment(Env(), kernels=kernels, more_kernels=named)
    with tempfile.TemporaryDirectory() as folder:
        loadable = loading.prepare(library, simulator, Path(folder))
        yield Against(
            library=library,
            namespace=namespace,
            custom_kernels=Path(folder),
            fakes=tuple(fakes),
            module=loadable.module,
            stand_ins=loadable.stand_ins,
            not_found=loadable.not_found,
            stubs=loadable.stubs,
            named_kernels=named,
            linked_kernels=loadable.linked_kernels,
        )


@dataclass(frozen=True)
class _Trial:
    """What loading the library showed."""

    forms: frozenset[str] = frozenset()  # those of ours that it has an op for
    ops: list[str] = field(default_factory=list)
    reads_device: bool = False  # whether it asks for the SoC, or looks for a kernel, as it loads
    failure: tuple[str, ...] = ()  # the reason, and the fix


def try_loading(harness: Harness) -> tuple[frozenset[str], list[str]]:
    """The forms that the library has an op for, and all of its ops.

    It is first loaded in a child, since a library that fails as it loads takes the process with it.
    """
    library = harness.their_library
    assert library is not None

    def attempt() -> _Trial:
        from opspec.sim import session

        try:
            library.load()
            forms = frozenset(name for name, form in harness.forms.items() if library.counterpart(form))
        except harness.CannotCompare as error:
            return _Trial(failure=error.args)
        return _Trial(forms, library.op_names(), reads_device=not session.is_configurable())

    def lost(reason: str) -> _Trial:
        loaded = " and ".join([str(library.against.library), *library.against.fakes])
        return _Trial(failure=(f"loading {loaded} failed: {reason}", ""))

    item: WorkItem[None, _Trial] = WorkItem(run=lambda _, watch: attempt(), lost=lost)
    (trial,) = pool.run([Task([item], start=lambda: None)])
    if trial.failure:
        raise UserError(*trial.failure)
    if not trial.reads_device:  # Otherwise each child loads it, once the child has chosen what to simulate.
        library.load()
    return trial.forms, trial.ops
