"""Results and launches that differ from the contract, made by hand: no spec can make the generated C++ do so."""

from types import SimpleNamespace

import pytest
import torch

from opspec.runtime.contracts.calls import Sample
from opspec.runtime.contracts.contract import Contract
from opspec.runtime.contracts.kernel import Kernel, Param
from opspec.runtime.contracts.placement import Arrangement
from opspec.runtime.contracts.plan import Plan, PlannedLaunch
from opspec.runtime.contracts.signature import Output, OutputList, OutputNumber
from opspec.runtime.contracts.tensor import Tensor
from opspec.runtime.contracts.unpredicted import UNPREDICTED
from opspec.sim.records import RecordedLaunch, TensorArg
from opspec.testing.harness.common import tensors
from opspec.testing.harness.common.declared import hold_to_contract
from opspec.testing.harness.device import launches
from opspec.testing.harness.results import Failure

KERNEL = Kernel(name="aclnnDraw", params=(Param("x"), Param("seed", "int64_t")))
CONTRACT = Contract("op", "", (), output_names=("y",), outputs=None, draw=None, kernels=(KERNEL,), reads_strides=True)
FORM = SimpleNamespace(contract=CONTRACT, target_names=[])
MATRIX = Output((2, 3), "float32")
COUNTED = Output((4, 3), "float32", open_axes=(0,))


@pytest.mark.parametrize(
    ("declared", "right", "wrong", "words"),
    [
        (MATRIX, torch.ones(2, 3), torch.ones(3, 2).T, r"the strides \[1, 2\]; the contract says \[3, 1\]"),
        (MATRIX._replace(strides=(1, 2)), torch.ones(3, 2).T, torch.ones(2, 3), r"the contract says \[1, 2\]"),
        (COUNTED, torch.ones(0, 3), torch.ones(5, 3), r"float32\[at most 4, 3\]"),
        (COUNTED, torch.ones(4, 3), torch.ones(4, 2), r"as float32\[4, 2\]"),
        (OutputList((MATRIX,)), [torch.ones(2, 3)], [torch.ones(2, 3)] * 2, r"says \[float32\[2, 3\]\]"),
        (OutputList((MATRIX,)), [torch.ones(2, 3)], [torch.ones(3, 2).T], r"y\[0\] the strides"),
        (OutputNumber(3), 3, 4, "as 4; the contract says 3"),
        (OutputNumber(None), 7, torch.ones(()), "the contract says a number"),
        (None, None, torch.ones(0), "the contract says None"),
    ],
)
def test_a_result_is_held_to_its_declaration(declared, right, wrong, words):
    plan = Plan(outputs=(declared,))
    hold_to_contract(FORM, plan, {}, {"y": right}, "it")
    with pytest.raises(Failure, match=words):
        hold_to_contract(FORM, plan, {}, {"y": wrong}, "it")


def launch(shape=(2, 3), strides=(1, 2), seed=5, workspace=0):
    x = TensorArg(0x10, 0, shape, strides, "float32", "ND")
    return RecordedLaunch("aclnnDraw", {"x": x, "seed": seed}, workspace=workspace)


def planned(shape=(2, 3), seed=5, workspace=None):
    return PlannedLaunch(
        KERNEL, {"x": Tensor(shape, "float32", origin="x", given_strides=(1, 2)), "seed": seed}, workspace
    )


@pytest.mark.parametrize(
    ("plan", "right", "wrong", "words"),
    [
        (Plan(launches=[planned(seed=UNPREDICTED)]), [launch(seed=9)], [launch(strides=(3, 1))], "with the strides"),
        (Plan(launches=[planned(shape=(UNPREDICTED, 3))]), [launch(shape=(7, 3))], [launch(shape=(2, 4))], "as x"),
        (
            Plan(launches=[planned(workspace=Tensor((8,), "uint8", label="scratch", origin="scratch"))]),
            [launch(workspace=0x20)],
            [launch(workspace=0x30)],
            "a new tensor as its workspace",
        ),
        (Plan(launches=[planned()], unknown_after="a read"), [launch(), launch(seed=6)], [launch(seed=6)], "as seed"),
    ],
)
def test_a_launch_is_held_to_as_much_as_is_predicted(monkeypatch, plan, right, wrong, words):
    monkeypatch.setattr(launches, "names_by_storage", lambda *_: {0x10: ["x"], 0x20: ["scratch"]})
    launches.hold_to_plan(FORM, plan, right, {}, {})
    with pytest.raises(Failure, match=words):
        launches.hold_to_plan(FORM, plan, wrong, {}, {})


@pytest.mark.parametrize("layout", [None, *Arrangement])
@pytest.mark.parametrize("shape", [(), (5,), (1, 4), (2, 0, 3), (2, 3, 1, 4), (2, 3, 2, 2, 3)])
def test_a_tensor_is_made_as_its_descriptor_says(shape, layout):
    sample = Sample(shape, "float32").changed(layout=layout)
    values = torch.randn(shape)
    made = tensors._laid_out(sample, values, "cpu")
    assert (made.stride(), made.storage_offset()) == (sample.strides, sample.storage_offset)
    assert torch.equal(made, values)
