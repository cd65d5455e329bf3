import sys

import pytest
import torch

from opspec.errors import UserError
from opspec.sim import session
from opspec.target.env import Env
from opspec.target.socs import Soc


@pytest.mark.parametrize("queue", [0, 1, 2])
@pytest.mark.simulated(Env(Soc.Ascend310P3, missing=frozenset({"aclnnSqrt"})))
def test_refusals_are_recorded_in_order(queue):
    x, half = torch.ones(2).npu(), torch.ones(2).half().npu()
    with pytest.raises(RuntimeError, match="lacks float16"), session.record() as launches:
        _kept = x.sqrt(), x.neg(), half.neg()
    reason = "aclnnNeg refuses the launch: Ascend310P3 lacks float16 here"
    assert [(one.kernel, one.refused) for one in launches] == [("Sqrt", None), ("aclnnNeg", None), ("aclnnNeg", reason)]
    with session.record(refusals=False) as launches:
        y = half.neg()
    assert [one.refused for one in launches] == [reason]
    assert y.cpu().isnan().all()


@pytest.mark.simulated
def test_without_values_only_the_kernels_with_working_models_compute():
    x = torch.ones(2).npu()
    with session.record(values=False):
        results = [x.exp(), x.rsqrt(), x.sin(), x.neg()]
    assert [bool(y.cpu().isnan().all()) for y in results] == [True, True, True, False]
    with pytest.raises(RuntimeError, match="aclnnExp"):
        x.exp()


@pytest.mark.simulated
def test_an_address_identifies_a_storage_while_recording():
    x = torch.ones(2).npu()
    with session.record() as launches:
        for _ in range(400):
            x.neg()
    assert len({launch.args["y"].address for launch in launches}) == 400


@pytest.mark.simulated
@pytest.mark.parametrize("env", [Env(), Env(jit=True)], ids=["aclnn", "aclop"])
def test_idle_kernels_never_reach_python(env):
    x = torch.ones(2).npu()
    with session.record() as launches:
        with session.idle():
            x.exp().sin()
        y = x.neg()
    assert len(launches) == 1
    assert y.cpu().tolist() == [-1, -1]


@pytest.mark.simulated
def test_what_torch_npu_has_read_cannot_be_configured():
    with pytest.raises(UserError, match="already read OPSPEC_SIM_CANN"):
        session.configure(Env(cann="8.5.0"))
    session.configure(Env(Soc.Ascend950))
    assert session.env().soc == Soc.Ascend950
    with pytest.raises(UserError, match="already read OPSPEC_SIM_SOC"):
        session.configure(Env())


@pytest.mark.simulated(OPSPEC_SIM_KERNELS=sys.executable)
def test_a_kernels_file_that_does_not_load_is_named():
    with pytest.raises(RuntimeError, match=r"cannot load the kernels in .*python"):
        torch.ones(2).npu()


def test_outside_the_simulator_the_error_says_how_to_get_in(monkeypatch):
    monkeypatch.delenv("OPSPEC_SIM_LIBRARY", raising=False)
    with pytest.raises(UserError, match="opspec sim -- COMMAND"):
        session.env()
