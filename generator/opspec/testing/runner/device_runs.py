"""Gets a job run on the simulator or an NPU: builds the library while a worker imports torch_npu."""

from __future__ import annotations

import importlib.util
import os
from dataclasses import replace

from opspec.build import extension
from opspec.errors import Unavailable
from opspec.host import vendor
from opspec.sim import launch
from opspec.target.env import Env
from opspec.testing.harness.results import Result
from opspec.testing.runner.job import Job, Place, WriteKernels, worker


def run(job: Job, write_kernels: WriteKernels, place: Place, sanitize: bool = False) -> dict[str, list[Result]]:
    """The results by tier, or `Unavailable`."""
    vendor.compiler()
    extra = extension.sanitizer_environment() if sanitize else {}
    preload: tuple[str, ...] = ("opspec.sim.session",) if place == "sim" else ()
    if {"compile", "verify"} & {*job.tiers}:
        preload += ("torch._dynamo",)  # Meta functions import it too.

    def variables(cann: str) -> dict[str, str]:
        if place == "sim":
            return (
                launch.environment(Env(cann=cann), kernels=write_kernels(), generated=job.selection.generated) | extra
            )
        if importlib.util.find_spec("torch_npu") is None:
            raise Unavailable("torch_npu is not installed", "install it beside CANN, or leave out `--device npu`")
        return os.environ | extra

    with worker(place, variables(Env().cann), preload) as first:
        library = extension.build(job.selection.generated, ops=job.selection.ops, sanitize=sanitize)
        job = replace(job, variables={job.selection.library_variable: str(library)})
        first.send(job)
        answer = first.wait()
    tiers = tuple(tier for tier in job.tiers if tier != "compile")
    for cann, batches in sorted(answer.other_cann.items()):
        with worker(place, variables(cann), ("opspec.sim.session",)) as other:
            other.send(replace(job, tiers=tiers, batches=batches))
            for tier, results in other.wait().results.items():
                answer.results[tier] += results
    return answer.results
