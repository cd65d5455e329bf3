"""Gets a job run on the simulator or an NPU: builds the library while a worker imports torch_npu."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
from collections.abc import Sequence
from dataclasses import replace

from opspec.build import extension
from opspec.errors import Unavailable
from opspec.host import vendor
from opspec.host.cores import cores
from opspec.sim import launch
from opspec.target.env import Env
from opspec.testing.harness.results import Tier
from opspec.testing.runner.job import Answer, Job, Place, Worker, WriteKernels, start_worker

_SIMULATOR = "opspec.sim.session"


def run(job: Job, write_kernels: WriteKernels, place: Place, *, sanitize: bool = False) -> Answer:
    """Raises `Unavailable` if this machine cannot run the job."""
    selection = job.selection
    write_kernels = functools.cache(write_kernels)  # It checks every spec, and serves each version of CANN.
    vendor.compiler()
    sanitizer = extension.sanitizer_environment() if sanitize else {}

    def variables(cann: str) -> dict[str, str]:
        if place is Place.SIM:
            theirs = job.against.named_kernels if job.against else b""
            simulator = launch.environment(
                Env(cann=cann), kernels=write_kernels(), generated=selection.generated, more_kernels=theirs
            )
            if job.against:
                # Once a team's handler has raised in torch_npu's task queue, the queue drops every later launch.
                simulator["TASK_QUEUE_ENABLE"] = "0"
            return simulator | sanitizer
        if importlib.util.find_spec("torch_npu") is None:
            raise Unavailable("torch_npu is not installed", "install it beside CANN, or leave out `--device npu`")
        return os.environ | sanitizer

    tiers = tuple(tier for tier in job.tiers if tier is not Tier.COMPILE)  # for the other versions of CANN
    with contextlib.ExitStack() as stack:
        # Most of the time of a worker for another version of CANN is its import of torch_npu. That keeps only one
        # core busy, so the first few start while the usual version's worker is still running.
        @functools.cache
        def worker_for(cann: str) -> Worker:
            return stack.enter_context(start_worker(place, variables(cann), _modules_to_preload(tiers, place)))

        def start_early(versions: list[str]) -> None:
            for cann in versions[: cores()]:
                worker_for(cann)

        first = stack.enter_context(start_worker(place, variables(Env().cann), _modules_to_preload(job.tiers, place)))
        library = extension.build(
            selection.generated, ops=selection.ops, sanitize=sanitize, simulated=place is Place.SIM
        )
        job = replace(job, variables={**job.variables, selection.library_variable: str(library)})
        first.send(job)
        answer = first.wait(on_other_cann=start_early)

        versions = sorted(answer.other_cann)
        for start in range(0, len(versions), cores()):
            workers = {cann: worker_for(cann) for cann in versions[start : start + cores()]}
            for cann, worker in workers.items():
                worker.send(replace(job, tiers=tiers, batches=answer.other_cann[cann]))
            for worker in workers.values():
                for tier, results in worker.wait().results.items():
                    answer.results[tier] += results
    return answer


def _modules_to_preload(tiers: Sequence[Tier], place: Place) -> list[str]:
    modules = []
    if place is Place.SIM:
        modules.append(_SIMULATOR)
    if Tier.COMPILE in tiers or Tier.VERIFY in tiers:
        modules.append("torch._dynamo")  # Meta functions import it too.
    return modules
