"""Shares a job's tiers among forked children: one for each core, or for each simulated environment."""

from __future__ import annotations

import itertools
import os
import pickle
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from opspec.errors import Unavailable
from opspec.runtime.backports import assert_never
from opspec.target.env import Env
from opspec.target.socs import Soc
from opspec.testing.harness.results import Outcome, Problem, ProblemKind, Result, Tier, Watch
from opspec.testing.harness.vendor_bugs import BugKind, Symptom, Validity, VendorBug
from opspec.testing.runner import against, pool, schedule
from opspec.testing.runner.job import Answer, Job, Place
from opspec.testing.runner.pool import Context, T, Task, WorkItem
from opspec.testing.runner.tally import Tally

if TYPE_CHECKING:
    from opspec.testing.harness.common.devices import Hardware, Simulator
    from opspec.testing.harness.common.form import FormUnderTest
    from opspec.testing.harness.entry import Batch, Drawn, Harness

    Draw = Callable[[FormUnderTest, Soc], Drawn]
    CheckBatch = Callable[[Batch, Simulator, Watch], Result]

# The vendor's op may crash on every call of a batch, each of which is made up to four times. That is no fault of ours.
_MOST_CRASHES_TO_VERIFY = 1000


class Execution:
    def __init__(
        self, harness: Harness, job: Job, place: Place, tally: Tally, on_other_cann: Callable[[list[str]], None]
    ) -> None:
        self._on_other_cann = on_other_cann
        self._harness = harness
        self._job = job
        self._place = place
        self._tally = tally
        self._forms = list(harness.forms.values())
        self._has_open_domains = any(form.is_open for form in self._forms)
        self._used_kernels: defaultdict[str, set[str]] = defaultdict(set)  # by op
        self._other_cann: dict[str, list[bytes]] = {}
        self._their_ops: list[str] = []
        self._unrepeated_crashes: list[Result] = []  # of the tier that is running

    def answer(self) -> Answer:
        results = {}
        for tier in self._job.tiers:
            self._unrepeated_crashes = []
            results[tier] = [_adopt(result) for result in self._run(tier)] + self._unrepeated_crashes
        for result in itertools.chain(*results.values()):
            result.used_kernels = self._used_kernels[result.op]  # Some runs' own results are dropped.
        return Answer(results, self._other_cann, self._their_ops)

    def _run(self, tier: Tier) -> list[Result]:
        match tier:
            case Tier.CPU:
                return self._cpu()
            case Tier.DEVICE:
                return self._device_on_hardware() if self._place is Place.NPU else self._device_on_simulator()
            case Tier.COMPILE:
                return self._compile()
            case Tier.VERIFY:
                return self._verify()
            case _:
                assert_never(tier)

    def _run_tasks(self, stage: str, tasks: Sequence[Task[Context, T]]) -> list[T]:
        self._tally.begin(stage, sum(len(task.units) for task in tasks))
        return pool.run(tasks, self._tally.count_one)

    def _spread(self, stage: str, units: Sequence[WorkItem[Context, T]], start: Callable[[], Context]) -> list[T]:
        self._tally.begin(stage, len(units))
        return pool.spread(units, start, self._tally.count_one)

    def _tried_again(self, unit: WorkItem[Context, T], form: FormUnderTest, family: str = "") -> WorkItem[Context, T]:
        """Spares the op the blame for a crash, where others in its process may have run code that nobody vouches for.

        That is hand-written code, torch_npu's or ATen's, on a call that may not be valid. Any other crash is a failure.
        """
        if Tier.VERIFY not in self._job.tiers and not self._has_open_domains:
            return unit

        def warn(reason: str) -> None:
            message = f"{form.name}: it passed in a new process, but after other ops {reason}"
            remedy = "another op may damage memory; look for it with `opspec test --fresh --tier device --sanitize`"
            warning = Problem(ProblemKind.CRASH, message, remedy)
            self._unrepeated_crashes.append(Result(form.spec, form.name, family, warnings=[warning]))

        return replace(unit, on_unrepeated_crash=warn)

    def _cpu(self) -> list[Result]:
        def unit(forms: list[FormUnderTest]) -> WorkItem[None, list[Result]]:
            return WorkItem(
                run=lambda _, watch: self._harness.on_cpu(forms, watch),
                lost=lambda reason: [_lost(form, reason) for form in forms],
            )

        units = [self._tried_again(unit(forms), forms[0]) for forms in self._harness.forms_by_op if forms]
        return [result for results in self._spread("Testing on the CPU", units, lambda: None) for result in results]

    def _compile(self) -> list[Result]:
        def unit(form: FormUnderTest) -> WorkItem[Hardware | None, Result]:
            return WorkItem(run=lambda device, _: self._harness.on_compiler(form, device), lost=partial(_lost, form))

        stage = "Testing torch.compile"
        match self._place:
            case Place.CPU:
                return self._spread(stage, [unit(form) for form in self._forms], lambda: None)
            case Place.NPU:
                units = [unit(form) for form in self._forms]
                return self._run_tasks(stage, [Task(units, start=partial(self._harness.open_hardware, None))])
            case Place.SIM:
                # Tracing does not depend on the SoC, so an op runs on the first where it can.
                results: dict[str, Result] = {}
                pending = self._forms
                for soc in sorted(self._job.selection.socs, key=lambda soc: (soc != Env().soc, -soc)):
                    units = [self._tried_again(_noting_kernels(unit(form)), form) for form in pending]
                    for result in self._spread(stage, units, partial(self._open_simulator, Env(soc))):
                        results[result.form] = result
                        self._used_kernels[result.op] |= result.used_kernels
                    pending = [form for form in pending if results[form.name].skipped]
                return list(results.values())
            case _:
                assert_never(self._place)

    def _device_on_hardware(self) -> list[Result]:
        def unit(form: FormUnderTest) -> WorkItem[Hardware, Result]:
            return WorkItem(run=partial(self._harness.on_hardware, form), lost=partial(_lost, form))

        probe: WorkItem[Hardware, str | None] = WorkItem(run=lambda device, watch: None, lost=lambda reason: reason)
        (failure,) = pool.run([Task([probe], start=partial(self._harness.open_hardware, None))])
        if failure:
            raise Unavailable(f"cannot open an NPU: {failure}", "check `npu-smi info`, or leave out `--device npu`")
        units = [unit(form) for form in self._forms]
        tasks = [Task(units, start=partial(self._harness.open_hardware, jit)) for jit in (False, True)]
        return self._run_tasks("Testing on the NPU", tasks)

    def _device_on_simulator(self) -> list[Result]:
        results, batches = self._batches(self._forms, self._harness.draw_to_test)
        return results + [result for _, result in self._simulate("Testing", batches, self._harness.test)]

    def _verify(self) -> list[Result]:
        harness = self._harness
        if harness.their_library:
            comparable, self._their_ops = against.try_loading(harness)
        else:
            comparable = frozenset(form.name for form in self._forms if harness.has_vendor_op(form))
        # Both sides of such a form are torch_npu's code, and with no domain its calls would be random ones.
        outlines = [form for form in self._forms if form.is_open and not form.has_steps and not harness.their_library]
        comparable -= {form.name for form in outlines}
        # Listing a form's branches compiles a copy of its contract, which every child then inherits.
        branches = {form: harness.branches(form) for form in self._forms if form.name in comparable}
        results, batches = self._batches(list(branches), harness.draw_to_verify)
        for result in {result.form: result for result in results if not result.skipped}.values():
            result.branches = dict.fromkeys(branches[harness.forms[result.form]], False)
        for form in self._forms:
            if form in outlines:
                results.append(Result(form.spec, form.name, skipped="it has no steps to compare"))
            elif form not in branches:
                results.append(Result(form.spec, form.name, skipped="no vendor op", lacks_vendor_op=True))

        runs = self._simulate("Verifying", batches, harness.verify)
        by_form = _by_form(runs)
        batches = [batch for form in branches for batch in harness.second_round(form, by_form[form.name])]
        runs += self._simulate("Verifying with more kernels hidden", batches, harness.verify)
        if self._job.shrinks_bugs:
            self._shrink_bugs(_by_form(runs))
        return results + [result for _, result in runs]

    def _shrink_bugs(self, by_form: dict[str, list[tuple[Batch, Result]]]) -> None:
        """Puts each shrunk bug in the place of its example. Where shrinking fails, the example stays."""
        batches = [batch for runs in by_form.values() for batch in self._harness.bugs_to_shrink(runs)]
        for batch, shrunk in self._simulate("Shrinking bugs", batches, self._harness.shrink):
            for _, result in by_form[batch.form] if shrunk.bugs else ():
                result.bugs = [shrunk.bugs[0] if bug is batch.bug else bug for bug in result.bugs]

    def _batches(self, forms: list[FormUnderTest], draw: Draw) -> tuple[list[Result], list[Batch]]:
        """What drawing the calls found, and the calls, unless the first worker has drawn them already."""
        if self._job.batches is not None:
            return [], [pickle.loads(batch) for batch in self._job.batches]

        def unit(form: FormUnderTest, soc: Soc) -> WorkItem[None, Drawn | Result]:
            return WorkItem(run=lambda _, watch: draw(form, soc), lost=partial(_lost, form))

        results: list[Result] = []
        batches: list[Batch] = []
        units = [self._tried_again(unit(form, soc), form) for form in forms for soc in self._harness.socs]
        for drawn in self._spread("Drawing calls", units, lambda: None):
            if isinstance(drawn, Result):  # The child was lost.
                results.append(drawn)
            else:
                results.append(drawn.result)
                batches += drawn.batches
        return results, batches

    def _simulate(self, stage: str, batches: list[Batch], check: CheckBatch) -> list[tuple[Batch, Result]]:
        """Runs the batches of this worker's CANN version, and sets the others aside."""
        cann = os.environ["OPSPEC_SIM_CANN"]
        needs = []
        for batch in batches:
            env = Env(Soc(batch.env.soc), batch.env.jit, batch.env.missing, batch.env.cann)
            if Tier.VERIFY in self._job.tiers:
                # The vendor's adapters keep some options in static variables, so each setting needs a process.
                env = replace(env, options=batch.env.options)
            if env.cann == cann:
                needs.append(schedule.Need(batch, env, batch.kernels))
            else:
                # torch_npu reads the CANN version as it is loaded, so another needs another worker.
                self._other_cann.setdefault(env.cann, []).append(pickle.dumps(batch))
        self._on_other_cann(sorted(self._other_cann))

        def unit(batch: Batch) -> WorkItem[Simulator, Result]:
            form = self._harness.forms[batch.form]
            item = WorkItem(run=partial(check, batch), lost=partial(_lost, form, family=batch.env.family))
            if Tier.VERIFY in self._job.tiers:
                item = replace(item, most_crashes=_MOST_CRASHES_TO_VERIFY)
            return self._tried_again(_noting_kernels(item), form, batch.env.family)

        groups = sorted(schedule.pack(needs), key=lambda group: (group.env.jit, len(group.env.missing)))
        tasks = [
            Task([unit(batch) for batch in group.members], start=partial(self._open_simulator, group.env))
            for group in groups
        ]
        in_order = [batch for group in groups for batch in group.members]
        results = self._run_tasks(f"{stage} on the simulator, as CANN {cann}", tasks)
        runs = list(zip(in_order, results, strict=True))
        for batch, result in runs:
            self._used_kernels[result.op] |= result.used_kernels | batch.kernels  # A call that crashes notes none.
        return runs

    def _open_simulator(self, env: Env) -> Simulator:
        from opspec.sim import session  # It imports torch_npu, which a worker on the CPU may not have.

        session.configure(env)
        return self._harness.open_simulator()


def _noting_kernels(unit: WorkItem[Context, Result]) -> WorkItem[Context, Result]:
    """For a unit that runs on the simulator."""

    def run(device: Context, watch: Watch) -> Result:
        from opspec.sim import session

        result = unit.run(device, watch)
        result.used_kernels = session.take_used_kernels()
        return result

    return replace(unit, run=run)


def _by_form(runs: list[tuple[Batch, Result]]) -> dict[str, list[tuple[Batch, Result]]]:
    groups: defaultdict[str, list[tuple[Batch, Result]]] = defaultdict(list)
    for batch, result in runs:
        groups[batch.form].append((batch, result))
    return groups


def _lost(form: FormUnderTest, reason: str, family: str = "") -> Result:
    return Result(form.spec, form.name, family, failures=[Problem(ProblemKind.CRASH, f"{form.name}: {reason}")])


def _adopt(foreign: Result) -> Result:
    """The result in opspec's own classes. Only a process that has imported the package could unpickle the package's."""

    def adopted(problem: Problem) -> Problem:
        return replace(Problem(**vars(problem)), rule=ProblemKind(problem.rule))

    def adopted_bug(bug: VendorBug) -> VendorBug:
        symptom = replace(Symptom(**vars(bug.symptom)), kind=BugKind(bug.symptom.kind))
        return replace(VendorBug(**vars(bug)), symptom=symptom, validity=Validity(bug.validity), case=None)

    return replace(
        Result(**vars(foreign)),
        counts=Counter({Outcome[outcome.name]: count for outcome, count in foreign.counts.items()}),
        failures=[adopted(problem) for problem in foreign.failures],
        warnings=[adopted(problem) for problem in foreign.warnings],
        bugs=[adopted_bug(bug) for bug in foreign.bugs],
    )
