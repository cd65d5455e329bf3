"""What the device would do in a backward pass, found by running it on the CPU and planning each op that it calls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode

from ....runtime.contracts.errors import ContractError
from ....runtime.contracts.plan import Plan
from ....runtime.pytorch.calls import describe_call
from ....runtime.pytorch.device import using_env
from ....runtime.pytorch.library import OPS
from ....runtime.pytorch.namespace import DEFINED
from ...cases.case import Case
from . import gradients, tensors
from .form import FormUnderTest, Values
from .gradients import Subset


def can_run_backward(form: FormUnderTest, case: Case, values: Values) -> bool:
    """A backward may take fewer calls than its forward."""
    return bool(gradients.subsets(form, case)) and backward_plans(form, case, values) is not None


def backward_plans(
    form: FormUnderTest, case: Case, values: Values, among: Sequence[Subset] | None = None
) -> list[Plan] | None:
    """What the device would do for each call of the package's ops in the backward. None if one is refused outright."""
    planned = plan_or_refusal(form, case, values, gradients.subsets(form, case) if among is None else among)
    return None if isinstance(planned, ContractError) else planned


def plan_or_refusal(
    form: FormUnderTest, case: Case, values: Values, among: Sequence[Subset]
) -> list[Plan] | ContractError:
    seen = _Calls(case)
    try:
        for wanted in among:
            given = tensors.place(form, case, values, "cpu", wanted)
            with using_env(case.env):
                results = gradients.forward(form, given)
                with seen:
                    gradients.backward(form, case, given, wanted, results)
    except ContractError as error:
        return error
    except NotImplementedError as error:
        if not form.is_open:
            raise
        return ContractError(str(error))  # It calls an op that has only its kernels for a reference.
    return seen.plans


class _Calls(TorchDispatchMode):
    """Plans each call of one of the package's ops."""

    def __init__(self, case: Case) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.plans: list[Plan] = []
        self._env = case.env

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Nothing is compiled here, and the default would import dynamo, which takes seconds.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        op = OPS.get(func.name().partition("::")[2]) if func.name() in DEFINED else None
        if op is not None:
            described = describe_call(op.contract, op.contract.bind(args, kwargs or {}))
            self.plans.append(op.contract.plan(self._env, *described))
        return func(*args, **(kwargs or {}))
