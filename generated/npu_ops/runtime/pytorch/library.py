"""Registers an op with PyTorch: its schema, reference, fake and gradients."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ..contracts.contract import Contract
from ..contracts.kinds import FormKind
from .autograd import AutogradKernel
from .backward import NO_BACKWARD, Backward, gradients_op
from .inference import infer_like, leading_tensor
from .namespace import NAMESPACE, open_library
from .reference import Mathematics, run_reference
from .reference import reference as references
from .sizes import same_shape
from .values import as_results, as_returned, bind_torch, by_input_name, find_overload, tensors_in

_LIBRARY = open_library("DEF")


@dataclass(frozen=True)
class RegisteredOp:
    contract: Contract
    overload: Any  # torch.ops.<package>.<op>.<overload>
    reference: Mathematics | None
    gradients: tuple[str, ...]  # the inputs that have one
    differentiable: tuple[str, ...]  # the outputs whose gradient the backward reads
    non_differentiable: tuple[str, ...]  # the inputs and outputs that the spec declares so


OPS: dict[str, RegisteredOp] = {}


def register(
    contract: Contract,
    reference: Mathematics | None = None,
    backward: Backward = NO_BACKWARD,
    non_differentiable: tuple[str, ...] = (),
    hidden_schema: str | None = None,
) -> None:
    """An op that returns its inputs is a composite over the op that `hidden_schema` defines, which does not."""
    public_name = _define(contract.schema, contract)
    name = _define(hidden_schema, contract) if hidden_schema else public_name
    op = find_overload(NAMESPACE, name)

    _LIBRARY.impl(name, _cpu_kernel(contract, reference), "CPU")
    # Not `register_fake`, under which each allocation goes through FakeTensorMode again, at twice the cost.
    _LIBRARY.impl(name, _fake(contract, with_aliases=False), "Meta")
    _LIBRARY.impl(name, AutogradKernel(contract, op, backward, non_differentiable).run, "Autograd", with_keyset=True)
    if any(declared.mutated for declared in contract.inputs):
        _LIBRARY.impl(name, _counting_writes(contract, op), "ADInplaceOrView", with_keyset=True)
    if gradients := gradients_op(contract, backward, non_differentiable):
        _LIBRARY.impl(_define(gradients.schema, contract), gradients.kernel, "CompositeImplicitAutograd")
    if hidden_schema:
        _LIBRARY.impl(public_name, _composite(contract, op), "CompositeImplicitAutograd")
    if reference is not None:
        references.register(contract, reference)
    OPS[contract.name] = RegisteredOp(
        contract=contract,
        overload=find_overload(NAMESPACE, public_name),
        reference=reference,
        gradients=backward.inputs,
        differentiable=tuple(backward.outputs),
        non_differentiable=non_differentiable,
    )


def _define(schema: str, contract: Contract) -> str:
    """Gives the name of the op that it defines."""
    _LIBRARY.define(schema, tags=_tags(contract))
    name, _, _ = schema.partition("(")
    return name


def _tags(contract: Contract) -> list[torch.Tag]:
    """PyTorch refuses the `out` and `inplace` tags on an op that writes to anything but its targets."""
    if contract.kind == FormKind.FUNCTIONAL:
        return []
    for position, declared in enumerate(contract.inputs):
        if declared.mutated and position not in contract.target_positions:
            return []
    return [getattr(torch.Tag, contract.kind)]


def _targets(contract: Contract, bound: Sequence[Any]) -> list[torch.Tensor]:
    return [bound[position] for position in contract.target_positions]


def _cpu_kernel(contract: Contract, reference: Mathematics | None) -> Callable[..., Any]:
    def kernel(*args: Any, **kwargs: Any) -> Any:
        bound = bind_torch(contract, args, kwargs)
        results = run_reference(contract, reference, bound)
        targets = _targets(contract, bound)
        for target, result in zip(targets, results, strict=False):
            assert result is not None
            if target.shape != result.shape:
                target.resize_(result.shape)
            target.copy_(result)
        return as_returned(targets or results)

    return kernel


def _fake(contract: Contract, *, with_aliases: bool) -> Callable[..., Any]:
    """`with_aliases` is for a schema that returns the aliased inputs too, as torch_npu's do."""
    if contract.kind != FormKind.FUNCTIONAL:
        return _resizing_fake(contract)
    positions = {declared.name: position for position, declared in enumerate(contract.inputs)}
    aliased_positions = {output: positions[source] for output, source in contract.aliases.items()}

    def fake(*args: Any, **kwargs: Any) -> Any:
        bound = contract.bind(args, kwargs)
        leading = leading_tensor(bound)
        results: list[torch.Tensor | None] = []
        for name, output in zip(contract.output_names, infer_like(contract, leading, bound), strict=True):
            is_alias = name in aliased_positions
            if is_alias and not with_aliases:
                continue
            if output is None:
                results.append(None)
            elif is_alias:
                results.append(bound[aliased_positions[name]])
            else:
                results.append(leading.new_empty(output.shape, dtype=getattr(torch, output.dtype)))
        return as_returned(results)

    return fake


def _resizing_fake(contract: Contract) -> Callable[..., Any]:
    """The fake of an out= or in-place variant."""

    def fake(*args: Any, **kwargs: Any) -> Any:
        bound = contract.bind(args, kwargs)
        outputs = infer_like(contract, leading_tensor(bound), bound)
        targets = _targets(contract, bound)
        for target, output in zip(targets, outputs, strict=True):
            if output is not None and not same_shape(target.shape, output.shape):
                target.resize_(output.shape)
        return as_returned(targets)

    return fake


def _counting_writes(contract: Contract, op: Any) -> Callable[..., Any]:
    """Bumps the version of what the op writes, so that autograd notices a saved tensor that has changed."""
    mutated = [position for position, declared in enumerate(contract.inputs) if declared.mutated]

    def kernel(keyset: torch.DispatchKeySet, *args: Any, **kwargs: Any) -> Any:
        bound = contract.bind(args, kwargs)
        torch.autograd.graph.increment_version(tensors_in([bound[position] for position in mutated]))
        with torch._C._AutoDispatchBelowADInplaceOrView():
            return op.redispatch(keyset & torch._C._after_ADInplaceOrView_keyset, *args, **kwargs)

    return kernel


def _composite(contract: Contract, hidden: Any) -> Callable[..., Any]:
    """Calls the hidden op, and puts the aliased inputs among its results."""

    def kernel(*args: Any, **kwargs: Any) -> Any:
        bound = contract.bind(args, kwargs)
        inputs = by_input_name(contract, bound)
        made = iter(as_results(hidden(*args, **kwargs)))
        outputs = infer_like(contract, leading_tensor(bound), bound)
        results = []
        for name, output in zip(contract.output_names, outputs, strict=True):
            if name not in contract.aliases:
                results.append(next(made))
            elif output is None:
                results.append(None)
            else:
                results.append(inputs[contract.aliases[name]])
        return as_returned(results)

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
            vendor_op = find_overload("npu", name)
            # FakeTensorMode would prefer a Python meta or a decomposition to the fake.
            torch._decomp.meta_table.pop(vendor_op, None)
            vendor_op.py_kernels.pop(torch._C.DispatchKey.Meta, None)
            vendor_op._dispatch_cache.clear()
            torch.library.register_fake(vendor_op, _fake(op.contract, with_aliases=True), allow_override=True)
            registered.append(name)
    return registered
