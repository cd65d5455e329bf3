"""An op's Autograd kernel: it runs the op, and then gives its outputs and what it wrote their history.

`register_autograd` would not do: it refuses ops that mutate, ignores tangents and fails under `torch.func`.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch._C._functorch import is_functorch_wrapped_tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

from ..contracts.contract import Contract
from .backward import Backward, declared_gradients, refuse_gradient, refuse_undeclared, unwritten_outputs
from .device import device_of
from .reference import tensors_in, to_torch

# Nested `torch.func` transforms run this kernel once for each level, the innermost first. While this thread-local key
# is set, a call is made for a level further in. The extension's autograd.cpp reads it too.
_NESTED = "opspec.nested_autograd"


def autograd_kernel(
    contract: Contract, op: Any, backward: Backward, non_differentiable: Collection[str]
) -> Callable[..., Any]:
    return _Kernel(contract, op, backward, non_differentiable).run


class _Kernel:
    def __init__(self, contract: Contract, op: Any, backward: Backward, non_differentiable: Collection[str]) -> None:
        self.contract, self.op, self.backward = contract, op, backward
        self.non_differentiable = non_differentiable
        self.made = [name for name in contract.output_names if name not in contract.aliases]
        self.mutated = [input.name for input in contract.inputs if input.mutated]
        # The input that becomes the output of an in-place variant, and takes on that output's gradient.
        is_target = contract.kind == "inplace" and self.made[0] not in non_differentiable
        self.target = contract.inputs[0].name if is_target else None
        # Mutated inputs that stay out of the graph unless they require grad already, such as running statistics.
        self.state = set(non_differentiable)
        if backward.inputs:
            self.state |= set(self.mutated) - set(contract.aliases.values())
        if contract.kind == "inplace" and not is_target:
            self.state.add(contract.inputs[0].name)
        self.function: Any = type(contract.name.replace(".", "_"), (_Recorded,), {})  # names the `grad_fn`
        self.guard = torch._C._AutoDispatchBelowAutograd if self.mutated else torch._C._AutoDispatchBelowADInplaceOrView

    def run(self, keyset: Any, *args: Any, **kwargs: Any) -> Any:
        def below() -> Any:
            with self.guard():
                return self.op.redispatch(keyset & torch._C._after_autograd_keyset, *args, **kwargs)

        records = torch.is_grad_enabled() and torch._C._any_requires_grad(*args, **kwargs)
        if forward_ad._current_level >= 0 and any(map(_has_tangent, tensors_in([*args, *kwargs.values()]))):
            return self._without_tangents(below)
        if not records:
            return below()
        if self.contract.kind == "out":
            raise RuntimeError(f"{self.contract.name} does not support autograd, but an argument requires grad")
        bound = to_torch(self.contract, self.contract.bind(args, kwargs))
        return self._record(below, {input.name: arg for input, arg in zip(self.contract.inputs, bound, strict=True)})

    def _without_tangents(self, below: Callable[[], Any]) -> Any:
        """No spec gives a forward derivative, so only a call whose outputs have none can take dual tensors."""
        if not self.mutated:
            result = below()
            constant = () if torch._C._is_key_in_tls(_NESTED) else self.non_differentiable
            if not any(_is_inexact(y) and name not in constant for name, y in self._by_name(result).items()):
                return result
        raise NotImplementedError(f"{self.contract.name} does not support forward-mode differentiation")

    def _by_name(self, result: Any) -> dict[str, Any]:
        return dict(zip(self.made, result if isinstance(result, tuple) else (result,), strict=False))

    def _record(self, below: Callable[[], Any], inputs: dict[str, Any]) -> Any:
        contract = self.contract
        sources = [(name, tensor) for name, value in inputs.items() for tensor in tensors_in([value])]
        in_transform = any(is_functorch_wrapped_tensor(tensor) for _, tensor in sources)
        written = [(name, x) for name, x in sources if name in self.mutated and self._changes_history(name, x)]
        for name, tensor in written:
            self._check_writable(name, tensor, in_transform)
        device = next((device_of(x) for _, x in sources if device_of(x).type != "cpu"), torch.device("cpu"))

        # A gradient reads an input as it was before the call, and an alias as it is after.
        values = {name: inputs[name] for name in self.backward.saved if name in inputs}
        values |= {name: _copied(values[name]) for name in self.mutated if name in values}
        versions = _versions(values) if self.mutated else {}
        with _nested() if in_transform else contextlib.nullcontext():
            result = below()
        outputs = self._by_name(result)
        if self.target:
            outputs[self.made[0]] = inputs[self.target]
        overwritten = [name for name, now in _versions(values).items() if now != versions[name]] if versions else []
        for alias, name in contract.aliases.items():
            if alias in self.backward.saved and name in self.mutated:
                outputs[alias] = inputs[name].detach().clone()
            elif alias in self.backward.saved:
                values[alias] = inputs[name]

        # What the backward reads gets a history even if it is not differentiable, so that a second derivative raises.
        constant = () if torch._C._is_key_in_tls(_NESTED) else self.non_differentiable
        tracked = {
            name: tensor
            for name, tensor in outputs.items()
            if _is_inexact(tensor) and (name not in constant or name in self.backward.saved)
        }
        if tracked:
            values |= {name: outputs[name] for name in self.backward.saved if name in outputs}
            unwritten = unwritten_outputs(self.backward, device, inputs)
            call = _Call(self, [name for name, _ in sources], values, tracked, unwritten, overwritten)
            outputs |= zip(tracked, _apply(self.function, *(x for _, x in sources), call), strict=True)
        for name, tensor in written:
            if name != self.target:
                others = [other for _, other in sources if other.requires_grad and other is not tensor]
                message = f"the spec of {contract.name} declares no gradient through what it writes to {name}"
                _apply(_Overwritten, tensor, *others, message)

        if contract.kind == "inplace":
            return inputs[contract.inputs[0].name]
        outputs |= {name: outputs[name].detach() for name in constant if _is_inexact(outputs.get(name))}
        returned = [outputs[name] for name in self.made]
        return returned[0] if len(returned) == 1 else tuple(returned) or None

    def _changes_history(self, name: str, tensor: torch.Tensor) -> bool:
        """Whether a mutated input comes to depend on the call."""
        return _is_inexact(tensor) and (tensor.requires_grad or name == self.target or name not in self.state)

    def _check_writable(self, name: str, tensor: torch.Tensor, in_transform: bool) -> None:
        """Autograd would refuse these only after the op had overwritten them."""
        base = tensor if tensor._base is None else tensor._base
        views = torch._C._autograd
        if base.is_leaf and base.requires_grad:
            reason = "it is a leaf that requires grad, or a view of one"
        elif base is not tensor and views._get_creation_meta(tensor) != views.CreationMeta.DEFAULT:
            reason = "it is one of several views that a function returned, or a view that was made without grad mode"
        elif in_transform and not tensor.requires_grad and name != self.target:
            reason = "the torch.func transform would lose track of what is written"
        else:
            return
        raise RuntimeError(f"{self.contract.name} cannot write to {name} in place while autograd records: {reason}")


@dataclass
class _Call:
    """What `_Recorded` is told of a call that has run."""

    kernel: _Kernel
    owners: list[str]  # the input that each tensor argument belongs to
    values: dict[str, Any]  # what the backward reads
    outputs: dict[str, torch.Tensor]  # those that get a history
    unwritten: Collection[str]
    overwritten: Sequence[str]  # saved inputs that share memory with one that the op wrote


class _Layout(NamedTuple):
    """A tensor without its memory."""

    size: torch.Size
    dtype: torch.dtype
    device: torch.device

    @classmethod
    def of(cls, tensor: torch.Tensor) -> _Layout:
        return cls(tensor.shape, tensor.dtype, tensor.device)

    def zeros(self) -> torch.Tensor:
        return torch.zeros(self.size, dtype=self.dtype, device=self.device)

    def filled(self, zero: torch.Tensor) -> torch.Tensor:
        return zero.to(self.device, self.dtype).expand(self.size)


class _Recorded(torch.autograd.Function):
    """The history of a call's outputs."""

    @staticmethod
    def forward(ctx: Any, *args: Any) -> tuple[torch.Tensor, ...]:
        *sources, call = args
        if call.kernel.target:
            ctx.mark_dirty(sources[0])
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*tensors_in(list(call.values.values())))
        # The context holds no tensor itself, which would bypass saved-tensor hooks and keep the graph alive.
        ctx.values = {name: _each_tensor(value, _Layout.of) for name, value in call.values.items()}
        ctx.sources = [_Layout.of(tensor) for tensor in sources]
        ctx.outputs = {name: _Layout.of(tensor) for name, tensor in call.outputs.items()}
        ctx.kernel, ctx.owners = call.kernel, call.owners
        ctx.unwritten, ctx.overwritten = call.unwritten, call.overwritten
        return tuple(call.outputs.values())

    @staticmethod
    def backward(ctx: Any, *incoming: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        contract, backward = ctx.kernel.contract, ctx.kernel.backward
        grads = dict(zip(ctx.outputs, incoming, strict=True))
        if any(grads.get(name) is not None for name in ctx.kernel.non_differentiable):
            raise NotImplementedError(
                f"{contract.name} has no second derivative: its backward reads an output that is not differentiable"
            )
        zeros = refuse_undeclared(contract, backward, grads, ctx.unwritten)
        found = _declared(ctx, grads) if any(grads.get(name) is not None for name in backward.outputs) else {}
        results = []
        for name, layout, is_needed in zip(ctx.owners, ctx.sources, ctx.needs_input_grad, strict=False):
            result = found.get(name)
            for zero in zeros if is_needed else ():
                result = layout.filled(zero) if result is None else result + zero.to(result.device)
            results.append(result)
        return *results, None


def _declared(ctx: Any, grads: Mapping[str, torch.Tensor | None]) -> dict[str, torch.Tensor | None]:
    contract, backward = ctx.kernel.contract, ctx.kernel.backward
    if ctx.overwritten:
        raise RuntimeError(
            f"the backward of {contract.name} reads {ctx.overwritten[0]}, which shares memory with a tensor that the "
            "op wrote, and so has been modified by an inplace operation"
        )
    saved = iter(ctx.saved_tensors)
    values = {name: _each_tensor(value, lambda _: next(saved), _Layout) for name, value in ctx.values.items()}
    read = {name: grads.get(name) for name in backward.outputs}
    for name, is_dense in backward.outputs.items():
        if is_dense and read[name] is None and name in ctx.outputs:
            read[name] = ctx.outputs[name].zeros()
    needed = [
        name
        for index, name in enumerate(ctx.owners)
        if ctx.needs_input_grad[index] and (name in backward.inputs or _is_asked_for(ctx.next_functions[index][0]))
    ]
    return declared_gradients(contract, backward, needed, values, read, ctx.unwritten)


def _is_asked_for(node: Any) -> bool:
    """`autograd.grad` may ask for only some of the tensors that require grad."""
    try:
        return bool(torch._C._will_engine_execute_node(node))
    except RuntimeError:  # which it raises for a leaf that is asked for
        return True


class _Overwritten(torch.autograd.Function):
    """Replaces the history of a mutated input. Each has its own: a function that writes a view has one result."""

    @staticmethod
    def forward(ctx: Any, *args: Any) -> torch.Tensor:
        *sources, ctx.message = args
        tensor: torch.Tensor = sources[0]
        ctx.mark_dirty(tensor)
        ctx.set_materialize_grads(False)
        ctx.sources = [_Layout.of(source) for source in sources]
        return tensor

    @staticmethod
    def backward(ctx: Any, *incoming: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        if incoming[0] is None:
            return (None,) * len(ctx.needs_input_grad)
        zero = refuse_gradient(incoming[0], ctx.message)
        return *(layout.filled(zero) for layout in ctx.sources), None


def _apply(function: Any, *args: Any) -> Any:
    """Records at the level that is being dispatched, as ATen does. `Function.apply` would start at the innermost."""
    with enable_single_level_autograd_function():
        return super(torch.autograd.Function, function).apply(*args)


@contextlib.contextmanager
def _nested() -> Iterator[None]:
    was_nested = torch._C._is_key_in_tls(_NESTED)
    torch._C._stash_obj_in_tls(_NESTED, True)
    try:
        yield
    finally:
        if not was_nested:
            torch._C._remove_obj_from_tls(_NESTED)


def _each_tensor(value: Any, change: Callable[[Any], Any], kind: type = torch.Tensor) -> Any:
    if isinstance(value, kind):
        return change(value)
    return [_each_tensor(item, change, kind) for item in value] if isinstance(value, list) else value


def _copied(value: Any) -> Any:
    return _each_tensor(value, torch.clone)


def _versions(values: Mapping[str, Any]) -> dict[str, list[int]]:
    return {name: [tensor._version for tensor in tensors_in([value])] for name, value in values.items()}


def _is_inexact(value: torch.Tensor | None) -> bool:
    return value is not None and (value.is_floating_point() or value.is_complex())


def _has_tangent(tensor: torch.Tensor) -> bool:
    return _is_inexact(tensor) and forward_ad.unpack_dual(tensor).tangent is not None  # type: ignore[no-untyped-call]
