"""Which model stands for a kernel, and what reaches the caller when it cannot."""

import sys

import pytest
import torch

from opspec.runtime.contracts.kernel import Kernel, Param
from opspec.runtime.contracts.kinds import Role
from opspec.sim.known import KnownKernels
from opspec.sim.modelling import model
from opspec.sim.tables import SimulatedKernel
from opspec.sim.values import model_value

X, Y = Param("x"), Param("y", role=Role.OUT)


def sent(tensor):
    shape = torch.tensor(tensor.shape).numpy().tobytes().hex()
    place = {"address": tensor.data_ptr(), "room": tensor.nbytes}
    return model_value({"kind": "Tensor", "dtype": 0, "format": 2, "shape": shape, **place})


def result(name, params, *extra, own=None):
    """What a project's kernel makes of -4. Its reference gives 100."""
    known = KnownKernels(None)
    reference = lambda env, **args: {"y": torch.tensor([100.0])}  # noqa: E731
    known.own = {name: SimulatedKernel(Kernel(name, params), own, reference)}
    x, y = torch.tensor([-4.0]), torch.zeros(1)
    tensors, given = {X: sent(x), Y: sent(y)}, iter(extra)
    known.get(name).model([tensors[param] if param in tensors else next(given) for param in params])
    return y.item()


def test_a_projects_model_wins_then_the_shipped_one_if_it_fits_then_the_reference():
    assert result("aclnnNeg", (X, Y), own=lambda env, x, y: {"y": x * 10}) == -40
    assert result("aclnnNeg", (X, Y)) == result("Neg", (X, Y)) == 4
    assert result("aclnnNeg", (Y, X)) == 100
    assert result("aclnnNeg", (X, Y, Param("mode", "int64_t")), 1) == 100
    assert result("Neg", (X, Y, Param("mode", "int64_t")), 1) == 100


def test_the_reference_takes_over_a_mode_that_the_shipped_model_leaves_out():
    params = (X, Param("by", "Scalar"), Param("mode", "int32_t"), Y)
    assert [result("aclnnDivMods", params, 3, mode) for mode in (2, 9)] == [-2, 100]


@pytest.mark.shipped
def test_a_mode_that_is_left_out_reaches_the_caller_with_its_kernel():
    from opspec.sim import modelling, registry

    registry.find("aclnnSin")
    modelling.DEFINED["aclnnSin"].clear()

    @model("aclnnSin")
    def leaves_out(x, out):
        raise modelling.Unmodelled("mode 7")

    with pytest.raises(RuntimeError, match="the model of aclnnSin leaves out mode 7"):
        torch.ones(2).npu().sin().cpu()


@pytest.mark.shipped
def test_only_the_topics_of_the_kernels_that_are_launched_are_imported():
    from opspec.sim import registry

    assert torch.ones(2).npu().sin().cpu().shape == (2,)
    (wanted,), (other,) = registry.topics_naming("aclnnSin"), registry.topics_naming("aclnnConvolution")
    assert wanted in sys.modules and other not in sys.modules
