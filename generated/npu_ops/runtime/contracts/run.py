"""Follows a backend's steps on descriptors, and notes in a plan what the device would do."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

from ...target.env import Env
from .budget import spend
from .dispatch import Dispatch, require_aclop, to_aclop
from .errors import KernelError, RouteError
from .kernel import Kernel
from .kinds import Role, Route
from .plan import Plan, PlannedLaunch
from .signature import Argument, tensors_among
from .tensor import Shape, Tensor

if TYPE_CHECKING:
    from .contract import Contract

Results: TypeAlias = tuple[Tensor | None, ...]

_STEPS_PER_OP_CALL = 16  # it costs about as much as that many turns of a loop


class Run:
    """The state that a backend's steps act on. Generated steps call every method but `enter`."""

    _contract: Contract  # the one whose backend was entered

    def __init__(self, env: Env) -> None:
        self.env = env
        self.plan = Plan()
        self.unwritten: set[str] = set()  # the tensors that have been allocated or resized, and not written since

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
        return self.enter(self._contract, to_aclop(self.env, why), args)

    def allocate(self, name: str, shape: Shape, dtype: str, format: str = "ND") -> Tensor:
        if min(shape, default=0) < 0:
            raise ValueError(f"{name} would have the shape {list(shape)}")
        self.unwritten.add(name)
        return Tensor(shape, dtype, format=format, label=name, origin=name)

    def resize(self, target: Tensor, shape: Shape) -> Tensor:
        self.unwritten.add(target.label)
        return target.replace(shape=shape)

    def write(self, written: Argument, source: Argument = None) -> None:
        """Notes that a tensor, or each of a list, has been written. A descriptor takes nothing from `source`."""
        for tensor in tensors_among([written]):
            if tensor.origin is not None:
                self.unwritten.discard(tensor.origin)

    def warn(self, message: str) -> None:
        self.plan.warnings.append(message)

    def private(self, value: Tensor | tuple[Tensor, ...] | None) -> Tensor | tuple[Tensor, ...] | None:
        """A tensor, or a list of them, that is copied if it would otherwise be one of the caller's."""
        if value is None:
            return None
        if isinstance(value, tuple):
            return tuple(tensor.replace(origin=None) for tensor in value)
        return value.replace(origin=None)

    def launch(self, kernel: Kernel, *values: Argument) -> None:
        args = {param.name: value for param, value in zip(kernel.params, values, strict=True)}
        for param in kernel.params_as_passed:
            kernel.check_width(param, args[param.name])
        if not self.env.has_kernel(kernel.name):
            raise RouteError(f"{kernel.name} is missing from the installed CANN")
        if not kernel.is_aclnn:
            require_aclop(self.env, f"{kernel.name} is an aclop kernel")
        self.plan.launches.append(PlannedLaunch(kernel, args))
        if refusal := kernel.refusal(self.env, args):
            raise KernelError(refusal)
        for param in kernel.params:
            if param.role != Role.IN:
                self.write(args[param.name])

    def call(self, op: str, name: str, route: str, *args: Argument) -> Tensor | Results | None:
        """Another op's backend, as the C++ calls it: with no dispatcher between."""
        spend(_STEPS_PER_OP_CALL)
        callee = self._sibling(op, name)
        outputs = callee.outputs(self.env, *args)
        inner = Run(self.env)
        inner.plan.launches = self.plan.launches
        inner.plan.warnings = self.plan.warnings
        inner.enter(callee, Dispatch(Route(route), why=""), args)
        self.plan.hand_written |= inner.plan.hand_written
        results = tuple(
            None if output is None else Tensor(output.shape, output.dtype, label=f"{name}(...)") for output in outputs
        )
        return results[0] if len(results) == 1 else results

    def _sibling(self, op: str, name: str) -> Contract:
        """A contract of the same generated package, in which each op has a module."""
        module = importlib.import_module(f"..{op}", self._contract.outputs.__module__)
        contract: Contract = module.CONTRACTS[name]
        return contract
