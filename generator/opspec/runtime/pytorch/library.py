"""Registers an op with PyTorch: its schema, reference, fake and gradients."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from ...target.env import set_default_torch
from ..contracts import aten
from ..contracts.contract import Contract
from ..contracts.kinds import Autocast, FormKind
from ..contracts.schema_types import BaseType
from . import compat, kernels, twins
from .aten_inference import infer_aten
from .autocast import AUTOCAST_KEYS, AutocastKernel, casts_schema
from .autograd import AutogradKernel
from .backward import NO_BACKWARD, Backward
from .calls import may_lack_tensors
from .fake import fake_kernel, needs_fake_mode
from .namespace import Namespace, namespace_of
from .randomness import is_random, warning_the_compiler
from .recording import recording_ops
from .reference import Mathematics
from .reference import reference as references
from .values import find_overload

aten.set_inference(infer_aten)
set_default_torch(compat.RELEASE)


@dataclass(frozen=True)
class RegisteredOp:
    contract: Contract
    overload: Any  # torch.ops.<namespace>.<op>.<overload>
    reference: Mathematics | None
    gradients: tuple[str, ...]  # the inputs that have one
    differentiable: tuple[str, ...]  # the outputs whose gradient the backward reads
    non_differentiable: tuple[str, ...]  # the inputs and outputs that the spec declares so


OPS: dict[str, RegisteredOp] = {}
_DEFINITIONS: dict[str, _Definition] = {}
_TAKE_SYMBOLS: set[str] = set()  # the ops that need a symbolic twin and have none yet
# For `register_remaining_kernels`: an op's full name, a dispatch key, and what registers the kernel for it.
_POSTPONED: list[tuple[str, str, Callable[[], None]]] = []


def register(
    contract: Contract,
    reference: Mathematics | None = None,
    backward: Backward = NO_BACKWARD,
    non_differentiable: tuple[str, ...] = (),
    hidden_schema: str | None = None,
    autocast: Autocast | None = None,
) -> None:
    """An op with aliases is a composite over the op that `hidden_schema` defines, which has only the other results."""
    namespace = namespace_of(contract.name)
    definition = _Definition(namespace, contract, reference, backward, non_differentiable, hidden_schema, autocast)
    op = definition.define(contract.schema, hidden_schema)
    for gradients in recording_ops(contract, backward, non_differentiable):
        namespace.library.impl(_define(namespace, gradients.schema, []), gradients.kernel, "CompositeImplicitAutograd")
    if number_twins := {each: definition.twin(each, BaseType.SCALAR) for each in twins.number_combinations(contract)}:
        twins.pass_numbers_on(op, contract, number_twins)
    if contract.kind == FormKind.OUT:
        compat.hide_out_variants()
    if reference is not None:
        references.register(contract, reference)
    OPS[contract.name] = RegisteredOp(
        contract=contract,
        overload=op,
        reference=reference,
        gradients=backward.inputs,
        differentiable=tuple(backward.outputs),
        non_differentiable=non_differentiable,
    )
    _DEFINITIONS[contract.name] = definition
    _TAKE_SYMBOLS.update(backward.given_symbols)
    _define_symbolic_twins()


def register_remaining_kernels() -> None:
    """Registers each kernel that the extension may have a quicker one for, unless it has."""
    for name, key, register_kernel in _POSTPONED:
        if not torch._C._dispatch_has_kernel_for_dispatch_key(name, key):
            register_kernel()


def ops_by_name() -> dict[str, Any]:
    """Each op in `torch.ops`, with all its overloads."""
    return {op.overload.overloadpacket.__name__: op.overload.overloadpacket for op in OPS.values()}


def _define_symbolic_twins() -> None:
    """An op may be registered before or after the one whose gradient calls it."""
    for name in sorted(_TAKE_SYMBOLS & OPS.keys()):
        _TAKE_SYMBOLS.remove(name)
        op = OPS[name]
        if op.overload not in twins.SYMBOLIC_TWINS:
            ints = [declared.name for declared in op.contract.inputs if declared.type.base == BaseType.INT]
            twins.SYMBOLIC_TWINS[op.overload] = _DEFINITIONS[name].twin(ints, BaseType.SYM_INT)


@dataclass
class _Definition:
    """All that an overload and its twins are made from."""

    namespace: Namespace
    contract: Contract
    reference: Mathematics | None
    backward: Backward
    non_differentiable: tuple[str, ...]
    hidden_schema: str | None
    autocast: Autocast | None
    twin_count: int = 0

    def twin(self, inputs: Sequence[str], base: BaseType) -> Any:
        self.twin_count += 1
        schema = twins.twin_schema(self.contract.schema, self.twin_count, inputs, base)
        hidden = self.hidden_schema and twins.twin_schema(self.hidden_schema, self.twin_count, inputs, base)
        return self.define(schema, hidden, takes_numbers=base == BaseType.SCALAR)

    def define(self, schema: str, hidden_schema: str | None, *, takes_numbers: bool = False) -> Any:
        """Gives the overload that callers use."""
        contract, tags = self.contract, _tags(self.contract)
        namespace, library = self.namespace, self.namespace.library
        public_name = _define(namespace, schema, tags)
        public = find_overload(namespace.name, public_name)
        name = _define(namespace, hidden_schema, tags) if hidden_schema else public_name
        op = find_overload(namespace.name, name)

        self._add_backends(name, op, takes_numbers)
        autograd = AutogradKernel(contract, op, self.backward, self.non_differentiable)
        library.impl(name, autograd.run, "Autograd", with_keyset=True)
        if any(declared.mutated for declared in contract.inputs):
            self._postpone(op, kernels.counting_writes(contract, op), "ADInplaceOrView", with_keyset=True)
        elif not contract.output_names:
            # A compiler would otherwise drop the call, since nothing reads a result of it.
            compat.keep_calls(library, op)
        compat.make_variant_traceable(library, op, partial(namespace.define, tags=tags))
        if hidden_schema:
            library.impl(public_name, kernels.composite(contract, op), "CompositeImplicitAutograd")
        if self.autocast:
            on_cpu, on_npu = (AutocastKernel(contract, public, self.autocast, device) for device in ("cpu", "npu"))
            library.impl(public_name, on_cpu.run, AUTOCAST_KEYS["cpu"])
            library.impl(namespace.define(casts_schema(schema)), on_npu.casts, "CompositeImplicitAutograd")
            self._postpone(public, on_npu.run, AUTOCAST_KEYS["npu"], with_keyset=False)
        return public

    def _postpone(self, op: Any, kernel: kernels.Kernel, key: str, *, with_keyset: bool) -> None:
        register_kernel = partial(self.namespace.library.impl, op.name(), kernel, key, with_keyset=with_keyset)
        _POSTPONED.append((op.name(), key, register_kernel))

    def _add_backends(self, name: str, op: Any, takes_numbers: bool) -> None:
        contract, library = self.contract, self.namespace.library
        on_cpu = compat.hidden_from_dynamo(kernels.cpu_kernel(contract, self.reference))
        if takes_numbers or may_lack_tensors(contract):
            on_cpu = kernels.choosing_device(contract, op, on_cpu)
            # The dispatcher turns to this key for a call with no tensor at all.
            library.impl(name, on_cpu, "CompositeExplicitAutograd")
        library.impl(name, on_cpu, "CPU")

        fake = fake_kernel(contract, with_aliases=False)
        if is_random(contract):
            fake = warning_the_compiler(op, fake)
        if takes_numbers or needs_fake_mode(contract):
            torch.library.register_fake(op, fake, lib=library)
        else:
            # Under `register_fake`, each allocation goes through FakeTensorMode again, at twice the cost.
            library.impl(name, fake, "Meta")


def _define(namespace: Namespace, schema: str, tags: Sequence[torch.Tag]) -> str:
    """Gives the name of the op that it defines."""
    return namespace.define(twins.with_symbolic_results(schema), tags)


def _tags(contract: Contract) -> list[torch.Tag]:
    tags = [torch.Tag.nondeterministic_seeded] if is_random(contract) else []
    if contract.value_sizes:
        # With an `out` tag, a compiler would allocate the targets before their sizes are known.
        tags.append(torch.Tag.dynamic_output_shape)
    elif contract.kind != FormKind.FUNCTIONAL and _writes_only_its_results(contract):
        tags += compat.variant_tags(contract.kind)
    return tags


def _writes_only_its_results(contract: Contract) -> bool:
    """PyTorch refuses the `out` and `inplace` tags on any other op."""
    mutated = [position for position, declared in enumerate(contract.inputs) if declared.mutated]
    return contract.returns_outputs and set(mutated) <= set(contract.target_positions)


def register_vendor_fakes() -> list[str]:
    """Makes these ops' fakes those of torch_npu's own `npu::` ops, in place of its metas. Gives the names.

    Import torch_npu first. A call that a spec refuses, such as a mode that it leaves out, can then not be traced.
    An op with an `int` result that its rules do not give keeps its meta, since its schema has no room for a symbol.
    """
    if not hasattr(torch, "npu"):
        raise RuntimeError("import torch_npu before registering fakes for its ops")
    registered = []
    for name, op in OPS.items():
        is_ours = op.overload.namespace == "npu"
        if op.contract.vendor == "npu" and not is_ours and torch._C._dispatch_has_kernel(f"npu::{name}"):
            if op.contract.steps and any(kind.base == BaseType.INT for kind in op.contract.output_types):
                continue
            vendor_op = find_overload("npu", name)
            # FakeTensorMode would prefer a Python meta or a decomposition to the fake.
            torch._decomp.meta_table.pop(vendor_op, None)
            vendor_op.py_kernels.pop(torch._C.DispatchKey.Meta, None)
            vendor_op._dispatch_cache.clear()
            compat.replace_fake(vendor_op, fake_kernel(op.contract, with_aliases=True))
            registered.append(name)
    return registered
