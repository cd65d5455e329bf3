"""Symbols for what a fake cannot know: sizes that depend on values, and numbers that only the device has."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._subclasses.fake_tensor import DataDependentOutputException, FakeTensor
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from ..contracts.contract import Contract
from ..contracts.results import NewSize, tensors_of
from ..contracts.schema_types import BaseType
from ..contracts.signature import Argument, Outputs
from . import symbolic
from .device import device_of
from .inference import rules_on
from .traced import formula, unwrap

_ZEROS = {BaseType.FLOAT: 0.0, BaseType.BOOL: False}


def infer_with_unbacked_sizes(contract: Contract, leading: torch.Tensor, described: Sequence[Argument]) -> Outputs:
    drafts = _Drafts()
    outputs = symbolic.infer(rules_on(contract, device_of(leading)), described, drafts.maker)
    return drafts.settled(outputs)


def unknown_number(base: BaseType, leading: torch.Tensor) -> Any:
    """A constant here would be compiled into the graph, so where no symbol can stand for the number, this raises."""
    if not isinstance(leading, FakeTensor):
        return _ZEROS.get(base, 0)  # on the meta device, no value means anything
    shape_env = leading.fake_mode.shape_env
    if shape_env is None or base not in (BaseType.INT, BaseType.SYM_INT):
        raise DataDependentOutputException(_context()._op)
    return shape_env.create_unbacked_symint()


def _context() -> Any:
    return torch.library.get_ctx()


class _Drafts:
    """The sizes that the rules are given, the same in each of their runs.

    torch finds an unbacked symbol's value by looking for it among the outputs' sizes. So each of those that reads a
    draft, such as `2 * count`, then gets a symbol of its own.
    """

    def __init__(self) -> None:
        self._sizes: list[torch.SymInt] = []
        self._bounds: dict[Any, Any] = {}  # by a draft's formula. None unless every run gave the same one

    def maker(self, wrap: Callable[[Any], Any]) -> NewSize:
        """The `new_size` for one run."""
        positions = itertools.count()

        def new_size(bound: int | None) -> Any:
            position = next(positions)
            if position == len(self._sizes):
                self._sizes.append(_draft_size())
            size = self._sizes[position]
            if formula(self._bounds.setdefault(formula(size), unwrap(bound))) != formula(unwrap(bound)):
                self._bounds[formula(size)] = None
            return wrap(size)

        return new_size

    def settled(self, outputs: Outputs) -> Outputs:
        if not self._sizes:
            return outputs
        final: dict[Any, Any] = {}
        for size in (size for result in outputs for output in tensors_of(result) for size in output.shape):
            if self._reads_draft(size) and formula(size) not in final:
                final[formula(size)] = _bounded_size(self._bounds.get(formula(size)))
        replacements = {draft: formula(size) for draft, size in final.items()}

        def settle(number: Any) -> Any:
            if not self._reads_draft(number):
                return number
            if formula(number) in final:
                return final[formula(number)]
            replaced = formula(number).subs(replacements)
            if not isinstance(number, torch.SymInt) or not self._bounds.keys().isdisjoint(replaced.free_symbols):
                raise DataDependentOutputException(_context()._op)
            return number.node.shape_env.create_symintnode(replaced, hint=None)

        return tuple(symbolic.map_numbers(result, settle) for result in outputs)

    def _reads_draft(self, number: Any) -> bool:
        is_symbol = isinstance(number, torch.SymInt | torch.SymFloat)
        return is_symbol and not self._bounds.keys().isdisjoint(free_unbacked_symbols(number))


def _draft_size() -> Any:
    """A size that torch will not look for among the outputs'."""
    shape_env = _context()._shape_env
    with contextlib.nullcontext() if shape_env is None else shape_env.ignore_fresh_unbacked_symbols():
        return _context().new_dynamic_size()


def _bounded_size(bound: Any) -> Any:
    if isinstance(bound, int):
        return _context().new_dynamic_size(max=bound) if bound > 0 else 0
    size = _context().new_dynamic_size()
    if bound is not None:
        torch._check(size <= bound)  # type: ignore[no-untyped-call]
    return size
