"""Keeps a compiler from treating an op that draws random numbers as a function of its arguments."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any

import torch

from ..contracts.contract import Contract
from ..contracts.schema_types import BaseType
from .compat import respect_saved_nodes
from .values import find_overload


def is_random(contract: Contract) -> bool:
    """A hand-written backend has no steps that would show it."""
    if contract.random or any(declared.type.base == BaseType.GENERATOR for declared in contract.inputs):
        return True
    if contract.vendor != "aten" or not torch._C._dispatch_has_kernel(f"aten::{contract.name}"):
        return False
    return torch.Tag.nondeterministic_seeded in find_overload("aten", contract.name).tags


def warning_the_compiler(op: Any, fake: Callable[..., Any]) -> Callable[..., Any]:
    """The passes that merge and recompute calls do not go by an op's tags, so they must be told of this one.

    Their modules are slow to import, so that waits for the first call of the fake, which comes before any of them.
    """

    def warning_fake(*args: Any, **kwargs: Any) -> Any:
        _warn_of(op)
        return fake(*args, **kwargs)

    return warning_fake


@functools.cache
def _warn_of(op: Any) -> None:
    from torch._functorch.compile_utils import rand_ops
    from torch._higher_order_ops.auto_functionalize import auto_functionalized, auto_functionalized_v2
    from torch.fx.experimental.proxy_tensor import ProxyTorchDispatchMode

    # In a graph, an op that mutates is inside one of these.
    wrappers: list[Any] = [auto_functionalized, auto_functionalized_v2]
    targets: list[Any] = wrappers if op._schema.is_mutable else [op.overloadpacket]
    rand_ops.extend([target for target in targets if target not in rand_ops])
    torch.library.register_torch_dispatch(op, ProxyTorchDispatchMode, _trace_as_saved)
    respect_saved_nodes()


def _trace_as_saved(mode: Any, op: Any, types: Any, args: Any, kwargs: Any) -> Any:
    """Marks the call as one not to recompute. A checkpoint has a mark of its own, and restores the generator."""
    from torch.utils.checkpoint import CheckpointPolicy

    nodes = mode.tracer.graph.nodes
    count_before = len(nodes)
    returned = mode.__torch_dispatch__(op, types, args, kwargs)
    for node in itertools.islice(reversed(nodes), len(nodes) - count_before):
        node.meta.setdefault("recompute", CheckpointPolicy.MUST_SAVE)
    return returned
