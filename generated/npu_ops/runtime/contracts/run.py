"""Follows a backend's steps on descriptors, and notes in a plan what the device would do."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

from ...target.env import Env
from .aten import results_of
from .budget import reserve, spend
from .dispatch import Dispatch, require_aclop, to_aclop
from .errors import CheckError, KernelError, RouteError
from .kernel import Kernel
from .kinds import Route
from .numbers import to_int
from .plan import Plan, PlannedLaunch
from .results import as_value
from .signature import Argument, Outputs, items_of, tensors_among
from .tensor import Number, Shape, Tensor, has_negative_size
from .unpredicted import UNPREDICTED, PlanEnds, is_predicted

if TYPE_CHECKING:
    from .contract import Contract

Results: TypeAlias = tuple[Argument, ...]
_STEPS_PER_OP_CALL = 16  # it costs about as much as that many turns of a loop


class HandedToAten(PlanEnds):
    """Steps whose results are sought give the call to ATen, and the rules were not written for such calls."""


class Run:
    """The state that a backend's steps act on. Generated steps call every method but `enter` and `follow`."""

    _contract: Contract  # the one whose backend was entered

    def __init__(self, env: Env) -> None:
        self.env = env
        self.plan = Plan()
        self.unwritten: set[str] = set()  # the tensors that have been allocated or resized, and not written since
        self._changed: set[str] = set()  # the arguments that no longer hold the values which they came with
        self._only_results = False  # no launch is noted or refused

    def follow(self, contract: Contract, steps: Callable[..., Results | None], args: Sequence[Argument]) -> Results:
        """Runs steps only to learn what they return, whichever kernels the device has."""
        self._contract = contract
        self._only_results = True
        results = steps(self, *args)
        assert results is not None, "`fall_back` has ended the plan"
        return results

    def enter(self, contract: Contract, chosen: Dispatch, args: Sequence[Argument]) -> Results | None:
        """Runs a backend. None stands for the results of hand-written code."""
        self._contract = contract
        self.plan.route = chosen.route
        self.plan.why = chosen.why
        backend = contract.backend(chosen.route)
        assert backend is not None, "`check` refuses a fallback to, or a call of, a backend that does not exist"
        if not callable(backend):
            if chosen.route is Route.ACL_OP:
                require_aclop(self.env, "the hand-written backend is an aclop one")
            self.plan.hand_written = True
            return None
        return backend(self, *args)

    def fall_back(self, why: str, *args: Argument) -> Results | None:
        if self._only_results:
            raise PlanEnds("the steps hand the call over")
        return self.enter(self._contract, to_aclop(self.env, why), args)

    def allocate(self, name: str, shape: Shape, dtype: str, format: str = "ND", strides: Shape | None = None) -> Tensor:
        if has_negative_size(shape):
            raise ValueError(f"{name} would have the shape {list(shape)}")
        self.unwritten.add(name)
        return Tensor(shape, dtype, format=format, label=name, origin=name, given_strides=strides)

    def allocate_item(self, name: str, items: tuple[Tensor, ...], *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        """The list with one more tensor. The other arguments are those of `allocate`."""
        return (*items, self.allocate(f"{name}[{len(items)}]", *args, **kwargs))

    def resize(self, target: Tensor, shape: Shape) -> Tensor:
        self.unwritten.add(target.label)
        has_shape = is_predicted(*shape) and target.shape == shape
        return target.replace() if has_shape else target.replace(shape=shape)

    def _reshape(self, tensor: Tensor, shape: Shape) -> None:
        """Resizes a tensor under every name that steps have for it. Earlier launches keep it as it was."""
        if is_predicted(*shape, *tensor.shape) and tensor.shape == shape:
            return
        for launch in self.plan.launches:
            launch.args.update({name: tensor.replace() for name, value in launch.args.items() if value is tensor})
        tensor.shape, tensor.given_strides = shape, None

    def write(self, written: Argument, source: Argument = None) -> None:
        """Notes that a tensor, or each of a list, has been written. A descriptor takes nothing from `source`."""
        for tensor in tensors_among([written]):
            if tensor.origin is not None:
                self.unwritten.discard(tensor.origin)
                self._changed.add(tensor.origin)

    def warn(self, message: str) -> None:
        self.plan.warnings.append(message)

    def private(self, value: Any) -> Any:
        """A tensor, or a list of them, that is copied if it would otherwise be one of the caller's."""
        if value is None:
            return None
        if isinstance(value, tuple):
            return tuple(self.private(tensor) for tensor in value)
        return value.replace(origin=None)

    def launch(
        self, kernel: Kernel, *values: Argument, workspace: Tensor | None = None, resized: tuple[str, ...] = ()
    ) -> None:
        args = dict(zip(kernel.param_names, values, strict=True))
        if not self._only_results:
            self._note_launch(PlannedLaunch(kernel, dict(args), workspace, resized))
        for name in kernel.written_names:
            self.write(args[name])
        for name in resized:
            for tensor in tensors_among([args[name]]):
                self.plan.waits.append(f"the size of {tensor.label}")
                self._reshape(tensor, (UNPREDICTED,) * tensor.ndim)

    def _note_launch(self, launch: PlannedLaunch) -> None:
        kernel = launch.kernel
        kernel.check_widths(launch.args)
        workspace = launch.workspace
        if workspace is not None and (workspace.is_cpu or not workspace.is_contiguous()):
            raise CheckError("a workspace must be a contiguous NPU tensor")
        if not self.env.has_kernel(kernel.name):
            raise RouteError(f"{kernel.name} is missing from the installed CANN")
        if not kernel.is_aclnn:
            require_aclop(self.env, f"{kernel.name} is an aclop kernel")
        self.plan.launches.append(launch)
        try:
            refusal = kernel.refusal(self.env, launch.args)
        except PlanEnds:
            return  # A requirement on a number that only the device has cannot be tested here.
        if refusal:
            raise KernelError(refusal)

    # Values that the device has

    def read(self, tensor: Tensor) -> Number:
        if is_predicted(*tensor.shape) and tensor.numel() != 1:
            raise ValueError(f"{tensor.label} has {tensor.numel()} elements, so it is not one number")
        return self._elements(tensor, 1)[0]

    def read_scalars(self, tensor: Tensor) -> tuple[Number, ...]:
        reserve(tensor.numel())
        return self._elements(tensor, tensor.numel())

    def read_ints(self, tensor: Tensor) -> tuple[int, ...]:
        return tuple(map(to_int, self.read_scalars(tensor)))

    def _elements(self, tensor: Tensor, count: int) -> tuple[Number, ...]:
        if not tensor.is_cpu:
            self.plan.waits.append(f"the value of {tensor.label}")
        content = tensor.value
        if content is None or callable(content) or tensor.origin in self._changed:
            return (UNPREDICTED,) * count
        return items_of(content)

    def philox(self, generator: str | None, increment: int) -> tuple[int, int]:
        self._draw(increment)
        return UNPREDICTED, UNPREDICTED

    def philox_in_graph(self, generator: str | None, increment: int) -> tuple[Tensor, Tensor, int]:
        self._draw(increment)
        return Tensor((1,), "int64", label="seed"), Tensor((1,), "int64", label="offset"), UNPREDICTED

    def _draw(self, increment: int) -> None:
        if is_predicted(increment) and increment < 0:
            raise ValueError("a generator cannot advance by a negative number")
        self.plan.draws_random = True

    # Other ops

    def aten(self, name: str, *args: Argument, writes: Sequence[int] = (), waits: bool = False) -> Any:
        self.plan.aten_calls.append(name)
        if waits:
            self.plan.waits.append(f"the result of aten.{name}")
        written = [args[position] for position in writes]
        for tensors in written:
            self.write(tensors)
        results = results_of(name, args)
        for target, result in zip(written, items_of(results), strict=False):
            if isinstance(target, Tensor) and isinstance(result, Tensor) and not name.split(".")[0].endswith("_"):
                self._reshape(target, result.shape)
        return results

    def as_aten_does(self, *args: Argument) -> Results:
        """Stands for the steps of one of ATen's ops that has only hand-written backends."""
        contract = self._contract
        results = results_of(contract.name, args)
        return results if len(contract.output_names) > 1 else (results,)

    def hand_to_aten(self, *args: Argument) -> Any:
        self.plan.handed_to_aten = True
        if self._only_results:
            raise (HandedToAten if self._contract.open_domain else PlanEnds)("the steps hand the call over")
        return self._results_of(self._contract, args, "ATen's result")

    def call(self, op: str, name: str, route: str, *args: Argument) -> Any:
        """Another op's backend, as the C++ calls it: with no dispatcher between."""
        spend(_STEPS_PER_OP_CALL)
        callee = self._sibling(op, name)
        outputs = callee.infer(self.env, args)
        if not self._only_results:
            inner = Run(self.env)
            inner.plan = replace(self.plan)  # it shares the lists
            try:
                inner.enter(callee, Dispatch(Route(route), why=""), args)
            finally:
                self.plan.hand_written |= inner.plan.hand_written
                self.plan.handed_to_aten |= inner.plan.handed_to_aten
                self.plan.draws_random |= inner.plan.draws_random
        return self._results_of(callee, args, f"{name}(...)", outputs)

    def _results_of(
        self, callee: Contract, args: Sequence[Argument], label: str, outputs: Outputs | None = None
    ) -> Any:
        """What a call of the contract's op returns. Its writes are noted."""
        if outputs is None:
            outputs = callee.infer(self.env, args)
        named = {declared.name: value for declared, value in zip(callee.inputs, args, strict=True)}
        for declared in callee.inputs:
            if declared.mutated:
                self.write(named[declared.name])
        results = [as_value(output, label) for output in outputs]
        for index, position in enumerate(callee.target_positions):
            target = args[position]
            if isinstance(target, Tensor):
                self._reshape(target, results[index].shape)
            results[index] = target
        for index, name in enumerate(callee.output_names):
            if name in callee.aliases and results[index] is not None:
                results[index] = named[callee.aliases[name]]
            named[name] = results[index]
        return results[0] if len(results) == 1 else tuple(results)

    def _sibling(self, op: str, name: str) -> Contract:
        """A contract of the same generated package, in which each op has a module."""
        module = importlib.import_module(f"..{op}", self._contract.outputs.__module__)
        contract: Contract = module.CONTRACTS[name]
        return contract


def hand_written_steps(run: Run, *args: Argument) -> Results:
    """Stands for the steps of an op that has only hand-written backends, whose numbers no contract can predict."""
    raise PlanEnds("the backend is hand-written")
