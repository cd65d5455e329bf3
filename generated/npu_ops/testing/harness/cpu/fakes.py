"""Holds an op's fake to its contract. It runs on meta tensors, unless a result needs a symbol of its own."""

from __future__ import annotations

import importlib

import torch

from ....runtime.contracts.results import tensors_of
from ....runtime.pytorch.device import using_env
from ...cases.case import Case
from ...cases.outputs import has_open_size, has_untraceable_number
from ..common import tensors
from ..common.declared import hold_to_contract
from ..common.form import FormUnderTest, Values
from ..results import Failure, ProblemKind


def check(form: FormUnderTest, case: Case, values: Values) -> None:
    plan = form.plan_without_values(case)
    if form.has_plain_fake(case):
        given = tensors.place(form, case, values, "meta")
        with using_env(case.env), torch.no_grad():
            fakes = form.call(given)
        hold_to_contract(form, plan, given, fakes, "the fake")
        return
    if form.target_names and has_open_size(plan.outputs):
        return  # PyTorch traces no call that resizes its targets.
    if has_untraceable_number(form.contract, plan.outputs):
        return

    shape_env = importlib.import_module("torch.fx.experimental.symbolic_shapes").ShapeEnv()
    mode = importlib.import_module("torch._subclasses.fake_tensor").FakeTensorMode(shape_env=shape_env)
    given = tensors.place(form, case, values, "cpu", grads=())
    given = tensors.each(given, lambda tensor: mode.from_tensor(tensor, static_shapes=True))
    with using_env(case.env), torch.no_grad(), mode:
        fakes = form.call(given)
    hold_to_contract(form, plan, given, fakes, "the fake")
    for name, declared in zip(form.contract.output_names, plan.outputs, strict=True):
        for fake, output in zip(tensors.flat(fakes[name]), tensors_of(declared), strict=True):
            # No size lies below a bound of 0.
            may_vary = [axis for axis in output.open_axes if output.shape[axis] or not output.is_bounded]
            constant = [axis for axis in may_vary if type(fake.shape[axis]) is int]
            if constant:
                found = f"the fake gives {name} the constant size {fake.shape[constant[0]]} on axis {constant[0]}"
                raise Failure(ProblemKind.FAKE, f"{found}, where the size depends on values")
