"""Every mode of differentiation, by every kind of op, on both devices. pytest runs this inside `opspec sim`."""

import functools

import pytest
import torch
from torch import func
from torch.autograd import forward_ad
from torch.utils.checkpoint import checkpoint

import npu_ops

ops = torch.ops.npu_ops
POINT = [0.5, -1.0, 2.0]


@pytest.fixture(params=["cpu", "npu"])
def x(request):
    return torch.tensor(POINT).to(request.param)


def leaf(x):
    return x.clone().requires_grad_()


def first(f, x, **options):
    return torch.autograd.grad(f(x).sum(), x, **options)[0]


def by_backward(f, x):
    x = leaf(x)
    f(x).sum().backward()
    return x.grad


def second(f, x):
    x = leaf(x)
    return first(lambda _: first(f, x, create_graph=True) + x, x)


def with_hooks(f, x):
    x = leaf(x)
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: [tensor.detach()], lambda packed: packed[0]):
        y = f(x)
    return first(lambda _: y, x)


def batched(f, x):
    x = leaf(x)
    y = f(x)
    return func.vmap(lambda grad: torch.autograd.grad(y, x, grad, retain_graph=True)[0])(
        torch.stack([x, x * 2]).detach()
    )


def dual(f, x):
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(f(forward_ad.make_dual(x, x * 2)) + 0).tangent
    return torch.zeros(3) if tangent is None else tangent


def total(f):
    return lambda x: f(x).sum()


def compiled(f, x):
    torch._dynamo.reset()
    return by_backward(torch.compile(f, backend="aot_eager", fullgraph=True), x)


def by_compiled_autograd(f, x, fullgraph=False):
    torch._dynamo.reset_code_caches()
    x = leaf(x)
    loss = f(x).sum()
    with torch._dynamo.compiled_autograd._enable(torch.compile(backend="aot_eager", fullgraph=fullgraph)):
        loss.backward()
    return x.grad


FIRST_ORDER = {
    "backward": by_backward,
    "grad": lambda f, x: first(f, leaf(x)),
    "create_graph": lambda f, x: first(f, leaf(x), create_graph=True),
    "hooks": with_hooks,
    "checkpoint": lambda f, x: by_backward(functools.partial(checkpoint, f, use_reentrant=False), x),
    "reentrant": lambda f, x: by_backward(functools.partial(checkpoint, f, use_reentrant=True), x),
    "compile": compiled,
    "compiled autograd": by_compiled_autograd,
    "func.grad": lambda f, x: func.grad(total(f))(x),
    "func.vjp": lambda f, x: func.vjp(f, x)[1](x)[0],
    "func.jacrev": lambda f, x: func.jacrev(f)(x),
    "batched": batched,
    "vmap of grad": lambda f, x: func.vmap(func.grad(total(f)))(torch.stack([x, x * 2])),
    "grad of vmap": lambda f, x: func.grad(total(func.vmap(f)))(torch.stack([x, x * 2])),
}
SECOND_ORDER = {
    "twice": second,
    "grad of grad": lambda f, x: func.grad(total(func.grad(total(f))))(x),
    "backward of func.grad": lambda f, x: by_backward(lambda x: func.grad(total(f))(x) + x, x),
    "backward of func.vjp": lambda f, x: by_backward(lambda x: func.vjp(f, x)[1](x)[0], x),
}
FORWARD = {
    "dual": dual,
    "dual under no_grad": torch.no_grad()(dual),
    "func.jvp": lambda f, x: func.jvp(f, (x,), (x * 2,))[1],
    "func.jacfwd": lambda f, x: func.jacfwd(f)(x),
    "func.hessian": lambda f, x: func.hessian(total(f))(x),
}
MODES = FIRST_ORDER | SECOND_ORDER | FORWARD
VMAPPED = ("vmap of grad", "grad of vmap")


def both(outputs):
    return outputs[0] + outputs[1]


def into_view(write):
    def f(x):
        base = torch.stack([x * 3, x * x])
        write(base[0], x)
        return base[0] + base[1]

    return f


def overwritten(write, make_cache):
    def f(x):
        cache = make_cache(x)
        write(cache, x)
        return cache + x * x

    return f


def beside_a_write(write):
    def f(x):
        write(x.detach() * 0, x)
        return x * x

    return f


def beside_a_view(write):
    def f(x):
        base = torch.stack([x * 3, x * x])
        write(base[0], x)
        return base[1]

    return f


def in_place_on_list(write):
    def f(x):
        targets = [x * x, x.detach() * 3]
        write(targets, [x, x])
        return both(targets)

    return f


def fresh(x):
    return x.detach() * 0


def refused(modes, words):
    return dict.fromkeys(modes, words)


def every(words):
    return refused(FIRST_ORDER | SECOND_ORDER, words)


NO_SECOND = refused(SECOND_ORDER, "has no second derivative")
UNBATCHED = refused(VMAPPED, "Batching rule not implemented")
UNTRACKED = refused(["func.grad", "func.vjp", "func.jacrev", *VMAPPED, *list(SECOND_ORDER)[1:]], "lose track|Batching")
REWRITTEN = {"grad of vmap": "modified by an inplace"}  # by vmap's loop over the batch
WRITE = "declares no gradient through what it writes to cache"

# For each kind of op: a function of it, the same function in ATen's ops, and the modes that must raise instead.
KINDS = {
    "functional": (lambda x: ops.product(x, x * x), lambda x: x * x * x, {}),
    "optional absent": (lambda x: ops.product.optional(x), lambda x: x * x, {}),
    "optional present": (lambda x: ops.product.optional(x, x * x), lambda x: x * x * x, {}),
    "in place": (lambda x: ops.product_(x * x, x), lambda x: x * x * x, {}),
    "in place on a view": (into_view(ops.product_), lambda x: x * x * 4, {}),
    "result changed in place": (lambda x: ops.product(x, x).mul_(2), lambda x: x * x * 2, {}),
    "out=": (lambda x: ops.product.out(x, x, result=fresh(x)), None, every("does not support autograd|Batching")),
    "list beside": (lambda x: ops.product.listed(x * x, [x.detach()]), lambda x: x * x * x.detach(), UNBATCHED),
    "list": (lambda x: ops.product.listed(x, [x]), None, every("no gradient for other") | UNBATCHED),
    "in place, read back": (lambda x: ops.product_.by_result(x * x, x), lambda x: x * x * x, REWRITTEN),
    "in place on a view, read back": (
        lambda x: ops.product_.by_result(torch.stack([x, x * x])[1], x),
        lambda x: x * x * x,
        REWRITTEN,
    ),
    "in place with no backward": (lambda x: ops.product_.bare(x * x, x), None, every("no gradient through result")),
    "lists": (lambda x: both(ops.products([x, x * x], [x * 2, x])), lambda x: x * x * (x + 2), UNBATCHED),
    "one item of a list": (lambda x: ops.products([x, x * x], [x * 2, x])[1], lambda x: x * x * x, UNBATCHED),
    "list read back": (
        lambda x: both(ops.products.by_results([x, x * x], [x * 2, x])),
        lambda x: x * x * (x + 2),
        UNBATCHED,
    ),
    "list in place": (in_place_on_list(ops.products_), lambda x: x * x * x + x.detach() * 3 * x, UNBATCHED),
    "list with no backward": (
        lambda x: ops.products.bare([x, x], [x, x])[1],
        None,
        every("no gradient through ys") | UNBATCHED,
    ),
    "too few gradients": (
        lambda x: both(ops.products.too_few([x, x], [x.detach()] * 2)),
        None,
        every("gives 1 gradients for 2 of xs") | UNBATCHED,
    ),
    "input left out": (lambda x: ops.product.partial(x, x), None, every("no gradient for other")),
    "no backward": (lambda x: ops.wave.bare(x)[0] + x, None, every("no gradient through y")),
    "both outputs": (lambda x: both(ops.wave.complete(x)), lambda x: x.sin() + x.cos(), {}),
    "one of both outputs": (lambda x: ops.wave.complete(x)[1], torch.cos, {}),
    "output returned twice": (lambda x: sum(ops.wave.repeated(x)), lambda x: x.sin() + x.cos() * 2, {}),
    "declared output": (lambda x: both(ops.wave.declared(x)), lambda x: x.sin() + x.cos().detach(), NO_SECOND),
    "undeclared output": (lambda x: both(ops.wave.undeclared(x)), None, every("no gradient through slope")),
    "undeclared output unused": (
        lambda x: ops.wave.undeclared(x)[0],
        torch.sin,
        refused(SECOND_ORDER, "no gradient through slope"),
    ),
    "backward with no backward": (
        lambda x: ops.wave.through_bare(x)[0],
        torch.sin,
        refused(SECOND_ORDER, "product.bare declares no gradient"),
    ),
    "written": (lambda x: ops.wave.unwritten(x, True)[0], torch.sin, {}),
    "reads unwritten": (lambda x: ops.wave.unwritten(x, False)[0], None, every("reads slope of wave")),
    "into unwritten": (lambda x: ops.wave.unwritten(x, False)[1], None, every("reaches slope|reads slope")),
    "mutated with a history": (overwritten(ops.store, lambda x: x * 3), None, every(WRITE) | UNBATCHED),
    "mutated view": (into_view(ops.store), None, every(WRITE) | UNBATCHED),
    "mutated without a history": (overwritten(ops.store, fresh), None, every(WRITE) | UNTRACKED),
    "returned": (lambda x: ops.store.returned(x * 3, x) + x, None, every(WRITE) | UNBATCHED),
    "cache that the loss ignores": (beside_a_write(ops.store), lambda x: x * x, UNTRACKED),
    "declared state": (overwritten(ops.store.state, fresh), lambda x: x.detach() * 2 + x * x, UNBATCHED),
    "updates its state": (lambda x: ops.store.running(x.detach() * 3, x)[0], lambda x: x.detach() * 3 * x, UNBATCHED),
    "reads what it mutates": (lambda x: ops.store.scaled(x * x, x), lambda x: x * x * x, UNBATCHED),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", KINDS)
def test_a_derivative_is_right_or_refused(kind, mode, x):
    ours, true, refusals = KINDS[kind]
    words = refusals.get(mode)
    if mode in FORWARD:
        words = "does not support (forward-mode|autograd)|lose track"  # `hessian` records for the backward first
    if words:
        with pytest.raises(RuntimeError, match=words):
            MODES[mode](ours, x)
    else:
        torch.testing.assert_close(MODES[mode](ours, x).cpu(), MODES[mode](true, x.cpu()))


@pytest.mark.parametrize("mode", [*FIRST_ORDER, "twice", "dual", "func.jvp"])
def test_outputs_declared_non_differentiable_are_constants(mode, x):
    got = MODES[mode](lambda x: ops.wave.constant(x)[0] * x * x, x)
    torch.testing.assert_close(got.cpu(), MODES[mode](lambda x: x.sin().detach() * x * x, x.cpu()))


def test_a_backward_refuses_an_output_that_the_soc_leaves_unwritten():
    x = torch.tensor(POINT)
    with npu_ops.using_env(npu_ops.Env(npu_ops.Soc.Ascend310P1)), pytest.raises(RuntimeError, match="reads slope of"):
        by_backward(lambda x: ops.wave.unwritten(x, True)[0], x)


def test_only_declared_outputs_do_not_require_grad(x):
    assert [y.requires_grad for y in ops.wave.declared(leaf(x))] == [True, False]
    assert [y.requires_grad for y in ops.wave.undeclared(leaf(x))] == [True, True]


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_nothing_is_recorded_without_grad_mode(mode, x):
    cache, source = leaf(x), leaf(x)
    with mode():
        y = ops.store.scaled(cache, source)
    assert not y.requires_grad and cache.is_leaf and cache.tolist() == [1, -2, 4]


@pytest.mark.parametrize("wrap", ["compile", "checkpoint"])
def test_an_output_without_a_gradient_may_be_returned_and_left_unused(wrap, x):
    def f(x):
        return ops.wave.undeclared(x)

    f = (
        torch.compile(f, backend="aot_eager")
        if wrap == "compile"
        else functools.partial(checkpoint, f, use_reentrant=True)
    )
    torch.testing.assert_close(by_backward(lambda x: f(x)[0], x).cpu(), x.cpu().cos())
    with pytest.raises(NotImplementedError, match="no gradient through slope"):
        by_backward(lambda x: both(f(x)), x)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_cache_takes_one_write_after_another(is_compiled, x):
    def step(cache, x):
        ops.store(cache[1], x)
        return x * x

    step = torch.compile(step, backend="aot_eager") if is_compiled else step
    cache = torch.stack([x, x])
    for _ in range(2):
        cache = cache.detach() if is_compiled else cache
        assert by_backward(functools.partial(step, cache), x).tolist() == [1, -2, 4]
    assert cache.tolist() == [POINT, [1, -2, 4]] and cache.requires_grad


@pytest.mark.parametrize("mode", [by_backward, by_compiled_autograd])
@pytest.mark.parametrize("write", [ops.store, ops.product_.bare])
def test_the_rest_of_a_tensor_keeps_its_gradient_when_a_view_is_overwritten(write, mode, x):
    # Other sizes become symbols. torch cannot then compile the pieces into which a Python node breaks the graph.
    for point in [x] if x.is_cpu else [x, x.repeat(2), x.repeat(3)]:
        assert mode(beside_a_view(write), point).tolist() == (point * 2).tolist()


@pytest.mark.parametrize("wrap", [lambda f: f, torch.compile(backend="aot_eager", fullgraph=True)])
def test_an_output_that_is_returned_twice_is_one_tensor(wrap, x):
    source = leaf(x)
    y, first_time, again = wrap(lambda x: ops.wave.repeated_copy(x))(source)
    assert again is first_time and again.data_ptr() != source.data_ptr() and again.tolist() == POINT
    (y + first_time + again).sum().backward()
    assert source.grad.tolist() == [3, 0, 6]


def test_empty_lists_are_recorded(x):
    assert ops.products([], []) == []
    assert first(lambda x: ops.products([x[:0], x], [x[:0], x])[1], leaf(x)).tolist() == [1, -2, 4]


def test_state_beside_a_backward_stays_out_of_the_graph(x):
    state = x.clone()
    assert by_backward(functools.partial(ops.store.scaled, state), x).tolist() == POINT
    assert not state.requires_grad and state.tolist() == [1, -2, 4]


@pytest.mark.parametrize("write", [ops.store, ops.product_])
def test_a_leaf_is_refused_before_it_is_written(write, x):
    target = leaf(x)
    for each in (target, target[:]):
        with pytest.raises(RuntimeError, match="a leaf that requires grad"):
            write(each, x)
    assert target.tolist() == POINT


def test_an_input_that_is_not_asked_for_needs_no_gradient(x):
    for other in (leaf(x), leaf(x) * 1):
        assert first(functools.partial(ops.product.partial, other=other), leaf(x)).tolist() == POINT
    with pytest.raises(NotImplementedError, match="no gradient for other"):
        first(functools.partial(ops.product.partial, leaf(x)), leaf(x))


@pytest.mark.parametrize("kind", ["list", "constant", "itself"])
def test_a_saved_tensor_that_changes_is_noticed(kind, x):
    source = leaf(x) * 1
    if kind == "list":
        y = ops.product.listed(source, [x])
        x.mul_(2)
    elif kind == "constant":
        y, slope = ops.wave.declared(source)
        slope.mul_(2)
    else:
        y = ops.product_(source, source)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


@pytest.mark.parametrize(
    "f",
    [
        lambda x: ops.wave.declared(x)[0],
        lambda x: sum(ops.wave.complete(x)),
        lambda x: ops.wave.unwritten(x, True)[0],
        lambda x: ops.wave.through_bare(x)[0],
        lambda x: ops.store.running(x.detach() * 3, x)[0],
        lambda x: ops.store.scaled(x * x, x),
        lambda x: ops.product_(x * x, x),
        lambda x: ops.wave.bare(x)[0].detach() * x,
        lambda x: ops.store.returned(x * 3, x).detach() * x,
        lambda x: ops.products.by_results([x, x * x], [x * 2, x])[1],
        into_view(ops.product_),
        in_place_on_list(ops.products_),
        beside_a_write(ops.store),
    ],
)
def test_the_npu_records_and_differentiates_without_python(f, monkeypatch):
    expected = by_backward(f, torch.tensor(POINT))
    monkeypatch.setattr(npu_ops.runtime.pytorch.autograd, "bind_torch", None)
    monkeypatch.setattr(npu_ops.runtime.pytorch.recording, "refuse_undeclared", None)
    torch.testing.assert_close(by_backward(f, torch.tensor(POINT).npu()).cpu(), expected)


def test_compiled_autograd_takes_the_whole_graph_and_tells_calls_apart():
    x = torch.tensor(POINT)
    for f in (lambda x: ops.wave.complete(x)[0], lambda x: ops.wave.complete(x)[1], lambda x: ops.product(x, x)):
        torch.testing.assert_close(by_compiled_autograd(f, x.npu(), fullgraph=True).cpu(), by_backward(f, x))
