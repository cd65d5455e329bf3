"""Runs `torch.library.opcheck` on one call that it can judge."""

from __future__ import annotations

import importlib
import itertools
from collections.abc import Sequence
from functools import partial

import torch

from ....runtime.contracts.kinds import FormKind
from ....runtime.contracts.rules import is_floating, itemsize
from ....runtime.pytorch.device import using_env
from ...cases.case import Case
from ...cases.outputs import tensor_outputs
from ..common import gradients, tensors
from ..common.backward_plans import can_run_backward
from ..common.checking import explain_error, run_cases
from ..common.expectations import expected, is_traceable
from ..common.form import FormUnderTest
from ..common.tolerances import exactly
from ..results import Failure, Outcome, ProblemKind, Result

_TRIES_IN_AN_OPEN_DOMAIN = 3


def check(form: FormUnderTest, cases: Sequence[Case], result: Result) -> None:
    """It takes the first of the cases that lets it run most of its tests."""
    ranked = sorted(cases, key=lambda case: (_has_float8(case), _leaves_unwritten(form, case)))
    usable = (case for case in ranked if is_traceable(form, case) and not _gives_nan(form, case))
    # In an open domain a call may not be valid, and the reference then give other values each time.
    found = Result(form.spec, form.name)
    for case in itertools.islice(usable, _TRIES_IN_AN_OPEN_DOMAIN if form.is_open else 1):
        found = Result(form.spec, form.name)
        run_cases(form, [case], partial(_opcheck, form), found, shrink=False)
        if not found.failures:
            break
    result.counts += found.counts
    result.failures += found.failures
    result.warnings += found.warnings


def _opcheck(form: FormUnderTest, case: Case) -> Outcome:
    values = tensors.make(form, case)
    traced = (
        form.contract.kind is FormKind.FUNCTIONAL and gradients.applies(form) and can_run_backward(form, case, values)
    )
    traced = traced and not _leaves_unwritten(form, case) and not _has_output_without_gradient(form, case)
    grads = [name for name in form.op.gradients if traced and name not in form.mutated]  # A leaf may not be mutated.
    given = tensors.place(form, case, values, "cpu", grads)
    args = tuple(
        given[declared.name] for declared in form.contract.inputs if not declared.keyword and not declared.target
    )
    kwargs = {
        declared.name: given[declared.name] for declared in form.contract.inputs if declared.keyword or declared.target
    }
    tests = ["test_autograd_registration", "test_faketensor", "test_aot_dispatch_dynamic"]
    # This one looks for undeclared writes with `torch.allclose`, which has no kernel for 8-bit floats.
    if not _has_float8(case):
        tests.append("test_schema")
    # Merging common subexpressions has nothing to do in a graph of one call, but imports all of Inductor.
    with using_env(case.env), importlib.import_module("torch._functorch.config").patch(cse=False):
        verdicts = torch.library.opcheck(form.op.overload, args, kwargs, test_utils=tests, raise_exception=False)
    for test, verdict in verdicts.items():
        if isinstance(verdict, Exception):
            raise Failure(ProblemKind.OPCHECK, f"opcheck's {test} fails with {explain_error(verdict)}")
    return Outcome.PASSED_OPCHECK


def _gives_nan(form: FormUnderTest, case: Case) -> bool:
    """opcheck takes two NaNs for different."""
    results = expected(form, case, tensors.make(form, case)) or {}
    return any(exactly(x).isnan().any() for x in tensors.flat(results))


def _has_float8(case: Case) -> bool:
    return any(is_floating(x.dtype) and itemsize(x.dtype) == 1 for x in case.tensors)


def _leaves_unwritten(form: FormUnderTest, case: Case) -> bool:
    """opcheck sends a gradient to every differentiable output, which is an error for one that holds no value."""
    outputs = zip(form.contract.output_names, form.plan(case).outputs, strict=False)
    declared = tuple(output for name, output in outputs if name in form.op.differentiable)
    return any(not output.written for output in tensor_outputs(declared))


def _has_output_without_gradient(form: FormUnderTest, case: Case) -> bool:
    """opcheck differentiates every output that requires grad, and that raises for one that the backward leaves out."""
    covered = (*form.op.differentiable, *form.op.non_differentiable, *form.contract.aliases)
    outputs = zip(form.contract.output_names, form.plan(case).outputs, strict=True)
    declared = tuple(output for name, output in outputs if name not in covered)
    return any(is_floating(output.dtype) for output in tensor_outputs(declared))
