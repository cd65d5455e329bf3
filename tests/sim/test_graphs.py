import copy
import threading

import pytest
import torch

from opspec.sim import session
from opspec.target.env import Env
from opspec.target.socs import Soc

pytestmark = pytest.mark.shipped


def captured(work, **options):
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph, **options):
        result = work()
    return graph, result


@pytest.mark.parametrize("queue", [0, 1])
def test_nothing_runs_in_a_capture_and_a_replay_reads_new_values(queue):
    x, total = torch.ones(3).npu(), torch.zeros(3).npu()
    with session.record() as launches:
        graph, y = captured(lambda: total.add_(x) * 2)
    assert launches == []
    assert total.tolist() == [0, 0, 0]
    for value, expected in ((1, 2), (4, 10)):
        x.fill_(value)
        graph.replay()
        assert y.tolist() == [expected] * 3


@pytest.mark.shipped(PYTORCH_NO_NPU_MEMORY_CACHING="1")
def test_a_capture_works_with_the_caching_allocator_off():
    x = torch.ones(3).npu()
    graph, y = captured(lambda: (x + 1) * (x + 2))
    x.fill_(2)
    graph.replay()
    assert y.tolist() == [12] * 3


def test_host_values_are_frozen_but_pinned_memory_is_read_again():
    x, factor, pinned = torch.ones(2).npu(), torch.tensor(2.0), torch.zeros(2).pin_memory()
    graph, y = captured(lambda: x * factor + pinned.to("npu", non_blocking=True))
    factor.fill_(100)
    pinned.fill_(5)
    graph.replay()
    assert y.tolist() == [7, 7]


def test_waits_and_synchronous_copies_fail_in_a_capture_and_leave_the_device_usable():
    x = torch.ones(2).npu()

    def wait_for_event():
        event = torch.npu.Event()
        event.record()
        event.synchronize()

    for work, words in [
        (x.cpu, "a synchronous copy is not allowed"),
        (torch.ones(2).npu, "a synchronous copy is not allowed"),
        (lambda: x[0].item(), "107027|waiting for the stream"),
        (x.nonzero, "waiting for the stream is not allowed"),
        (torch.npu.synchronize, "waiting for the device is not allowed"),
        (lambda: torch.npu.current_stream().query(), "querying the stream is not allowed"),
        (wait_for_event, "waiting for a captured event is not allowed"),
    ]:
        with pytest.raises(RuntimeError, match=words):
            captured(work)
        assert (x + 1).tolist() == [2, 2]


@pytest.mark.parametrize(("mode", "allowed"), [("global", False), ("thread_local", True), ("relaxed", True)])
def test_the_mode_says_whether_another_thread_may_copy(mode, allowed):
    x, seen = torch.ones(1).npu(), []

    def copy_back():
        try:
            seen.append(x.tolist())
        except RuntimeError:
            seen.append(None)

    def work():
        thread = threading.Thread(target=copy_back)
        thread.start()
        thread.join()

    captured(work, capture_error_mode=mode)
    assert seen == [[1] if allowed else None]


def test_a_side_stream_joins_the_capture_and_must_be_waited_for():
    x, side = torch.ones(2).npu(), torch.npu.Stream()

    def work(join):
        side.wait_stream(torch.npu.current_stream())
        with torch.npu.stream(side):
            y = x * 3
        if join:
            torch.npu.current_stream().wait_stream(side)
        return y

    graph, y = captured(lambda: work(join=True))
    x.fill_(2)
    graph.replay()
    assert y.tolist() == [6, 6]
    with pytest.raises(RuntimeError, match="before its stream has waited for another"):
        captured(lambda: work(join=False))


def test_graphs_share_a_pool():
    x, pool = torch.ones(1000).npu(), torch.npu.graph_pool_handle()
    first, y = captured(lambda: (x + 1) * 2, pool=pool)
    reserved = torch.npu.memory_reserved()
    second, z = captured(lambda: (y + 1) * 2, pool=pool)
    assert torch.npu.memory_reserved() == reserved
    x.fill_(3)
    first.replay()
    second.replay()
    assert z.unique().tolist() == [18]


def test_graphed_callables_train_like_the_cpu():
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Tanh(), torch.nn.Linear(8, 2))
    moved = copy.deepcopy(model).npu()
    graphed = torch.npu.make_graphed_callables(moved, (torch.zeros(3, 4).npu(),))
    for x in torch.randn(2, 3, 4):
        for module, given in ((model, x), (graphed, x.npu())):
            module.zero_grad()
            module(given).square().sum().backward()
        torch.testing.assert_close(moved[0].weight.grad.cpu(), model[0].weight.grad)


def test_each_replay_draws_other_random_numbers():
    torch.manual_seed(0)
    graph, y = captured(lambda: torch.rand(8, device="npu"))
    drawn = []
    for _ in range(2):
        graph.replay()
        drawn.append(y.cpu())
    assert not torch.equal(*drawn) and all(0 <= value < 1 for value in torch.cat(drawn))


def updatable(x, y):
    """A graph of `y = x * 2`, as serving frameworks capture attention, and a function that changes its factor."""
    event, updating = torch.npu.ExternalEvent(), torch.npu.Stream()

    def work():
        stream = torch.npu.current_stream()
        event.wait(stream)
        event.reset(stream)
        torch.npu.graph_task_group_begin(stream)
        torch.mul(x, 2, out=y)
        return torch.npu.graph_task_group_end(stream)

    graph, group = captured(work)

    def update(factor):
        with torch.npu.stream(updating):
            torch.npu.graph_task_update_begin(updating, group)
            torch.mul(x, factor, out=y)
            torch.npu.graph_task_update_end(updating)
            event.record(updating)

    return graph, update


def test_a_replay_waits_for_the_update_of_its_tasks_whichever_comes_first():
    x, y = torch.ones(2).npu(), torch.zeros(2).npu()
    graph, update = updatable(x, y)
    update(3)
    graph.replay()
    early = y + 0
    graph.replay()
    late = y + 0
    update(5)
    assert (early.tolist(), late.tolist()) == ([3, 3], [5, 5])


def test_a_replay_that_no_update_follows_fails_instead_of_hanging():
    graph, _ = updatable(torch.ones(2).npu(), torch.zeros(2).npu())
    graph.replay()
    with pytest.raises(RuntimeError, match="an external event that nothing records"):
        torch.npu.synchronize()


def test_attention_takes_new_lengths_through_torch_npus_own_update():
    import torch_npu

    q, k, v = (torch.randn(1, 2, length, 16).half().npu() for length in (1, 8, 8))

    def attend(length):
        options = {"num_heads": 2, "input_layout": "BNSD", "scale": 0.25, "actual_seq_lengths_kv": [length]}
        return torch_npu.npu_fused_infer_attention_score(q, k, v, **options)[0]

    graph, out = captured(lambda: attend(8), auto_dispatch_capture=True)
    graph.update(cpu_update_input=[{"actual_seq_lengths_kv": [3]}])
    graph.replay()
    assert torch.equal(out.cpu(), attend(3).cpu()) and not torch.equal(out.cpu(), attend(8).cpu())


@pytest.mark.shipped(Env(jit=True))
def test_an_aclop_kernel_cannot_be_captured():
    x = torch.ones(2).npu()
    with pytest.raises(RuntimeError, match="Cannot run aclop operators"):
        captured(x.neg)


@pytest.mark.shipped(Env(Soc.Ascend910A))
def test_an_older_soc_has_no_graphs():
    with pytest.raises(RuntimeError, match="Ascend910A cannot capture graphs"):
        captured(lambda: None)
