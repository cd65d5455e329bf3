"""What ordinary programs ask of the device, besides kernels, under `opspec sim`'s settings."""

import ctypes
import gc
import time

import pytest
import torch

from opspec.sim import modelling, registry, session
from opspec.target.env import Env
from opspec.target.socs import Soc

pytestmark = pytest.mark.shipped


@pytest.mark.parametrize("queue", [0, 1, 2])
def test_reused_memory_is_poisoned_after_the_launches_that_read_it(queue):
    x = torch.ones(1000).npu()
    addresses, sums = set(), []
    for step in range(200):
        y = x * step
        addresses.add(y.data_ptr())
        sums.append(y.sum())
        del y
        fresh = torch.empty(1000, device="npu")
    assert len(addresses) < 100
    assert torch.stack(sums).tolist() == [1000 * step for step in range(200)]
    assert fresh.cpu().isnan().all()


def test_an_address_identifies_a_storage_while_recording():
    x = torch.ones(2).npu()
    with session.record() as launches:
        for _ in range(400):
            x.neg()
    assert len({launch.args["out"].address for launch in launches}) == 400


@pytest.mark.parametrize("settings", ["expandable_segments:False", "expandable_segments:True"])
def test_memory_statistics_follow_the_tensors(settings):
    torch.npu.memory._set_allocator_settings(settings)
    before = torch.npu.memory_allocated()
    x = torch.ones(1 << 20, device="npu")
    assert 4 << 20 <= torch.npu.memory_allocated() - before < 5 << 20
    assert x.sum().item() == 1 << 20
    del x
    assert torch.npu.memory_allocated() == before < torch.npu.max_memory_allocated()
    torch.npu.empty_cache()
    assert torch.npu.memory_reserved() == 0
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(torch.npu.mem_get_info()[1] + (1 << 30), dtype=torch.uint8, device="npu")


def test_garbage_that_holds_tensors_does_not_deadlock_a_wait_under_the_allocators_lock():
    x = torch.ones(4).npu()
    gc.set_threshold(50)
    for _ in range(20):
        for _ in range(20):
            cycle = [x + 1]
            cycle.append(cycle)
        torch.npu.empty_cache()
    assert gc.isenabled() and cycle[0].tolist() == [2] * 4


def test_a_launch_like_an_accepted_one_is_still_refused_for_its_dtype_or_its_bounds():
    x = torch.ones(4).npu()
    assert x.sin().sin().shape == (4,)
    with pytest.raises(RuntimeError, match="aclnnSin does not take float8_e5m2"):
        torch.sin(torch.ones(4).to(torch.float8_e5m2).npu())
    outside = torch.ones(4).npu()
    outside.untyped_storage().resize_(0)
    with pytest.raises(RuntimeError, match=r"device memory|not allocated"):
        outside.sin()


@pytest.mark.shipped(Env(Soc.Ascend310P3))
def test_the_table_refuses_a_dtype_that_the_soc_lacks():
    x = torch.ones(2, dtype=torch.bfloat16).npu()
    with pytest.raises(RuntimeError, match=r"does not take bfloat16 .* on Ascend310P"):
        x + x


@pytest.mark.parametrize(("env", "present"), [(Env(), False), (Env(Soc.Ascend950), True)], ids=["A2", "950"])
def test_an_adapter_finds_only_the_kernels_of_its_soc(env, present):
    torch.npu.init()
    dlsym, kernels = ctypes.CDLL(None).dlsym, ctypes.c_void_p(ctypes.CDLL("libopapi.so")._handle)
    dlsym.restype = ctypes.c_void_p
    assert [bool(dlsym(kernels, name)) for name in (b"aclnnAdd", b"aclnnDynamicMxQuant")] == [True, present]


def test_large_results_are_the_same_once_they_go_straight_to_their_outputs():
    x, y = torch.randn(256, 256), torch.randn(256, 256)

    def work(x, y):
        shifted = x.clone()
        shifted[1:] += shifted[:-1].clone()
        return [x + y, x.half() * y, y.t() * 2, x.clone().mul_(y), x.clone().lt_(y), x.cumsum(0), shifted]

    for _ in range(3):
        torch.testing.assert_close([result.cpu() for result in work(x.npu(), y.npu())], work(x, y))


def test_only_a_large_launch_gets_all_the_threads():
    registry.find("aclnnSin")
    modelling.DEFINED["aclnnSin"].clear()
    modelling.same("aclnnSin", lambda x: torch.full_like(x, torch.get_num_threads()))
    torch.set_num_threads(3)
    threads = [torch.zeros(size).npu().sin()[0].item() for size in (8, 1 << 16, 8, 1 << 16)]
    assert threads == [1, 3, 1, 3] and torch.get_num_threads() == 3


def test_empty_outputs_do_not_take_each_others_shapes():
    values, counts = torch.empty(5, 0, 5).npu().unique_consecutive(return_counts=True, dim=1)
    assert (values.shape, counts.shape) == ((5, 0, 5), (0,))


def test_the_device_describes_itself():
    properties = torch.npu.get_device_properties(0)
    assert (torch.npu.device_count(), torch.npu.get_device_name(0), properties.name) == (1, *["Ascend910B1"] * 2)
    assert properties.total_memory == torch.npu.mem_get_info()[1]
    torch.npu.set_device("npu:0")
    torch.npu.set_device_limit(0, cube_num=12, vector_num=20)
    assert torch.npu.get_device_limit(0) == {"cube_core_num": 12, "vector_core_num": 20}
    stream = torch.npu.Stream()
    torch.npu.set_stream_limit(stream, cube_num=2, vector_num=4)
    assert torch.npu.get_stream_limit(stream) == {"cube_core_num": 2, "vector_core_num": 4}
    with pytest.raises(RuntimeError):
        torch.npu.set_device(1)


def test_streams_and_events_make_progress_with_no_wait():
    x, side = torch.ones(500, 500).npu(), torch.npu.Stream()
    start, end = (torch.npu.Event(enable_timing=True) for _ in range(2))
    back = torch.zeros(500, 500).pin_memory()
    with torch.npu.stream(side):
        start.record()
        y = x @ x
        end.record()
    deadline = time.monotonic() + 30
    while not end.query():
        assert time.monotonic() < deadline
        time.sleep(0.001)
    assert start.elapsed_time(end) > 0
    back.copy_(y, non_blocking=True)
    torch.npu.current_stream().synchronize()
    assert side.query() and back.unique().tolist() == [500]


def test_kernels_use_swapped_memory():
    import torch_npu

    swapped = torch_npu.empty_with_swapped_memory([4], dtype=torch.float32, device="npu:0")
    assert (swapped.fill_(3) * 2).tolist() == [6] * 4
