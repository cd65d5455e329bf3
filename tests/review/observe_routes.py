"""Run on the simulator: calls each op on each SoC family, and writes the routes that the launches show."""

import json
import multiprocessing
import sys
from pathlib import Path

import torch
import torch_npu  # noqa: F401

from npu_ops.runtime.contracts.calls import format_call, samples
from npu_ops.target import env as envs
from npu_ops.target.socs import Soc
from npu_ops.testing.cases import drawing
from npu_ops.testing.harness.common import tensors
from opspec.sim import session
from opspec.target.env import Env
from opspec.target.socs import REPRESENTATIVE

sys.path.insert(0, "generated/tests")
FORMS = [form for path in sorted(Path("generated/tests").glob("test_*.py")) for form in __import__(path.stem).FORMS]


def calls(form, env):
    """A call for each way that the contract can end, among the plain calls that the list of routes speaks of."""
    cases = sorted(drawing.draw_cases(form.contract, [env]), key=lambda case: (not case.valid, case.degeneracy))
    chosen = {}
    for case in [case for case in cases if case.valid and case.degeneracy < 3] or cases[:1]:
        plan = form.plan(case)
        returns_early = plan.route == "op_api" and not (plan.launches or plan.error)
        # The older SoCs refuse bfloat16 inside ATen's ops, which no contract follows.
        may_fail_unforeseen = not plan.error and any(tensor.dtype == "bfloat16" for tensor in samples(case.args))
        is_plain = not may_fail_unforeseen and all(tensor.format == "ND" for tensor in samples(case.args))
        if is_plain and not returns_early:
            chosen.setdefault((plan.route, plan.error is None), case)
    return chosen.values()


def route(form, case):
    given = tensors.place(form, case, tensors.make(form, case), "npu")
    try:
        with session.record(values=False) as launches, torch.no_grad():
            form.call(given)
    except RuntimeError:
        return "error"
    own = {kernel.name for kernel in form.contract.kernels if kernel.name.startswith("aclnn")}
    # An aclop backend may consist of ATen calls, which launch aclnn kernels of their own.
    return "aclnn" if own & {launch.kernel for launch in launches} else "aclop" if launches else "nothing"


def observe(family):
    soc = REPRESENTATIVE[family]
    session.configure(Env(soc))
    env = envs.Env(Soc(soc))
    return [
        (form.name, family, format_call(form.contract, case.args), route(form, case))
        for form in FORMS
        for case in calls(form, env)
    ]


if __name__ == "__main__":
    torch.set_num_threads(1)
    with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
        found = pool.map_async(observe, REPRESENTATIVE, chunksize=1).get(timeout=400)
    Path(sys.argv[1]).write_text(json.dumps([each for family in found for each in family]))
