"""Registers an op with PyTorch: its schema, reference, fake and gradients."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch

from ..contracts.contract import Contract
from ..contracts.signature import Output
from .autograd import autograd_kernel
from .backward import NO_BACKWARD, Backward, gradients_op
from .device import describe, device_of, env_on
from .reference import Mathematics, fit, infer_on_cpu, run_reference, tensors_in, to_torch
from .reference import reference as _references
from .sizes import is_symbolic, same_shape

__all__ = ["OPS", "Op", "describe", "fit", "register", "register_vendor_fakes"]

_NAMESPACE = __name__.partition(".")[0]
_LIBRARY: Any = torch.library.Library(_NAMESPACE, "DEF")  # type: ignore[no-untyped-call]


class Op(NamedTuple):
    contract: Contract
    overload: Any  # torch.ops.<package>.<op>.<overload>
    reference: Mathematics | None
    gradients: tuple[str, ...]  # the inputs that have one
    differentiable: tuple[str, ...]  # the outputs whose gradient the backward reads
    non_differentiable: tuple[str, ...]  # the inputs and outputs that the spec declares so


OPS: dict[str, Op] = {}


def _overload(namespace: str, name: str) -> Any:
    op, _, overload = name.partition(".")
    return getattr(getattr(getattr(torch.ops, namespace), op), overload or "default")


def _define(schema: str, contract: Contract) -> tuple[str, Any]:
    # PyTorch refuses the `out` and `inplace` tags on an op that writes to anything but its targets.
    others = contract.inputs[contract.kind == "inplace" :]
    tagged = contract.kind != "functional" and all(input.target for input in others if input.mutated)
    _LIBRARY.define(schema, tags=[getattr(torch.Tag, contract.kind)] if tagged else [])
    name = schema.partition("(")[0]
    return name, _overload(_NAMESPACE, name)


def register(
    contract: Contract,
    reference: Mathematics | None = None,
    backward: Backward = NO_BACKWARD,
    non_differentiable: tuple[str, ...] = (),
    hidden_schema: str | None = None,
) -> None:
    """An op that returns its inputs is a composite over the op that `hidden_schema` defines, which does not."""
    public_name, public = _define(contract.schema, contract)
    name, op = _define(hidden_schema, contract) if hidden_schema else (public_name, public)

    def on_cpu(*args: Any, **kwargs: Any) -> Any:
        bound = to_torch(contract, contract.bind(args, kwargs))
        results = run_reference(contract, reference, bound)
        targets = _targets(contract, bound)
        for target, result in zip(targets, results, strict=False):
            assert result is not None
            (target if target.shape == result.shape else target.resize_(result.shape)).copy_(result)
        return _returned(targets or results)

    _LIBRARY.impl(name, on_cpu, "CPU")
    # Not `register_fake`, under which each allocation goes through FakeTensorMode again, at twice the cost.
    _LIBRARY.impl(name, _fake(contract, with_aliases=False), "Meta")
    _LIBRARY.impl(name, autograd_kernel(contract, op, backward, non_differentiable), "Autograd", with_keyset=True)
    if any(input.mutated for input in contract.inputs):
        _LIBRARY.impl(name, _counting_writes(contract, op), "ADInplaceOrView", with_keyset=True)
    if backward.inputs and (gradients := gradients_op(contract, backward, non_differentiable)):
        _LIBRARY.impl(_define(gradients[0], contract)[0], gradients[1], "CompositeImplicitAutograd")
    if hidden_schema:
        _LIBRARY.impl(public_name, _composite(contract, op), "CompositeImplicitAutograd")
    if reference is not None:
        _references.register(contract, reference)
    OPS[contract.name] = Op(contract, public, reference, backward.inputs, tuple(backward.outputs), non_differentiable)


def _returned(results: Sequence[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results) or None


def _targets(contract: Contract, args: Sequence[Any]) -> list[torch.Tensor]:
    return (
        [args[0]]
        if contract.kind == "inplace"
        else [arg for i, arg in zip(contract.inputs, args, strict=True) if i.target]
    )


def _infer(contract: Contract, args: Sequence[Any]) -> tuple[torch.Tensor, tuple[Output | None, ...]]:
    """A tensor on the outputs' device, and the outputs."""
    like = args[0]
    if not isinstance(like, torch.Tensor) or not like.shape:
        tensors = tensors_in(args)
        like = next((tensor for tensor in tensors if device_of(tensor).type != "cpu"), tensors[0])
    device, described = device_of(like), [describe(arg) for arg in args]
    env = env_on(device)
    rules = partial(infer_on_cpu, contract, env) if device.type == "cpu" else partial(contract.infer, env)
    if type(like) is torch.Tensor or not is_symbolic(described):
        return like, rules(described)
    from . import symbolic as _symbolic

    return like, _symbolic.infer(rules, described)


def _fake(contract: Contract, *, with_aliases: bool) -> Callable[..., Any]:
    positions = {input.name: index for index, input in enumerate(contract.inputs)}
    sources = [positions.get(contract.aliases.get(name, "")) for name in contract.output_names]

    def fake(*args: Any, **kwargs: Any) -> Any:
        bound = contract.bind(args, kwargs)
        like, outputs = _infer(contract, bound)
        if contract.kind != "functional":
            targets = _targets(contract, bound)
            for target, output in zip(targets, outputs, strict=True):
                if output is not None and not same_shape(target.shape, output.shape):
                    target.resize_(output.shape)
            return _returned(targets)
        results = []
        for source, output in zip(sources, outputs, strict=True):
            if source is None:
                results.append(output and like.new_empty(output.shape, dtype=getattr(torch, output.dtype)))
            elif with_aliases:
                results.append(output and bound[source])
        return _returned(results)

    return fake


def _counting_writes(contract: Contract, op: Any) -> Callable[..., Any]:
    """Bumps the version of what the op writes, so that autograd notices a saved tensor that has changed."""

    def kernel(keyset: Any, *args: Any, **kwargs: Any) -> Any:
        written = [
            arg for input, arg in zip(contract.inputs, contract.bind(args, kwargs), strict=True) if input.mutated
        ]
        torch.autograd.graph.increment_version(tensors_in(written))
        with torch._C._AutoDispatchBelowADInplaceOrView():
            return op.redispatch(keyset & torch._C._after_ADInplaceOrView_keyset, *args, **kwargs)

    return kernel


def _composite(contract: Contract, hidden: Any) -> Callable[..., Any]:
    def kernel(*args: Any, **kwargs: Any) -> Any:
        bound = contract.bind(args, kwargs)
        values = dict(zip((input.name for input in contract.inputs), bound, strict=True))
        result = hidden(*args, **kwargs)
        made = iter(result if isinstance(result, tuple) else (result,))
        outputs = zip(contract.output_names, _infer(contract, bound)[1], strict=True)
        return _returned(
            [
                output and values[contract.aliases[name]] if name in contract.aliases else next(made)
                for name, output in outputs
            ]
        )

    return kernel


def register_vendor_fakes() -> list[str]:
    """Makes these ops' fakes those of torch_npu's own `npu::` ops, in place of its metas. Gives the names.

    Import torch_npu first. A call that a spec refuses, such as a mode that it leaves out, can then not be traced.
    """
    if not hasattr(torch, "npu"):
        raise RuntimeError("import torch_npu before registering fakes for its ops")
    registered = []
    for name, op in OPS.items():
        if op.contract.vendor == "npu" and torch._C._dispatch_has_kernel(f"npu::{name}"):
            vendor_op = _overload("npu", name)
            # FakeTensorMode would prefer a Python meta or a decomposition to the fake.
            torch._decomp.meta_table.pop(vendor_op, None)
            vendor_op.py_kernels.pop(torch._C.DispatchKey.Meta, None)
            vendor_op._dispatch_cache.clear()
            torch.library.register_fake(vendor_op, _fake(op.contract, with_aliases=True), allow_override=True)
            registered.append(name)
    return registered
