import gc
import importlib
import itertools
from pathlib import Path

import pytest
import torch

from opspec.sim import session
from opspec.target.env import Env
from opspec.target.socs import REPRESENTATIVE, Soc

pytestmark = pytest.mark.simulated

both_queues = pytest.mark.parametrize("queue", [0, 1, 2])
both_backends = pytest.mark.parametrize(
    "env", [Env(Soc.Ascend910A), Env(Soc.Ascend910A, jit=True)], ids=["aclnn", "aclop"]
)


def values():
    return torch.arange(1.0, 7.0).reshape(2, 3)


def finish(operation):
    operation()
    torch.npu.synchronize()


@both_queues
@both_backends
def test_a_model_computes_values(env, queue):
    with session.record() as launches:
        y = -values().npu()
    assert torch.equal(y.cpu(), -values())
    assert [launch.kernel for launch in launches] == ["Neg" if env.jit else "aclnnNeg"]
    threads = {path.read_text().strip() for path in Path("/proc/self/task").glob("*/comm")}
    assert ("acl_thread" in threads) == bool(queue)


def test_strides_and_offsets_are_honoured():
    expected, actual = torch.zeros(4, 5), torch.zeros(4, 5).npu()
    expected[1:, 2::2] = values().t()
    actual[1:, 2::2] = values().npu().t()
    assert torch.equal(actual.cpu(), expected)


@both_backends
def test_a_result_is_cast_and_may_have_extra_unit_axes(env):
    torch.testing.assert_close(values().npu().sqrt().cpu(), values().sqrt())


@both_queues
@both_backends
def test_failures_raise_and_leave_the_device_usable(env, queue):
    x, half = values().npu(), values().half().npu()
    prefix = "" if env.jit else "aclnn"
    for operation, message in [
        (half.neg, f"{prefix}Neg refuses the launch: Ascend910A lacks float16 here"),
        (x.sin, f"the model of {prefix}Sin failed with ZeroDivisionError"),
        (x.cos, r"the result for `y` has shape \[3, 2\], but `y` has \[2, 3\]"),
        (x.rsqrt, f"{prefix}Rsqrt, which has no model"),
        (x.exp, f"{prefix}Exp, which is not declared"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            operation() if queue == 0 else finish(operation)
        assert torch.equal(x.neg().cpu(), -values())


@pytest.mark.parametrize("queue", [0, 1])
def test_an_aclnn_refusal_raises_at_the_call(queue):
    with pytest.raises(RuntimeError, match="aclnnExp"):
        values().npu().exp()


@pytest.mark.parametrize("read", ["cpu", "item", "stream"])
def test_a_queued_failure_outlives_frees_and_stops_a_read(read):
    x = values().npu()
    x.sin()
    gc.collect()
    with pytest.raises(RuntimeError, match="the model of aclnnSin failed"):
        {"cpu": x.cpu, "item": x[0, 0].item, "stream": torch.npu.current_stream().synchronize}[read]()


@pytest.mark.simulated(Env(Soc.Ascend910A, jit=True))
def test_the_task_queue_survives_many_failures():
    x = values().npu()
    for _ in range(150):
        with pytest.raises(RuntimeError, match="Sin"):
            finish(x.sin)
    assert torch.equal(x.neg().cpu(), -values())


@both_backends
def test_an_unwritten_output_shows_even_in_memory_that_was_used_before(env):
    x = values().npu()
    for _ in range(300):
        x.neg()
    assert x.reciprocal().cpu().isnan().all()
    assert (torch.empty(5, dtype=torch.int32, device="npu").cpu() == -1).all()


@both_queues
def test_a_scalar_that_torch_npu_frees_before_the_launch_is_still_read(queue):
    x = values().npu()
    for factor in range(300):
        assert torch.equal(torch.mul(torch.tensor(float(factor)), x).cpu(), factor * values())


@pytest.mark.simulated(PYTORCH_NO_NPU_MEMORY_CACHING="0")
def test_emptying_the_cache_and_filling_the_queue_do_not_deadlock():
    x = values().npu()
    for _ in range(50):
        x = x.neg()
    torch.npu.empty_cache()
    with session.idle():
        for _ in range(10_000):
            x.neg()
    assert torch.equal(x.cpu(), values())


def test_models_do_not_see_the_callers_autocast():
    x = values().npu()
    with torch.autocast("cpu"):
        finish(lambda: torch.ops.npu.npu_dtype_cast(x, torch.float16))
    seen = importlib.import_module("programs.odd_kernels").seen
    assert (seen["autocast"], seen["dtype"]) == (False, torch.float16)


@pytest.mark.parametrize("env", [Env(soc) for soc in (*REPRESENTATIVE.values(), Soc.Ascend910B4_1)], ids=str)
def test_the_soc_is_honoured(env):
    torch.npu.init()
    assert torch.npu.utils.get_soc_version() == env.soc
    assert session.env() == env
    assert torch.npu.is_jit_compile_false()


@pytest.mark.simulated(Env(missing=frozenset({"aclnnNeg", "aclnnSq"})))
def test_a_hidden_kernel_forces_the_fallback():
    with session.record() as launches:
        values().npu().neg().sqrt()
    assert [launch.kernel for launch in launches] == ["Neg", "aclnnSqrt"]


@pytest.mark.parametrize(
    "env", [Env(soc, jit) for soc, jit in itertools.product([Soc.Ascend310P3, Soc.Ascend910B1], [False, True])], ids=str
)
def test_the_jit_mode_reaches_autograd_and_can_change(env):
    x = values().npu().requires_grad_()
    with session.record() as launches:
        x.neg().backward(x.detach())
        torch.npu.set_compile_mode(jit_compile=not env.jit)
        x.neg()
    first, then = ("Neg", "aclnnNeg") if env.jit else ("aclnnNeg", "Neg")
    assert [launch.kernel for launch in launches] == [first, first, then]
    assert session.env().jit is not env.jit


@pytest.mark.parametrize("env", [Env(Soc.Ascend310P3), Env(Soc.Ascend950)], ids=str)
def test_an_internal_format_is_recorded_and_keeps_its_values(env):
    import torch_npu

    with session.record() as launches:
        blocked = torch_npu.npu_format_cast(values().half().npu(), 29)
    assert [launch.args["y"].format for launch in launches] == ["FRACTAL_NZ"]
    assert torch.equal(torch_npu.npu_format_cast(blocked, 2).cpu(), values().half())


@pytest.mark.simulated(Env(Soc.Ascend950))
@pytest.mark.parametrize(
    ("name", "dtype", "width"), [("hifloat8", "hifloat8", 8), ("float4_e2m1fn_x2", "float4_e2m1", 4)]
)
def test_a_wrapper_dtype_is_recorded_and_reaches_the_model_as_bytes(name, dtype, width):
    import torch_npu

    with session.record() as launches:
        torch_npu.npu_dtype_cast(torch.ones(2, 8).npu(), getattr(torch_npu, name))
    (launch,) = launches
    assert (launch.args["y"].dtype, launch.args["y"].shape, launch.args["dtype"]) == (dtype, (2, 8), dtype)
    y = importlib.import_module("programs.odd_kernels").seen["y"]
    assert (y.dtype, y.shape, y.acl_dtype) == (torch.uint8, (2, width), dtype)
