"""In an open domain, the faults that torch_npu's op excuses, and those that it does not. That op is a stand-in."""

import contextlib
from types import SimpleNamespace

import pytest
import torch

from opspec.runtime.contracts.contract import Difference
from opspec.runtime.contracts.kinds import FormKind, Route
from opspec.runtime.contracts.rules import wrap
from opspec.runtime.contracts.signature import Input, Output
from opspec.sim.records import RecordedLaunch, TensorArg
from opspec.testing.harness.common import modelled, tensors
from opspec.testing.harness.device.calls import Caller
from opspec.testing.harness.device.truth import Truth, find_truth, is_invalid_call
from opspec.testing.harness.device.values import ValueCheck
from opspec.testing.harness.results import Failure, ProblemKind, Result, SetUpError
from tests.testing.stand_ins import NEG, SELF, case_of, open_form


class CallerOnCpu(Caller):
    """`ours` and `vendor` take the arguments by name, and give the results by name."""

    def __init__(self, form, *, vendor, ours=None, seen=None):
        device = SimpleNamespace(is_simulated=True, without_model=lambda plan: [])
        super().__init__(form=form, device=device, watch=contextlib.nullcontext, seen=seen)
        self._ours, self._vendor = ours, vendor

    def place(self, case, values):
        return tensors.place(self.form, case, values, "cpu")

    def call(self, case, given, *, overload=None, **options):
        return (self._vendor if overload else self._ours)(given)


def like_self(env, self, *targets):
    return (Output(self.shape, self.dtype),)


def passes_bytes(run, self):
    out = run.allocate("out", self.shape, self.dtype)
    run.launch(NEG, wrap(self, "int8"), out)
    return (out,)


@pytest.fixture
def truth_if_vendor_passes(monkeypatch):
    """Ours tells the kernel that its float32 tensor is int8."""
    form = open_form(
        "neg", "(Tensor self) -> Tensor", inputs=(SELF,), output_names=("out",), outputs=like_self, op_api=passes_bytes
    )
    monkeypatch.setattr(modelled, "_live_contract", lambda module, name: form.contract)

    def find(dtype, result):
        args = {"self": TensorArg(1, 0, (4,), (1,), dtype, "ND"), "out": TensorArg(2, 0, (4,), (1,), "float32", "ND")}
        caller = CallerOnCpu(form, vendor=lambda given: {"out": -given["self"]}, seen=[RecordedLaunch(NEG.name, args)])
        case = case_of(form, "self=f32[4]")
        return find_truth(caller, case, form.plan(case), tensors.make(form, case), result)

    return find


def test_a_dtype_of_another_size_leaves_the_values_out_if_the_vendor_passes_it_too(truth_if_vendor_passes):
    result = Result("neg", "neg")
    assert truth_if_vendor_passes("int8", result).is_declined
    assert list(result.obstacles) == ["aclnnNeg cannot be computed, since a tensor of torch.float32 is passed as int8"]


def test_a_dtype_of_another_size_fails_if_the_vendor_passes_the_right_one(truth_if_vendor_passes):
    with pytest.raises(Failure, match=r"torch_npu's op takes this call, but .* is passed as int8"):
        truth_if_vendor_passes("float32", Result("neg", "neg"))


def negates_into(run, self, out):
    out = run.resize(out, self.shape)
    run.launch(NEG, self, out)
    return (out,)


def takes_any_target(given):
    return given


def fails_on_our_shape(given):
    if given["out"].shape == given["self"].shape:
        raise RuntimeError("the kernel fails")
    return given


def refuses_our_shape(given):
    if given["out"].shape == given["self"].shape:
        raise RuntimeError("out has the wrong shape")
    return given


def gives_its_own_shape(given):
    return {"out": fails_on_our_shape(given)["out"].resize_(7)}


@pytest.mark.parametrize(
    ("vendor", "is_excused"),
    [(fails_on_our_shape, True), (takes_any_target, False), (refuses_our_shape, False), (gives_its_own_shape, False)],
)
def test_an_error_is_excused_if_the_vendor_gets_by_only_as_it_resizes_nothing(vendor, is_excused):
    form = open_form(
        "neg.out",
        "(Tensor self, *, Tensor(a!) out) -> Tensor(a!)",
        inputs=(SELF, Input("out", "Tensor", mutated=True, target=True)),
        output_names=("out",),
        outputs=like_self,
        op_api=negates_into,
        kind=FormKind.OUT,
    )
    case = case_of(form, "self=f32[4], out=f32[0]")
    caller, error = CallerOnCpu(form, vendor=vendor), RuntimeError("the kernel fails")
    assert is_invalid_call(caller, case, tensors.make(form, case), Truth(), error) == is_excused


def check_extremes(difference, *, ours):
    """ATen's `aminmax` gives two tensors with no axes. `ours` takes those, and gives what the device does."""

    def outputs(env, self):
        return tuple(Output(tuple(each.shape), self.dtype) for each in ours(torch.ones(()), torch.ones(())))

    form = open_form(
        "aminmax",
        "(Tensor self) -> (Tensor, Tensor)",
        inputs=(SELF,),
        output_names=("min", "max"),
        outputs=outputs,
        op_api=lambda run, self: run.hand_to_aten(self),
        differences=(difference,),
    )
    caller = CallerOnCpu(
        form,
        ours=lambda given: dict(zip(("min", "max"), ours(*given["self"].aminmax()), strict=True)),
        vendor=lambda given: {"min": torch.zeros(3), "max": given["self"].max()},
    )
    case = case_of(form, "self=f32[4]")
    values, truth = tensors.make(form, case), Truth(misfit=Failure(ProblemKind.REFERENCE, "the reference fails"))
    results = caller.results(case, values)
    ValueCheck(caller, Result("aminmax", "aminmax")).check(case, form.plan(case), values, results, truth, drew=False)


def with_long_min(least, greatest):
    return least.expand(2), greatest


MIN_SHAPE = ("output min shape",)


@pytest.mark.parametrize("where", [{}, {"route": Route.OP_API, "when": lambda env, self: self.ndim == 1}])
def test_a_shape_that_is_declared_to_differ_from_the_vendors_is_not_judged(where):
    with pytest.raises(SetUpError, match="its shapes are not ATen's"):
        check_extremes(Difference(MIN_SHAPE, "", **where), ours=with_long_min)


@pytest.mark.parametrize(
    ("difference", "ours"),
    [
        (Difference(MIN_SHAPE, "", route=Route.ACL_OP), with_long_min),
        (Difference(MIN_SHAPE, "", when=lambda env, self: self.ndim == 2), with_long_min),
        (Difference(("output max shape",), ""), with_long_min),
        (Difference(MIN_SHAPE, ""), lambda least, greatest: (least.expand(2), greatest.expand(2))),
        (Difference(MIN_SHAPE, ""), lambda least, greatest: (least.expand(2), least)),
        (Difference(MIN_SHAPE, ""), lambda least, greatest: (least, greatest)),
    ],
    ids=["another route", "another call", "another output", "a second shape", "wrong values", "no shape differs"],
)
def test_a_declared_shape_excuses_nothing_else(difference, ours):
    with pytest.raises(Failure, match="the reference fails"):
        check_extremes(difference, ours=ours)
