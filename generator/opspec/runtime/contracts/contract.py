"""A contract: the outputs, the route and the launches of one form of an op, for any call."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Final, Literal, TypeAlias

from ...target.env import Env
from .budget import metered
from .dispatch import dispatch
from .errors import RULE_ERRORS, ContractError, DomainError, RuleError, SpecError
from .kernel import Kernel
from .kinds import FormKind, Route
from .pick import Pick
from .plan import Plan
from .run import Results, Run
from .signature import Argument, Output, Outputs, Signature, Value
from .tensor import Tensor

HAND_WRITTEN: Final = "hand_written"
Backend: TypeAlias = Callable[..., Results | None] | Literal["hand_written"]

_FUNCTION_FIELDS = ("outputs", "draw", "op_api", "acl_op", "on_device", "supports")


@dataclass(frozen=True)
class Difference:
    """A way in which the spec says that the op differs from torch_npu's."""

    what: tuple[str, ...]
    reason: str
    route: Route | None = None
    when: Callable[..., bool] | None = None  # (env, *args)


@dataclass(frozen=True)
class Contract(Signature):
    """One overload or variant of an op. Its functions take the arguments in order, after an `Env` or a `Run`."""

    output_names: tuple[str, ...]
    outputs: Callable[..., Outputs]  # runs the checks and the domain, then the output rules
    draw: Callable[[Env, Pick], tuple[Argument, ...]]  # the arguments, without out= targets
    op_api: Backend | None = None
    acl_op: Backend | None = None
    kind: FormKind = FormKind.FUNCTIONAL
    vendor: str = "npu"  # the namespace of torch_npu's op of this name
    aliases: Mapping[str, str] = field(default_factory=dict)  # output: the input that is returned for it
    kernels: tuple[Kernel, ...] = ()  # all that its own steps launch
    probes: tuple[str, ...] = ()  # aclnn kernels whose absence changes the route
    cann_gates: tuple[str, ...] = ()  # CANN versions that its rules compare with
    internal_formats: bool = False
    versions: tuple[tuple[int, int], tuple[int, int]] = ((0, 0), (99, 0))  # the oldest and newest torch that have it
    on_device: Callable[..., dict[str, bool]] | None = None  # by name, whether a tensor has another meaning there
    examples: tuple[str, ...] = ()
    differences: tuple[Difference, ...] = ()
    supports: Callable[..., bool] | None = None  # false for a call in a mode that the spec leaves out

    def __post_init__(self) -> None:
        """Holds every function of the spec's to the limit on work."""
        for name in _FUNCTION_FIELDS:
            function = getattr(self, name)
            if callable(function):
                object.__setattr__(self, name, metered(self.name, function))
        object.__setattr__(self, "differences", tuple(map(self._metered_difference, self.differences)))

    def _metered_difference(self, difference: Difference) -> Difference:
        if difference.when is None:
            return difference
        return replace(difference, when=metered(self.name, difference.when))

    @functools.cached_property
    def made_outputs(self) -> tuple[str, ...]:
        """The names of the outputs that are not aliases of inputs."""
        return tuple(name for name in self.output_names if name not in self.aliases)

    @functools.cached_property
    def target_positions(self) -> tuple[int, ...]:
        """Where among the inputs those are that receive the outputs, in an out= or in-place variant."""
        if self.kind == FormKind.INPLACE:
            return (0,)
        return tuple(position for position, declared in enumerate(self.inputs) if declared.target)

    def backend(self, route: Route) -> Backend | None:
        match route:
            case Route.OP_API:
                return self.op_api
            case Route.ACL_OP:
                return self.acl_op

    def infer(self, env: Env, args: Sequence[Argument]) -> Outputs:
        """The outputs for bound arguments, or a `ContractError`."""
        try:
            outputs = self.outputs(env, *args)
            for name, output in zip(self.output_names, outputs, strict=True):
                if output is None:
                    continue
                for size in output.shape:
                    # A symbolic size is left alone, since comparing it would add a guard.
                    if isinstance(size, int) and size < 0:
                        raise DomainError(f"{self.name}: {name} would have the shape {list(output.shape)}")
            return outputs
        except RULE_ERRORS as error:
            raise RuleError(self.name, "a rule", error) from None

    def plan(self, env: Env, /, *args: Argument, **kwargs: Argument) -> Plan:
        """The outputs, the route and the launches, as far as the call gets before any error."""
        bound = self.bind(args, kwargs)
        labelled = [_labelled(each.name, value) for each, value in zip(self.inputs, bound, strict=True)]
        run = Run(env)
        with self._noting_errors(run.plan):
            run.plan.outputs = self.infer(env, labelled)
            results = run.enter(self, dispatch(self, env, labelled), labelled)
            if results is not None:
                self._check_results(run, results)
        return run.plan

    def plan_steps(self, env: Env, args: Sequence[Argument]) -> Plan:
        """What the steps would do with bound arguments, if neither the checks nor the domain stood in their way."""
        run = Run(env)
        with self._noting_errors(run.plan):
            run.enter(self, dispatch(self, env, args), args)
        return run.plan

    @contextmanager
    def _noting_errors(self, plan: Plan) -> Iterator[None]:
        try:
            yield
        except ContractError as error:
            plan.error = error
        except RULE_ERRORS as error:
            plan.error = RuleError(self.name, "a step", error)

    def _check_results(self, run: Run, results: Results) -> None:
        """Raises a `SpecError` unless the steps have made and written the outputs that the rules declare."""
        for name, declared, result in zip(self.output_names, run.plan.outputs, results, strict=True):
            if declared is None and result is None:
                continue
            if declared is None or result is None or not _is_as_declared(result, declared):
                raise SpecError(f"{self.name}: the steps give {name} as {result}, but it is declared as {declared}")
            if declared.written and result.origin in run.unwritten and result.numel():
                raise SpecError(f"{self.name}: no step writes {name} on this route")


def _is_as_declared(result: Tensor, declared: Output) -> bool:
    return result.shape == declared.shape and result.dtype == declared.dtype


def _labelled(name: str, argument: Argument | list[Value]) -> Argument:
    """The argument, with each of its tensors named as the plan's launches will show it."""
    if isinstance(argument, list | tuple):
        return tuple(_labelled_value(f"{name}[{index}]", item) for index, item in enumerate(argument))
    return _labelled_value(name, argument)


def _labelled_value(name: str, value: Value) -> Value:
    return value.replace(label=name, origin=name) if isinstance(value, Tensor) else value
