"""Run by test_calls.py under the simulator: the same ops under torch.compile."""

import functools

import pytest
import torch
import torch_npu  # noqa: F401
from torch._dynamo.testing import CompileCounterWithBackend
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

import npu_ops  # noqa: F401
from opspec.sim import session

ops = torch.ops.npu_ops
VALUES = torch.tensor([[1.0, -2.0, 3.0], [-4.0, 5.0, 6.0]])
on_both = pytest.mark.parametrize("device", ["cpu", "npu"])


def compiled(function, **options):
    return torch.compile(function, **{"backend": "aot_eager_decomp_partition", "fullgraph": True} | options)


@pytest.fixture(autouse=True)
def forget_graphs():
    torch.compiler.reset()


def test_a_call_with_no_result_stays_in_the_graph():
    def noted(x):
        ops.note(x, 1)
        ops.note(x, 2)
        ops.note(x, 1)
        return x + 1

    x = VALUES.npu().requires_grad_()
    with session.record() as launches:
        compiled(noted)(x)
    assert [launch.args["tag"] for launch in launches if "tag" in launch.args] == [1, 2, 1]


@on_both
def test_a_seed_reaches_the_gradient_and_is_no_constant(device):
    function = compiled(lambda x: ops.noisy(x))
    states = set()
    for _ in range(3):
        x = VALUES.to(device, copy=True).requires_grad_()
        y, *state = function(x)
        y.sum().backward()
        torch.testing.assert_close(x.grad.cpu() * VALUES, y.detach().cpu())
        assert ops.noisy_again(x.detach(), *state).tolist() == y.tolist()
        states.add(tuple(state))
    assert len(states) == 3


@on_both
def test_two_random_calls_are_not_merged(device):
    difference = compiled(lambda x: ops.jitter(x) - ops.jitter(x))(VALUES.to(device, copy=True).requires_grad_())
    assert difference.detach().cpu().ne(0).all()


def test_nor_are_two_that_write_in_place():
    def difference(x, weight):
        a, b = x.clone(), x.clone()
        ops.jitter_(a)
        ops.jitter_(b)
        return (a - b) * weight

    assert compiled(difference)(VALUES, torch.ones(3, requires_grad=True)).ne(0).all()


def test_a_random_call_that_is_recomputed_draws_the_same_numbers():
    x = VALUES.clone().requires_grad_()
    y = compiled(lambda x: checkpoint(ops.jitter, x, use_reentrant=False))(x)
    y.sum().backward()
    torch.testing.assert_close(x.grad * VALUES, y.detach())


@pytest.mark.parametrize("draw", [ops.jitter, lambda x: ops.noisy(x)[0]], ids=["jitter", "noisy"])
def test_a_tight_memory_budget_does_not_draw_again(draw):
    x = VALUES.clone().requires_grad_()
    with torch._functorch.config.patch(activation_memory_budget=0.3):
        y = compiled(lambda x: 2 * draw(x))(x)
    y.sum().backward()
    torch.testing.assert_close(x.grad * VALUES, y.detach())


def test_a_real_number_from_the_device_breaks_the_graph():
    def scaled(x, factor):
        return x * ops.by_first(x, factor)[1]

    function = compiled(scaled, fullgraph=False, backend="eager")
    assert [function(torch.ones(2), torch.tensor(factor)).tolist() for factor in (2.0, 3.0)] == [[2, 2], [3, 3]]


def test_symbolic_sizes_pass_through_lists_numbers_strides_steps_and_value_sizes():
    def function(x):
        (doubled,) = ops.scale_each([x], [2.0])
        total = ops.survey(x, [None], [1])[3]
        values, twice = ops.positives(x)
        strided = ops.packed(x.t())
        return doubled, ops.gram(x) * total, values.sum() + twice.sum(), strided, ops.times(x, x.shape[0])

    counter = CompileCounterWithBackend("aot_eager")
    traced = torch.compile(function, backend=counter, fullgraph=True, dynamic=True)
    for shape in ((3, 4), (6, 5)):
        x = torch.randn(shape)
        torch.testing.assert_close(traced(x), function(x), check_stride=True)
    assert counter.frame_count == 1


def test_lists_numbers_and_ops_without_tensors_in_a_training_graph():
    def function(a, b):
        xs = [a * 1, ops.times.default(b, 1.5)]
        ys = ops.scale_each(xs, [2.0, 3.0])
        return ys[1].sum() + ops.filled([2]).sum() + ops.scale_by_host(torch.tensor([2]), a.detach()).sum()

    a, b = VALUES.npu().requires_grad_(), VALUES[0].npu().requires_grad_()
    total = compiled(function)(a, b)
    total.backward()
    assert (total.item(), b.grad.tolist()) == (9 + 2 + 18, [4.5] * 3)


def test_inductor_calls_the_op_and_not_its_out_variant():
    def function(x):
        return ops.times(2.5, x), ops.positives(x)

    torch.testing.assert_close(compiled(function, backend="inductor", dynamic=True)(VALUES), function(VALUES))


def test_inductor_keeps_a_seed_from_a_checkpoint_that_saves_the_call():
    saving = functools.partial(create_selective_checkpoint_contexts, [ops.noisy.default])

    def function(x):
        return checkpoint(lambda x: ops.noisy(x)[0], x, use_reentrant=False, context_fn=saving)

    x = VALUES.clone().requires_grad_()
    y = compiled(function, backend="inductor")(x)
    y.backward(torch.ones(2, 3))
    torch.testing.assert_close(x.grad * VALUES, y.detach())


def test_a_list_is_written_in_place():
    xs = [VALUES.npu(), VALUES[0].npu()]
    compiled(lambda xs: ops.scale_each_(xs, [2.0, 3.0]))(xs)
    assert [x.tolist() for x in xs] == [(2 * VALUES).tolist(), (3 * VALUES[0]).tolist()]


@on_both
def test_autocast(device):
    def function(x, bias):
        with torch.autocast(device, torch.bfloat16):
            return ops.affine(x, x, bias)

    x = VALUES.to(device, copy=True).requires_grad_()
    y = compiled(function)(x, x.detach().clone())
    y.sum().backward()
    assert (y.dtype, y.tolist()) == (torch.bfloat16, (VALUES * VALUES + VALUES).tolist())
    assert x.grad.tolist() == (2 * VALUES).tolist()


def every_other_form(x):
    """The forms that no test above compiles. `x` has the values, and is on the device to use."""
    target = torch.empty_like(x)
    ops.negated_into(x, target)
    images = x.reshape(1, 2, 3, 1).expand(2, 2, 3, 2).contiguous()
    return (
        target,
        ops.assorted(x),
        ops.assorted(x[1], "THRICE", torch.float16),
        ops.survey(images, [None, x], [2, 1], [False, True], memory_format=torch.channels_last, layout=torch.strided),
        ops.scale_each([x], [2.0], [x]),
        ops.filled([2], device=x.device),
        ops.selected(x).sum(),
        ops.index.Tensor(x, [None, torch.tensor([2, 0]).to(x.device)]),
        ops._foreach_add.ScalarList([x], [2.5]),
        ops.codes(x)[0],
    )


@on_both
def test_every_other_form_is_the_same_eagerly_and_compiled_and_on_both_devices(device):
    x, expected = VALUES.to(device), every_other_form(VALUES)
    for results in (every_other_form(x), compiled(every_other_form)(x)):
        torch.testing.assert_close(results, expected, check_device=False)
        assert results[3][0].is_contiguous(memory_format=torch.channels_last)


def test_a_workspace_an_option_and_an_external_function_in_a_graph():
    def function(x, workspace):
        return ops.roomy(x, workspace), ops.switches(x), ops.ticket_too(x)

    x, workspace = VALUES.npu(), torch.zeros(32, dtype=torch.uint8).npu()
    before = ops.ticket(x)[0, 0].item()
    _, switches, tickets = compiled(function)(x, workspace)
    assert (switches, tickets[0, 0].item()) == (ops.switches(x), before + 10 + 12)
    assert workspace.tolist() == [32] * 32
