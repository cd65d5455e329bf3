"""An op's Autograd kernel: it runs the op, and then gives its outputs and what it wrote their history.

`register_autograd` would not do: it refuses ops that mutate, ignores tangents and fails under `torch.func`.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch._C._functorch import is_functorch_wrapped_tensor
from torch.autograd import forward_ad

from ..contracts.contract import Contract
from ..contracts.kinds import FormKind
from . import compat
from .backward import Backward, Writes, unwritten_outputs, write_refusal
from .calls import device_of_call, with_numbers_as_tensors
from .history import FinishedCall, History, overwrite_history
from .values import as_results, bind_torch, by_input_name, map_items, returned_by, tensors_in

# Nested `torch.func` transforms run this kernel once for each level, the innermost first. While this thread-local key
# is set, a call is made for a level further in. The extension's autograd.cpp reads it too.
_NESTED = "opspec.nested_autograd"

_Values = dict[str, Any]  # inputs or outputs, by name


class _Source(NamedTuple):
    """A tensor argument, and the input that it belongs to. A tensor list has several."""

    name: str
    tensor: torch.Tensor


class AutogradKernel:
    def __init__(self, contract: Contract, op: Any, backward: Backward, non_differentiable: Collection[str]) -> None:
        self._contract = contract
        self._op = op
        self._backward = backward
        self._non_differentiable = non_differentiable
        self._takes_numbers = any(declared.takes_number for declared in contract.inputs)
        self._mutated = [declared.name for declared in contract.inputs if declared.mutated]
        writes = Writes.of(contract, backward, non_differentiable)
        self._target = writes.target
        self._state = writes.state
        self._history = History(contract, backward, non_differentiable, is_in_place=self._target is not None)
        self._below_autograd = (
            torch._C._AutoDispatchBelowAutograd if self._mutated else torch._C._AutoDispatchBelowADInplaceOrView
        )

    def run(self, keyset: torch.DispatchKeySet, *args: Any, **kwargs: Any) -> Any:
        def run_op() -> Any:
            with self._below_autograd():
                return self._op.redispatch(keyset & torch._C._after_autograd_keyset, *args, **kwargs)

        if forward_ad._current_level >= 0 and any(map(_has_tangent, tensors_in([*args, *kwargs.values()]))):
            return self._run_without_tangents(run_op)
        if not (torch.is_grad_enabled() and compat.any_requires_grad(*args, **kwargs)):
            return run_op()
        contract = self._contract
        if contract.kind == FormKind.OUT:
            raise RuntimeError(f"{contract.name} does not support autograd, but an argument requires grad")
        bound = bind_torch(contract, args, kwargs)
        if self._takes_numbers:
            bound = with_numbers_as_tensors(contract, bound)
        return self._run_and_record(run_op, by_input_name(contract, bound))

    def _run_without_tangents(self, run_op: Callable[[], Any]) -> Any:
        """No spec gives a forward derivative, so only a call whose outputs have none can take dual tensors."""
        if not self._mutated:
            returned = run_op()
            constants = self._constants()
            outputs = self._by_output_name(returned)
            if all(name in constants or not _is_inexact(output) for name, output in outputs.items()):
                return returned
        raise NotImplementedError(f"{self._contract.name} does not support forward-mode differentiation")

    def _run_and_record(self, run_op: Callable[[], Any], inputs: _Values) -> Any:
        sources = [_Source(name, tensor) for name, value in inputs.items() for tensor in tensors_in([value])]
        in_transform = any(is_functorch_wrapped_tensor(source.tensor) for source in sources)
        written = [source for source in sources if self._changes_history(source)]
        for source in written:
            self._check_writable(source, in_transform, len(tensors_in([inputs[source.name]])))

        saved = self._saved_inputs(inputs)
        versions = _versions(saved) if self._mutated else {}
        with _nested() if in_transform else contextlib.nullcontext():
            outputs = self._by_output_name(run_op())
        overwritten = _changed_since(versions, saved)
        self._add_aliases(inputs, outputs, saved)

        constants = self._constants()
        if tracked := self._tracked(outputs, constants):
            saved |= {name: outputs[name] for name in self._backward.saved if name in outputs}
            call = FinishedCall(
                source_names=[source.name for source in sources],
                saved=saved,
                outputs=tracked,
                unwritten=self._unwritten(inputs),
                overwritten=overwritten,
            )
            outputs |= self._history.record([source.tensor for source in sources], call)
        for source in written:
            if source.name != self._target:
                self._refuse_gradient_through(source, sources)
        return self._returned(inputs, outputs, constants)

    def _unwritten(self, inputs: _Values) -> Collection[str]:
        if self._backward.written is None:
            return ()
        device = device_of_call(self._contract, list(inputs.values()))
        return unwritten_outputs(self._contract, self._backward, device, inputs)

    def _by_output_name(self, returned: Any) -> _Values:
        return dict(zip(self._contract.made_outputs, as_results(returned), strict=False))

    def _constants(self) -> Collection[str]:
        """What is not differentiable. A transform further in may differentiate a backward that reads any output."""
        return () if compat.is_thread_flag_set(_NESTED) else self._non_differentiable

    def _changes_history(self, source: _Source) -> bool:
        """Whether it is a mutated input that comes to depend on the call."""
        if source.name not in self._mutated or not _is_inexact(source.tensor):
            return False
        return source.tensor.requires_grad or source.name == self._target or source.name not in self._state

    def _check_writable(self, source: _Source, in_transform: bool, list_length: int) -> None:
        """Autograd would refuse these only after the op had overwritten them."""
        tensor = source.tensor
        base = tensor if tensor._base is None else tensor._base
        views = torch._C._autograd
        if base.is_leaf and base.requires_grad:
            reason = "it is a leaf that requires grad, or a view of one"
        elif base is not tensor and views._get_creation_meta(tensor) != views.CreationMeta.DEFAULT:
            reason = "it is one of several views that a function returned, or a view that was made without grad mode"
        elif base is not tensor and source.name == self._target and list_length > 1:
            reason = "it holds a view, and autograd can record the write to a view only by itself"
        elif in_transform and not tensor.requires_grad and source.name != self._target:
            reason = "the torch.func transform would lose track of what is written"
        else:
            return
        op = self._contract.name
        raise RuntimeError(f"{op} cannot write to {source.name} in place while autograd records: {reason}")

    def _saved_inputs(self, inputs: _Values) -> _Values:
        """A gradient reads an input as it was before the call, so one that the op mutates is copied."""
        saved = {name: inputs[name] for name in self._backward.saved if name in inputs}
        for name in self._mutated:
            if name in saved:
                saved[name] = map_items(saved[name], torch.Tensor, torch.clone)
        return saved

    def _add_aliases(self, inputs: _Values, outputs: _Values, saved: _Values) -> None:
        """Adds the outputs that are inputs. A gradient reads those as they are after the call."""
        if self._target:
            outputs[self._contract.made_outputs[0]] = inputs[self._target]
        for alias, name in self._contract.aliases.items():
            if alias not in self._backward.saved:
                continue
            if name in self._mutated:
                outputs[alias] = inputs[name].detach().clone()
            else:
                saved[alias] = inputs[name]

    def _tracked(self, outputs: _Values, constants: Collection[str]) -> _Values:
        """The outputs that get a history. A constant that the backward reads is one, so a second derivative raises."""
        tracked = {
            name: output
            for name, output in outputs.items()
            if (_is_inexact(output) or isinstance(output, list))
            and (name not in constants or name in self._backward.saved)
        }
        return tracked if any(map(_is_inexact, tracked.values())) else {}

    def _refuse_gradient_through(self, written: _Source, sources: Sequence[_Source]) -> None:
        others = [each.tensor for each in sources if each.tensor.requires_grad and each.tensor is not written.tensor]
        overwrite_history(written.tensor, others, write_refusal(self._contract, written.name))

    def _returned(self, inputs: _Values, outputs: _Values, constants: Collection[str]) -> Any:
        if self._contract.kind == FormKind.INPLACE:
            return returned_by(self._contract, [inputs[self._contract.inputs[0].name]])
        results = []
        for name in self._contract.made_outputs:
            output = outputs[name]
            is_constant = name in constants and _is_inexact(output)
            results.append(map_items(output, torch.Tensor, torch.Tensor.detach) if is_constant else output)
        return returned_by(self._contract, results)


@contextlib.contextmanager
def _nested() -> Iterator[None]:
    was_nested = compat.is_thread_flag_set(_NESTED)
    compat.set_thread_flag(_NESTED, True)
    try:
        yield
    finally:
        compat.set_thread_flag(_NESTED, was_nested)


def _versions(values: Mapping[str, Any]) -> dict[str, list[int]]:
    return {name: [tensor._version for tensor in tensors_in([value])] for name, value in values.items()}


def _changed_since(versions: Mapping[str, list[int]], values: Mapping[str, Any]) -> list[str]:
    if not versions:
        return []
    return [name for name, now in _versions(values).items() if now != versions[name]]


def _is_inexact(value: object) -> bool:
    """Whether it is a tensor that can have a gradient, or a list with one."""
    return any(tensor.is_floating_point() or tensor.is_complex() for tensor in tensors_in([value]))


def _has_tangent(tensor: torch.Tensor) -> bool:
    return _is_inexact(tensor) and forward_ad.unpack_dual(tensor).tangent is not None  # type: ignore[no-untyped-call]
