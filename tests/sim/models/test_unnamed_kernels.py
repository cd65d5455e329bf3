"""Kernels that users' adapters may launch, though none of torch_npu's does. They are called through their C API."""

import importlib
from ctypes import c_bool, c_int64

import pytest
import torch

from tests.sim.models.harness import launches

VALUES = [1.0, -2.0, 7.0]


def caller():
    """It loads the stand-in, which only a simulated process has."""
    return importlib.import_module("tests.sim.programs.aclnn_caller")


def handle(vector):
    torch.npu.synchronize()  # A direct call would overtake what waits in torch_npu's queue.
    return caller().tensor(vector.data_ptr(), len(vector))


@launches("aclnnInplaceNeg")
def test_negation_in_place():
    x = torch.tensor(VALUES).npu()
    caller().call("aclnnInplaceNeg", handle(x))
    assert x.tolist() == [-1, 2, -7]


@launches("aclnnMeanV2")
@pytest.mark.parametrize(("dims", "noop", "expected"), [([0], True, [2]), ([], False, [2]), ([], True, VALUES)])
def test_mean_may_take_no_axes_as_none(dims, noop, expected):
    x, out = torch.tensor(VALUES).npu(), torch.empty(len(expected), device="npu")
    axes = caller().array("IntArray", c_int64, dims)
    caller().call("aclnnMeanV2", handle(x), axes, c_bool(True), c_bool(noop), handle(out))
    assert out.tolist() == expected
