"""A contract: the outputs, the route and the launches of one form of an op, for any call."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Final, Literal, TypeAlias, cast

from ...target.env import Env
from .budget import metered
from .dispatch import dispatch
from .errors import RULE_ERRORS, ContractError, DomainError, RuleError, SpecError
from .kernel import Kernel
from .kinds import FormKind, Route
from .open_domain import OpenDomain
from .pick import Pick
from .plan import Plan
from .results import NewSize, from_value, is_as_declared, tensors_of, with_open_axes
from .run import HandedToAten, Results, Run
from .schema_types import ArgumentType, BaseType
from .signature import Argument, FromSteps, OutputNumber, Outputs, Result, Signature, Value, tensors_among
from .tensor import Tensor, has_negative_size
from .unpredicted import UNPREDICTED, PlanEnds, is_predicted

HAND_WRITTEN: Final = "hand_written"
Backend: TypeAlias = Callable[..., Results | None] | Literal["hand_written"]

_FUNCTION_FIELDS = ("outputs", "draw", "op_api", "acl_op", "on_device", "supports", "value_sizes", "steps")
_ENDS_OF_A_PLAN = (ContractError, PlanEnds, *RULE_ERRORS)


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
    outputs: Callable[..., tuple[Result | FromSteps, ...]]  # the checks, the domain and the output rules. See `infer`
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
    spelled_outputs: tuple[str, ...] = ()  # the outputs' types as in the schema, unless each is "Tensor"
    value_sizes: Callable[..., dict[str, int]] | None = None  # their upper bounds. `outputs` takes each by its name
    value_size_names: tuple[str, ...] = ()
    steps: Callable[..., Results | None] | None = None  # the steps that say what the output rules leave open
    reads_strides: bool = False
    random: bool = False  # some call draws from a generator
    options: tuple[str, ...] = ()  # the members of `OPTIONS` that its rules read
    open_domain: OpenDomain | None = None  # if the spec leaves it to the kernels which calls are valid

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
    def output_types(self) -> tuple[ArgumentType, ...]:
        return tuple(map(ArgumentType.parse, self.spelled_outputs or ["Tensor" for _ in self.output_names]))

    @property
    def returns_outputs(self) -> bool:
        """As in ATen, an in-place variant on a list returns nothing."""
        return self.kind != FormKind.INPLACE or not self.output_types[0].is_list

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

    def infer(self, env: Env, args: Sequence[Argument], new_size: NewSize | None = None) -> Outputs:
        """The outputs for bound arguments, or a `ContractError`. `new_size` makes the sizes that depend on values."""
        try:
            stated = self._with_value_sizes(env, args, new_size) if self.value_sizes else self.outputs(env, *args)
            outputs = self._completed(env, args, stated, new_size) if self.steps else cast(Outputs, stated)
        except (*RULE_ERRORS, PlanEnds) as error:
            raise RuleError(self.name, "a rule", error) from None
        for name, result in zip(self.output_names, outputs, strict=True):
            for output in tensors_of(result):
                if has_negative_size(output.shape):
                    raise DomainError(f"{self.name}: {name} would have the shape {list(output.shape)}")
        return outputs

    def _with_value_sizes(
        self, env: Env, args: Sequence[Argument], new_size: NewSize | None
    ) -> tuple[Result | FromSteps, ...]:
        assert self.value_sizes is not None
        # This comes first because it runs the checks, which the bounds may rely on.
        unknown = self.outputs(env, *args, **dict.fromkeys(self.value_size_names, UNPREDICTED))
        bounds = self.value_sizes(env, *args)
        if new_size:
            return self.outputs(env, *args, **{name: new_size(bound) for name, bound in bounds.items()})
        pairs = zip(self.outputs(env, *args, **bounds), unknown, strict=True)
        return tuple(
            other if isinstance(bounded, FromSteps) or isinstance(other, FromSteps) else with_open_axes(bounded, other)
            for bounded, other in pairs
        )

    def _completed(
        self, env: Env, args: Sequence[Argument], stated: Sequence[Result | FromSteps], new_size: NewSize | None
    ) -> Outputs:
        """Follows the steps for what the rules leave open. Where they cannot be followed, a number is not predicted.

        The outputs of a call that they hand to ATen are ATen's, whatever the rules say.
        """
        assert self.steps is not None
        given = [_unguessed(labelled(each.name, value)) for each, value in zip(self.inputs, args, strict=True)]
        try:
            try:
                values = Run(env).follow(self, self.steps, given)
            except HandedToAten:
                values = Run(env).follow(self, Run.as_aten_does, given)
                stated = [FromSteps() for _ in stated]
        except (PlanEnds, ContractError, *RULE_ERRORS):
            left_open = [
                kind for kind, each in zip(self.output_types, stated, strict=True) if isinstance(each, FromSteps)
            ]
            if any(kind.base == BaseType.TENSOR for kind in left_open):
                raise
            return tuple(OutputNumber(None) if isinstance(each, FromSteps) else each for each in stated)
        return tuple(
            from_value(value, each, new_size) if isinstance(each, FromSteps) else each
            for each, value in zip(stated, values, strict=True)
        )

    def plan(self, env: Env, /, *args: Argument, **kwargs: Argument) -> Plan:
        """The outputs, the route and the launches, as far as the call gets before any error."""
        bound = self.bind(args, kwargs) if kwargs or len(args) != len(self.inputs) else args
        named = list(map(labelled, self.input_names, bound))
        run = Run(env)
        try:
            run.plan.outputs = self.infer(env, named)
            results = run.enter(self, dispatch(self, env, named), named)
            if results is not None:
                self._check_results(run, results)
        except _ENDS_OF_A_PLAN as end:
            self._note_end(run.plan, end)
        return run.plan

    def plan_steps(self, env: Env, args: Sequence[Argument]) -> Plan:
        """What the steps would do with bound arguments, if neither the checks nor the domain stood in their way."""
        run = Run(env)
        try:
            run.enter(self, dispatch(self, env, args), args)
        except _ENDS_OF_A_PLAN as end:
            self._note_end(run.plan, end)
        return run.plan

    def _note_end(self, plan: Plan, end: Exception) -> None:
        if isinstance(end, ContractError):
            plan.error = end
        elif isinstance(end, PlanEnds):
            plan.unknown_after = str(end)
        else:
            plan.error = RuleError(self.name, "a step", end)

    def _check_results(self, run: Run, results: Results) -> None:
        """Raises a `SpecError` unless the steps have made and written the outputs that the rules declare."""
        for name, declared, result in zip(self.output_names, run.plan.outputs, results, strict=True):
            if not is_as_declared(result, declared):
                raise SpecError(f"{self.name}: the steps give {name} as {result}, but it is declared as {declared}")
            if not run.unwritten:
                continue
            for output, tensor in zip(tensors_of(declared), tensors_among([result]), strict=True):
                if output.written and tensor.origin in run.unwritten and is_predicted(*tensor.shape) and tensor.numel():
                    raise SpecError(f"{self.name}: no step writes {tensor.origin} on this route")


def _unguessed(argument: Argument) -> Argument:
    """A plan takes a CPU scalar with no value for zero, which must not become a result's size or value."""
    if isinstance(argument, Tensor) and argument.is_cpu_scalar and argument.value is None:
        return argument.replace(value=UNPREDICTED)
    return argument


def labelled(name: str, argument: Argument | list[Value]) -> Argument:
    """The argument, with each of its tensors named as the plan's launches will show it."""
    if isinstance(argument, Tensor):
        return argument.named(name)
    if isinstance(argument, (list, tuple)):
        return tuple(
            item.named(f"{name}[{index}]") if isinstance(item, Tensor) else item for index, item in enumerate(argument)
        )
    return argument
