"""Run by test_calls.py under the simulator, with the specs beside it."""

import itertools
import sys

import pytest
import torch
import torch_npu

import npu_ops
from npu_ops.runtime.pytorch.device import describe
from opspec.sim import session

ops = torch.ops.npu_ops
VALUES = torch.arange(1.0, 7.0).reshape(2, 3)


def layouts(device, dtype=torch.float32):
    """Tensors with their values: contiguous, transposed, at an offset, and with an odd stride on an axis of size 1."""
    values = VALUES.to(dtype)
    yield values.to(device, copy=True), values
    yield values.t().contiguous().to(device).t(), values
    yield torch.cat([values, values]).to(device)[2:], values
    yield values[0].reshape(3, 1).to(device, copy=True).t(), values[:1]


def message(op, *args, **kwargs):
    with pytest.raises(RuntimeError) as caught:
        op(*args, **kwargs)
    return str(caught.value).partition("\n")[0]


@pytest.mark.parametrize("device", ["cpu", "npu"])
@pytest.mark.parametrize("way", range(17))
def test_an_output_has_its_own_memory_and_the_fakes_strides(way, device):
    for (x, values), (part, _), (spare, _) in zip(layouts(device), layouts(device), layouts(device), strict=True):
        results = ops.returns(x, [part], spare, way)
        fakes = ops.returns(x.to("meta"), [part.to("meta")], None, way)
        for result, fake in zip(results, fakes, strict=True):
            assert result.cpu().tolist() == values.tolist()
            assert (result.stride(), result.storage_offset()) == (fake.stride(), 0)
        assert len({tensor.untyped_storage().data_ptr() for tensor in (x, part, spare, *results)}) == 5


@pytest.mark.parametrize("device", ["cpu", "npu"])
@pytest.mark.parametrize("way", range(10))
def test_no_step_and_no_reference_overwrites_an_input(way, device):
    for (x, values), (part, _) in zip(layouts(device), layouts(device), strict=True):
        assert ops.scratch(x, [part], way).cpu().tolist() == (2 * values).tolist()
        assert x.cpu().tolist() == part.cpu().tolist() == values.tolist()


@pytest.mark.parametrize("way", range(5))
def test_a_write_to_a_copy_of_a_mutated_input_reaches_it(way):
    for x, values in itertools.chain(layouts("npu"), layouts("npu", torch.float16)):
        ops.doubles(x, way)
        assert x.cpu().tolist() == (2 * values).tolist()


def target_call(device, place):
    """`place` takes some of the arguments from one 4 x 6 tensor."""
    tensors = {name: VALUES.to(device, copy=True) for name in ("x", "part", "bias", "total", "twice")}
    tensors |= place(torch.arange(24.0).reshape(4, 6).to(device))
    x, part, bias, total, twice = tensors.values()
    expected = [(part.cpu() + bias.cpu()).tolist(), (2 * x.cpu()).tolist()]
    return (lambda: ops.totals.out(x, [part], bias, total=total, twice=twice)), expected


def rows(whole, start):
    return whole.view(-1)[start : start + 6].view(2, 3)


@pytest.mark.parametrize("device", ["cpu", "npu"])
@pytest.mark.parametrize(
    ("place", "words"),
    [
        (lambda w: {"total": rows(w, 0), "part": rows(w, 1)}, "total shares memory with parts"),
        (lambda w: {"total": rows(w, 5), "bias": rows(w, 0)}, "total shares memory with bias"),
        (lambda w: {"total": rows(w, 0), "twice": rows(w, 0)}, "total shares memory with twice"),
        (lambda w: {"twice": w[:2, :3], "x": w[1:3, :3]}, "twice shares memory with x"),
        (lambda w: {"twice": rows(w, 0), "x": rows(w, 0).view(3, 2).t()}, "twice shares memory with x"),
        (lambda w: {"total": w[0, :0], "part": rows(w, 2)}, "total shares memory with parts"),
        (lambda w: {"total": w[0, :3].expand(2, 3)}, "total has elements that share their memory"),
    ],
)
def test_an_overlapping_target_is_refused(place, words, device):
    call, _ = target_call(device, place)
    assert message(call).startswith(words)


def test_the_adapter_itself_refuses_overlap_with_a_list():
    call, _ = target_call("npu", lambda w: {"total": rows(w, 0), "part": rows(w, 1)})
    with npu_ops.without_domain_guard():
        assert message(call).startswith("total shares memory with parts")


@pytest.mark.parametrize("device", ["cpu", "npu"])
@pytest.mark.parametrize(
    "place",
    [
        lambda w: {"total": rows(w, 0), "part": rows(w, 0)},
        lambda w: {"total": rows(w, 0), "bias": rows(w, 0), "x": rows(w, 0)},
        lambda w: {"total": rows(w, 0), "twice": rows(w, 6), "part": rows(w, 12)},
        lambda w: {"total": w[:2, :3], "twice": w[:2, 3:]},
        lambda w: {"twice": w[:2, ::2], "x": w[:2, 1::2]},
        lambda w: {"total": w[0, 2:2]},
    ],
)
def test_a_target_may_be_an_input_or_lie_beside_one(place, device):
    call, expected = target_call(device, place)
    assert [result.cpu().tolist() for result in call()] == expected


@pytest.mark.filterwarnings("ignore:An output with one or more elements was resized")
def test_a_resized_target_has_the_fakes_strides():
    def layout(device):
        x, total, twice = (torch.ones(size, device=device) for size in ((2, 3), (4, 5), (9,)))
        results = ops.totals.out(x, [x], None, total=total.t(), twice=twice[2:4])
        return [(result.stride(), result.storage_offset()) for result in results]

    assert layout("npu") == layout("meta") == layout("cpu")


def bounded_call(device, x=(2, 4), dtype=torch.float32, gain=(4,), part=(1, 4), limit=1.0, **numbers):
    x, gain, part = torch.ones(x, dtype=dtype), torch.ones(gain), torch.ones(part)
    return ops.bounded(x.to(device), gain.to(device), [x.to(device), part.to(device)], torch.tensor(limit), **numbers)


@pytest.mark.parametrize("jit", [False, True], ids=["generated", "hand-written"])
@pytest.mark.parametrize(
    ("call", "words"),
    [
        ({"x": ()}, "x must have at least 1 dimensions, but has the shape []"),
        ({"gain": (1, 4)}, "gain must have 1 dimensions, but has the shape [1, 4]"),
        ({"gain": (3,)}, "gain must have the shape [4], but has [3]"),
        ({"dtype": torch.int32}, "x must be float32 or float16, but is int32"),
        ({"dtype": torch.float16}, "gain must be float16, but is float32"),
        ({"part": (3, 4)}, "parts must broadcast to [2, 4], but has the shape [3, 4]"),
        ({"limit": 0.25}, "limit must be at least 0.5, but got 0.25"),
        ({"count": 5}, "count must be at most 4, but got 5"),
        ({"count": 99, "x": ()}, "expected count != 99"),
        ({"sizes": [1, 0]}, "sizes must be at least 1, but got 0"),
        ({"rate": 1.5}, "rate must be at most 1, but got 1.5"),
        ({"alpha": -2}, "alpha must be at least 0, but got -2"),
        ({"alpha": 1j}, "alpha must be a real number"),
        ({"x": (3,), "gain": (3,), "part": ()}, "the call is outside the op's domain: H % 2 == 0"),
        ({"count": -1}, "bounded: rest would have the shape [-1]"),
    ],
)
def test_the_device_refuses_what_the_cpu_refuses(call, words, jit):
    torch_npu.npu.set_compile_mode(jit_compile=jit)
    try:
        assert message(bounded_call, "npu", **call) == message(bounded_call, "cpu", **call) == words
    finally:
        torch_npu.npu.set_compile_mode(jit_compile=False)


def test_the_guard_can_be_switched_off():
    with npu_ops.without_domain_guard():
        with npu_ops.without_domain_guard():
            pass
        assert bounded_call("npu", rate=1.5)[0].cpu().tolist() == [[2.0] * 4] * 2
    assert message(bounded_call, "npu", rate=1.5).startswith("rate must")


@pytest.mark.parametrize(
    ("way", "numbers", "gains", "fill", "words"),
    [
        (0, [128, 0, 0, 0, 0], [0], 0, "aclnnNarrow takes a as int8, which cannot hold 128"),
        (0, [0, -1, 0, 0, 0], [0], 0, "aclnnNarrow takes b as uint8, which cannot hold -1"),
        (0, [0, 0, 2**31, 0, 0], [0], 0, "aclnnNarrow takes c as int32, which cannot hold 2147483648"),
        (0, [0, 0, 0, 2**32, 0], [0], 0, "aclnnNarrow takes d as uint32, which cannot hold 4294967296"),
        (0, [0, 0, 0, 0, -1], [0], 0, "aclnnNarrow takes e as uint64, which cannot hold -1"),
        (0, [0, 0, 0, 0, 0], [-1e39], 0, "aclnnNarrow takes f as float32, which cannot hold -1e+39"),
        (1, [-129, 0, 0, 0, 0], [0], 0, "aclnnUndeclared takes arg1 as int8, which cannot hold -129"),
        (1, [0, 0, 0, 0, 0], [1e39], 0, "aclnnUndeclared takes arg4 as float32, which cannot hold 1e+39"),
        (2, [0, 2**40], [0], 0, "Narrow takes axes as int32, which cannot hold 1099511627776"),
        (2, [0], [0], 70000, "Narrow takes fill as float16, which cannot hold 70000"),
        (2, [0], [1e300], 0, "Narrow takes gain as float32, which cannot hold 1e+300"),
        (2, [0], [0, 1e300], 0, "Narrow takes gains as float32, which cannot hold 1e+300"),
    ],
)
def test_a_number_that_does_not_fit_its_parameter_raises(way, numbers, gains, fill, words):
    args = (VALUES.npu(), numbers, [float(gain) for gain in gains], fill, way)
    plan = npu_ops.OPS["slots"].contract.plan(npu_ops.Env(), *map(describe, args))
    assert message(ops.slots, *args) == str(plan.error) == words


@pytest.mark.parametrize("gain", [3.4028235e38, float("inf"), float("nan")])
def test_the_ends_of_each_range_fit(gain):
    args = (torch.zeros(1).npu(), [-128, 255, -(2**31), 2**32 - 1, 2**63 - 1], [gain])
    assert ops.slots(*args).item() == -(2**31)
    assert npu_ops.OPS["slots"].contract.plan(npu_ops.Env(), *map(describe, args)).error is None


def launched(**options):
    x = VALUES.npu()
    with session.record() as launches:
        ops.slots(x, [], [], **options)
    return launches[-1].args


def test_none_is_null_and_an_empty_list_is_not():
    absent, empty = launched(way=3), launched(way=4)
    assert [absent[name] for name in ("sizes", "mask", "extra", "weights", "mode", "tag", "bias")] == [None] * 7
    assert [empty[name] for name in ("sizes", "mask", "weights", "mode")] == [(), (), (), ""]
    given = launched(way=3, sizes=[], mode="fast", bias=2)
    assert (given["sizes"], given["mode"], given["bias"].value) == ((), "fast", 2)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda given, results: given["parts"][0].zero_(), r"overwrites parts\[0\]"),
        (lambda given, results: results.update(y=given["x"]), "gives y in the memory of x"),
        (lambda given, results: results.update(z=results["y"]), "gives z in the memory of y"),
        (lambda given, results: results.update(y=VALUES.npu().view(3, 2).t()), r"y the strides \[1, 2\]"),
        (lambda given, results: results.update(y=torch.ones(4, 3).npu()[2:]), "storage offset 6"),
    ],
)
def test_the_device_tier_finds_each_fault_of_memory(spoil, words):
    sys.path.insert(0, "generated/tests")
    from npu_ops.runtime.contracts import calls
    from npu_ops.testing.cases.case import Case
    from npu_ops.testing.harness import results
    from npu_ops.testing.harness.common import tensors
    from npu_ops.testing.harness.common.form import FormUnderTest
    from npu_ops.testing.harness.device import memory

    form, sample = FormUnderTest("returns"), calls.Sample((2, 3), "float32")
    case = Case(npu_ops.Env(), (sample, (sample,), None, 0), valid=True)
    values = tensors.make(form, case)
    given = tensors.place(form, case, values, "npu")
    before = memory.snapshot(form, given)
    outputs = form.call(given)
    memory.check(form, case, values, given, before, outputs)
    spoil(given, outputs)
    with pytest.raises(results.Failure, match=words):
        memory.check(form, case, values, given, before, outputs)
