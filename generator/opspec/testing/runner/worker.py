"""The process that imports torch, the ops and their tests, and forks a child for each op or environment."""

import gc
import importlib
import os
import pickle
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from opspec.errors import Unavailable, UserError
from opspec.target.env import Env
from opspec.target.socs import Soc
from opspec.testing.harness.results import Problem, Result, Watch
from opspec.testing.runner import pool, schedule
from opspec.testing.runner.job import Answer, Job, adopt
from opspec.testing.runner.pool import Task, Unit

_BATCH_CALLS = 150  # A batch starts again after each crash, and the vendor's code crashes on some wrong calls.

_Extend = Callable[[Any, Any, list[Any]], list[Any]]  # from a form, a SoC and the spec's cases to all the cases


def main(place: str, answer_file: str, *preload: str) -> None:
    # Collecting garbage is a fifth of importing torch, and touching old objects makes each fork copy them.
    gc.disable()
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    answer: Answer | tuple[bool, str, str]
    try:
        for module in ("torch", *(() if place == "cpu" else ("torch_npu",)), *preload):
            _import(module)
        if not (job := sys.stdin.buffer.read()):
            return
        answer = _Run(place, pickle.loads(job)).answer()
    except UserError as error:
        answer = (isinstance(error, Unavailable), error.reason, error.fix)
    Path(answer_file).write_bytes(pickle.dumps(answer))
    sys.stdout.flush()
    os._exit(0)  # Tearing torch down takes half a second.


def _import(module: str) -> None:
    try:
        importlib.import_module(module)
    except (ImportError, RuntimeError, OSError) as error:
        fix = "check that `python -c 'import torch, torch_npu'` works here; CANN's set_env.sh must be sourced for it"
        raise Unavailable(f"cannot import {module}: {error}", fix if "npu" in f"{module} {error}" else "") from None


def _harness(module: str) -> Any:
    return importlib.import_module(f"{os.environ['OPSPEC_PACKAGE']}.testing.harness.{module}")


def _lost(form: Any, family: str, reason: str) -> Result:
    return Result(form.spec, form.name, family, failures=[Problem("crash", f"{form.name}: {reason}")])


class _Batch(NamedTuple):
    """Calls of one overload, all in one environment."""

    form: Any
    cases: list[Any]
    kernels: frozenset[str]  # those that must be present, unless the environment hides them


def _by_environment(cases: list[Any]) -> list[list[Any]]:
    groups: dict[Any, list[Any]] = {}
    for case in cases:
        groups.setdefault(case.env, []).append(case)
    return list(groups.values())


def _flat(answers: list[tuple[_Batch, Result]]) -> list[Result]:
    return [result for _, result in answers]


class _Run:
    def __init__(self, place: str, job: Job) -> None:
        self.place, self.job = place, job
        self.other_cann: dict[str, list[bytes]] = {}
        os.environ.update(job.variables, OPSPEC_PACKAGE=job.selection.package)
        sys.path[:0] = [str(job.selection.generated / "tests"), str(job.selection.generated)]
        try:
            self.tiers = _harness("tiers")
            self.by_op: list[list[Any]] = [importlib.import_module(f"test_{op}").FORMS for op in job.selection.ops]
        except Exception as error:
            raise UserError(f"cannot import the generated code: {type(error).__name__}: {error}") from None
        self.forms = [form for forms in self.by_op for form in forms]
        self.envs = importlib.import_module(f"{job.selection.package}.target.env")
        self.drawing = importlib.import_module(f"{job.selection.package}.testing.cases.drawing")
        self.socs = [self.envs.Soc(soc) for soc in job.selection.socs]
        gc.freeze()
        gc.enable()

    def answer(self) -> Answer:
        runs = {"cpu": self._cpu, "compile": self._compile, "verify": self._verify}
        runs["device"] = self._hardware if self.place == "npu" else self._device
        return Answer({tier: runs[tier]() for tier in self.job.tiers}, self.other_cann)

    def _cpu(self) -> list[Result]:
        def run(forms: list[Any], _: None, watch: Watch) -> list[Result]:
            return [adopt(result) for result in self.tiers.on_cpu(forms, self.socs, watch)]

        def lost(forms: list[Any], reason: str) -> list[Result]:
            return [_lost(form, "", reason) for form in forms]

        units = [Unit(partial(run, forms), partial(lost, forms)) for forms in self.by_op if forms]
        return [result for results in _spread(units) for result in results]

    def _compile(self) -> list[Result]:
        def run(form: Any, device: Any, _: Watch) -> Result:
            return adopt(self.tiers.on_compiler(form, self.socs, device))

        units = [Unit(partial(run, form), partial(_lost, form, "")) for form in self.forms]
        if self.place == "cpu":
            return _spread(units)
        if self.place == "npu":
            return pool.run([Task(units, partial(_open_hardware, None))])
        # Tracing does not depend on the SoC, so an op runs on the first where it can.
        results: dict[str, Result] = {}
        for soc in sorted(self.job.selection.socs, key=lambda soc: (soc != Env().soc, -soc)):
            pending = zip(self.forms, units, strict=True)
            left = [unit for form, unit in pending if form.name not in results or results[form.name].skipped]
            results |= {result.form: result for result in _spread(left, partial(_open_simulator, Env(soc)))}
        return list(results.values())

    def _hardware(self) -> list[Result]:
        def run(form: Any, device: Any, watch: Watch) -> Result:
            return adopt(self.tiers.on_hardware(form, device, watch))

        probe = Unit[str | None](lambda *_: None, str)
        if failure := pool.run([Task([probe], partial(_open_hardware, None))])[0]:
            raise Unavailable(f"cannot open an NPU: {failure}", "check `npu-smi info`, or leave out `--device npu`")
        units = [Unit(partial(run, form), partial(_lost, form, "")) for form in self.forms]
        return pool.run([Task(units, partial(_open_hardware, jit)) for jit in (False, True)])

    def _device(self) -> list[Result]:
        results, batches = self._batches(self.forms, lambda form, soc, cases: cases, sys.maxsize)
        return results + _flat(self._simulate(batches, "device"))

    def _verify(self) -> list[Result]:
        schemas, surveys = _harness("verify.schemas"), _harness("verify.surveys")
        forms = [form for form in self.forms if schemas.counterpart(form) is not None]
        results, batches = self._batches(forms, partial(surveys.extend, socs=self.socs), _BATCH_CALLS)
        results += [Result(form.spec, form.name, skipped="no vendor op") for form in self.forms if form not in forms]
        first_round = self._simulate(batches, "verify")

        # The first round shows which other kernels the vendor's op looks for. The second hides each of them.
        batches = []
        for form in forms:
            runs = [(batch.cases, result) for batch, result in first_round if batch.form is form]
            launched = frozenset[str]().union(*(result.launched for _, result in runs))
            for group in _by_environment(surveys.without_probed_kernels(form, runs, launched)):
                batches.append(_Batch(form, group, self.drawing.hideable(form.contract) | launched))
        return results + _flat(first_round) + _flat(self._simulate(batches, "verify"))

    def _batches(self, forms: list[Any], extend: _Extend, most_calls: int) -> tuple[list[Result], list[_Batch]]:
        """What drawing the calls found, and the calls, unless the first worker has drawn them already."""
        if self.job.batches is not None:
            by_name = {form.name: form for form in forms}
            handed = map(pickle.loads, self.job.batches)
            return [], [_Batch(by_name[name], cases, kernels) for name, cases, kernels in handed]
        drawn = self._draw(forms, extend)
        batches = [
            _Batch(form, group[start : start + most_calls], self.drawing.hideable(form.contract))
            for form, (_, cases) in drawn
            for group in _by_environment(cases)
            for start in range(0, len(group), most_calls)
        ]
        return [result for _, (result, _) in drawn], batches

    def _simulate(self, batches: list[_Batch], module: str) -> list[tuple[_Batch, Result]]:
        check = _harness(f"{module}.tier").check

        def run(batch: _Batch, device: Any, watch: Watch) -> Result:
            result = self.tiers.Result(batch.form.spec, batch.form.name, device.env.family)
            check(batch.form, batch.cases, result, device, watch)
            return adopt(result)

        wishes = []
        for batch in batches:
            drawn = batch.cases[0].env
            env = Env(Soc(drawn.soc), drawn.jit, drawn.missing, drawn.cann)
            if env.cann == os.environ["OPSPEC_SIM_CANN"]:
                wishes.append((batch, env, batch.kernels))
            else:
                # torch_npu reads the CANN version as it is loaded, so another needs another worker.
                handed = pickle.dumps((batch.form.name, batch.cases, batch.kernels))
                self.other_cann.setdefault(env.cann, []).append(handed)
        groups = sorted(schedule.pack(wishes), key=lambda group: (group.env.jit, len(group.env.missing)))
        tasks = [
            Task(
                [Unit(partial(run, batch), partial(_lost, batch.form, group.env.family)) for batch in group.members],
                partial(_open_simulator, group.env),
            )
            for group in groups
        ]
        return list(zip((batch for group in groups for batch in group.members), pool.run(tasks), strict=True))

    def _draw(self, forms: list[Any], extend: _Extend) -> list[tuple[Any, tuple[Result, list[Any]]]]:
        def run(form: Any, soc: Any, *_: object) -> tuple[Result, list[Any]]:
            result = self.tiers.Result(form.spec, form.name, self.envs.FAMILY_OF[soc])
            cases = self.tiers.draw(form, self.tiers.environments_on(form, [soc]), result)
            return adopt(result), extend(form, soc, cases)

        def lost(form: Any, reason: str) -> tuple[Result, list[Any]]:
            return _lost(form, "", reason), []

        pairs = [(form, soc) for form in forms for soc in self.socs]
        answers = _spread([Unit(partial(run, form, soc), partial(lost, form)) for form, soc in pairs])
        return [(form, answer) for (form, _), answer in zip(pairs, answers, strict=True)]


def _spread(units: Sequence[Unit[pool.T]], start: Callable[[], Any] = lambda: None) -> list[pool.T]:
    """One process for each core, since each pays for what torch imports lazily."""
    count = pool.cores()
    tasks = [Task(units[index::count], start) for index in range(count)]
    pool.run(tasks)
    return [tasks[index % count].answers[index // count] for index in range(len(units))]


def _open_simulator(env: Env) -> Any:
    importlib.import_module("opspec.sim.session").configure(env)
    return _harness("common.devices").Simulator()


def _open_hardware(jit: bool | None) -> Any:
    return _harness("common.devices").Hardware(jit)


if __name__ == "__main__":
    main(*sys.argv[1:])
