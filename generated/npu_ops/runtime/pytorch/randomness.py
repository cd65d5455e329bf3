"""Keeps a compiler from treating an op that draws random numbers as a function of its arguments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from ..contracts.contract import Contract
from ..contracts.schema_types import BaseType
from .values import find_overload


def is_random(contract: Contract) -> bool:
    """A hand-written backend has no steps that would show it."""
    if contract.random or any(declared.type.base == BaseType.GENERATOR for declared in contract.inputs):
        return True
    if contract.vendor != "aten" or not torch._C._dispatch_has_kernel(f"aten::{contract.name}"):
        return False
    return torch.Tag.nondeterministic_seeded in find_overload("aten", contract.name).tags


def keeping_calls_apart(op: Any, fake: Callable[..., Any]) -> Callable[..., Any]:
    """The pass that merges equal calls goes by a list of ops, and not by their tags.

    Its module is slow to import, so the op joins the list when it is first traced.
    """

    def listing_fake(*args: Any, **kwargs: Any) -> Any:
        from torch._functorch.compile_utils import rand_ops

        if op.overloadpacket not in rand_ops:
            rand_ops.append(op.overloadpacket)
        return fake(*args, **kwargs)

    return listing_fake
