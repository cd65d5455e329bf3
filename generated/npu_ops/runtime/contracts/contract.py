"""What a generated contract is made of, and how it answers for one call."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from ...target.dtypes import BASE_FORMATS
from ...target.env import Env, Soc
from .budget import SpecError, metered, spend
from .limits import NARROW_TYPES, fits
from .rules import CheckError, ContractError, DomainError
from .tensor import Shape, Tensor

REQUIRED: Any = type("Required", (), {"__repr__": lambda self: "REQUIRED"})()
HAND_WRITTEN: Literal["hand_written"] = "hand_written"
_STEPS_PER_OP_CALL = 16  # it costs about as much as that many turns of a loop
RULE_ERRORS = (IndexError, ZeroDivisionError, ValueError, OverflowError)


class RouteError(ContractError):
    """No backend takes the call in this environment."""


class KernelError(ContractError):
    """A kernel refuses its arguments, by its declaration."""


class RuleError(ContractError):
    """A rule has no value for the call: it divides by zero, say, or reads past the end of a list."""

    def __init__(self, op: str, part: str, cause: Exception) -> None:
        super().__init__(f"{op}: {part} cannot be evaluated for this call: {cause}")
        self.cause = cause


class Param(NamedTuple):
    name: str
    type: str = "Tensor"
    role: str = "in"  # or "out", "inout"
    optional: bool = False


@dataclass(frozen=True)
class Kernel:
    name: str
    params: tuple[Param, ...]
    socs: tuple[str, ...] | None = None  # families; None where that is not known
    requires: Callable[..., None] | None = None
    declared: bool = True  # False: inferred from the launches, so its slots are unchecked
    complete: bool = False  # it takes every launch that `socs` and `requires` allow

    def refusal(self, env: Env, args: Mapping[str, Any]) -> str | None:
        """Why the kernel rejects these descriptors in this environment."""
        if self.socs is not None and env.family not in self.socs:
            return f"{self.name} does not run on {env.soc}"
        try:
            if self.requires is not None:
                metered(self.name, self.requires)(env, *(args.get(param.name) for param in self.params))
        except (ContractError, *RULE_ERRORS) as error:
            return f"{self.name} refuses its arguments: {error}"
        return None


class Launch(NamedTuple):
    kernel: Kernel
    args: dict[str, Any]  # by parameter name


class Input(NamedTuple):
    name: str
    type: str  # as in the schema: "Tensor?", "int[2]"
    default: Any = REQUIRED
    keyword: bool = False
    mutated: bool = False
    target: bool = False  # the out= argument of an output


class Output(NamedTuple):
    shape: Shape
    dtype: str
    written: bool = True


class Difference(NamedTuple):
    what: tuple[str, ...]
    reason: str
    route: str | None = None
    when: Callable[..., bool] | None = None  # (env, *args)


class Pick(Protocol):
    """The source of choices for `Contract.draw`. The spec says that `hints` and `samples` are worth trying."""

    def size(self, name: str, hints: Sequence[int] = (), of: Sequence[str] = ()) -> int:
        """`of` names the optional inputs that have the dimension, if no other does. Without them it is 0."""

    def sizes(self, name: str, hints: Sequence[Shape] = (), of: Sequence[str] = ()) -> Shape: ...

    def value(
        self, name: str, *, values: Sequence[Any] = (), samples: Sequence[Any] = (), min: Any = None, max: Any = None
    ) -> Any:
        """A value of the input's type, None among them if it is optional. Lists are tuples, and dtypes are names."""

    def tensor(
        self,
        name: str,
        *,
        shape: Shape | None = None,
        broadcasts_to: Shape | None = None,
        dtypes: Sequence[str] = (),
        min: Any = None,
        max: Any = None,
        cpu_scalar: bool = False,
    ) -> Any:
        """A descriptor; a tuple of them for `Tensor[]`; perhaps None if the input is optional."""


@dataclass
class Plan:
    """What the device would do for one call."""

    outputs: tuple[Output | None, ...] = ()
    route: str | None = None  # the backend that the call ends in, "op_api" or "acl_op"
    why: str = ""
    hand_written: bool = False  # the route's code is not generated, so its launches are not known
    launches: list[Launch] = field(default_factory=list)  # the spec's own; casts and other ATen calls show in labels
    warnings: list[str] = field(default_factory=list)
    error: ContractError | None = None


Backend = Callable[..., tuple[Tensor | None, ...] | None]


@dataclass(frozen=True)
class Contract:
    """One overload or variant of an op. Its functions take the arguments in order, after an `Env` or a `Run`."""

    name: str  # "add.Tensor", "add_.Tensor", "topk"
    schema: str  # as registered with PyTorch, every mutation annotated
    inputs: tuple[Input, ...]
    output_names: tuple[str, ...]
    outputs: Callable[..., tuple[Output | None, ...]]  # runs the checks and the domain, then the output rules
    draw: Callable[[Env, Pick], tuple[Any, ...]]  # the arguments, without out= targets
    op_api: Backend | Literal["hand_written"] | None = None
    acl_op: Backend | Literal["hand_written"] | None = None
    kind: str = "functional"  # or "out", "inplace"
    vendor: str = "npu"  # the namespace of torch_npu's op of this name
    aliases: Mapping[str, str] = field(default_factory=dict)  # output: the input that is returned for it
    kernels: tuple[Kernel, ...] = ()  # all that its own steps launch
    probes: tuple[str, ...] = ()  # aclnn kernels whose absence changes the route
    cann_gates: tuple[str, ...] = ()  # CANN versions that its rules compare with
    internal_formats: bool = False
    versions: tuple[tuple[int, int], tuple[int, int]] = ((0, 0), (99, 0))
    on_device: Callable[..., dict[str, bool]] | None = None  # by name, whether a tensor has another meaning there
    examples: tuple[str, ...] = ()
    differences: tuple[Difference, ...] = ()
    supports: Callable[..., bool] | None = None  # false for a call in a mode that the spec leaves out

    def __post_init__(self) -> None:
        """Holds every function of the spec's to the limit on work."""
        for role in ("outputs", "draw", "op_api", "acl_op", "on_device", "supports"):
            if callable(rules := getattr(self, role)):
                object.__setattr__(self, role, metered(self.name, rules))
        differences = [each._replace(when=each.when and metered(self.name, each.when)) for each in self.differences]
        object.__setattr__(self, "differences", tuple(differences))

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        """Every argument in order, defaults filled in."""
        rest = self.inputs[len(args) :]
        unknown = kwargs.keys() - {input.name for input in rest}
        if unknown or len(args) > len(self.inputs):
            raise TypeError(f"{self.schema} cannot take {', '.join(sorted(unknown)) or 'so many arguments'}")
        values = [kwargs.get(input.name, input.default) for input in rest]
        for input, value in zip(rest, values, strict=True):
            if value is REQUIRED:
                raise TypeError(f"{self.schema} needs {input.name}")
        return [*args, *values]

    def infer(self, env: Env, args: Sequence[Any]) -> tuple[Output | None, ...]:
        """The outputs for bound arguments, or a `ContractError`."""
        try:
            outputs = self.outputs(env, *args)
            for name, output in zip(self.output_names, outputs, strict=True):
                # A symbolic size is left alone, since comparing it would add a guard.
                shape = output.shape if output else ()
                for size in shape:
                    if isinstance(size, int) and size < 0:
                        raise DomainError(f"{self.name}: {name} would have the shape {list(shape)}")
            return outputs
        except RULE_ERRORS as error:
            raise RuleError(self.name, "a rule", error) from None

    def plan(self, env: Env, /, *args: Any, **kwargs: Any) -> Plan:
        """The outputs, the route and the launches, as far as the call gets before any error."""
        bound = [_named(i.name, value) for i, value in zip(self.inputs, self.bind(args, kwargs), strict=True)]
        run = Run(env)
        try:
            run.plan.outputs = self.infer(env, bound)
            self._hold_to_outputs(run, run.enter(self, *self._dispatch(env, bound), bound))
        except ContractError as error:
            run.plan.error = error
        except RULE_ERRORS as error:
            run.plan.error = RuleError(self.name, "a step", error)
        return run.plan

    def plan_steps(self, env: Env, args: Sequence[Any]) -> Plan:
        """What the steps would do with bound arguments, if neither the checks nor the domain stood in their way."""
        run = Run(env)
        try:
            run.enter(self, *self._dispatch(env, args), args)
        except ContractError as error:
            run.plan.error = error
        except RULE_ERRORS as error:
            run.plan.error = RuleError(self.name, "a step", error)
        return run.plan

    def _dispatch(self, env: Env, args: Sequence[Any]) -> tuple[str, str]:
        """The backend that torch_npu's dispatcher picks, and why."""
        if not self.versions[0] <= env.torch <= self.versions[1]:
            raise RouteError(f"{self.name} does not exist in torch {env.torch[0]}.{env.torch[1]}")
        if self.op_api is None:
            return "acl_op", "the op has no aclnn backend"
        internal = not self.internal_formats and any(t.format not in BASE_FORMATS for t in _tensors(args))
        if self.acl_op is None and internal:
            raise RouteError(f"{self.name} takes no tensor in an internal format")
        if self.acl_op is None or not (internal or env.jit):
            return "op_api", "the default route"
        why = "an input has an internal format" if internal else "JIT compilation is on"
        _need_aclop(env, why)
        return "acl_op", why

    def _hold_to_outputs(self, run: Run, results: tuple[Tensor | None, ...] | None) -> None:
        if results is None:
            return
        for name, declared, result in zip(self.output_names, run.plan.outputs, results, strict=True):
            found = None if result is None else (result.shape, result.dtype)
            if found != (declared and declared[:2]):
                raise SpecError(f"{self.name}: the steps give {name} as {result}, but it is declared as {declared}")
            if declared and declared.written and result and result.origin in run.unwritten and result.numel():
                raise SpecError(f"{self.name}: no step writes {name} on this route")


def _named(name: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(_named(f"{name}[{index}]", item) for index, item in enumerate(value))
    return value.replace(label=name, origin=name) if isinstance(value, Tensor) else value


def _tensors(args: Sequence[Any]) -> list[Tensor]:
    items = (item for arg in args for item in (arg if isinstance(arg, tuple) else (arg,)))
    return [item for item in items if isinstance(item, Tensor)]


def _need_aclop(env: Env, why: str) -> None:
    if env.soc >= Soc.Ascend950:
        raise RouteError(f"{why}, and {env.soc} has no aclop to fall back to")


def _check_width(kernel: Kernel, param: Param, value: Any) -> None:
    """Refuses a number that the parameter's C type, or a host input's dtype, cannot hold."""
    dtype = NARROW_TYPES.get(param.type)
    if isinstance(value, Tensor) and not value.is_cpu_scalar:
        dtype, value = value.dtype, value.value
    for number in value if isinstance(value, tuple) else (value,):
        if dtype and isinstance(number, int | float) and not fits(number, dtype):
            raise CheckError(f"{kernel.name} takes {param.name} as {dtype}, which cannot hold ", number)


class Run:
    """The state that a backend's steps act on."""

    def __init__(self, env: Env) -> None:
        self.env = env
        self.plan = Plan()
        self.unwritten: set[str] = set()
        self._contract: Contract

    def enter(self, contract: Contract, route: str, why: str, args: Sequence[Any]) -> tuple[Tensor | None, ...] | None:
        """Runs a backend. None stands for the results of hand-written code."""
        self._contract, self.plan.route, self.plan.why = contract, route, why
        backend: Backend | str = getattr(contract, route)
        if isinstance(backend, str):
            self.plan.hand_written = True
            return None
        return backend(self, *args)

    def fall_back(self, why: str, *args: Any) -> tuple[Tensor | None, ...] | None:
        _need_aclop(self.env, why)
        return self.enter(self._contract, "acl_op", why, args)

    def allocate(self, name: str, shape: Shape, dtype: str, format: str = "ND") -> Tensor:
        if min(shape, default=0) < 0:
            raise ValueError(f"{name} would have the shape {list(shape)}")
        self.unwritten.add(name)
        return Tensor(shape, dtype, format=format, label=name, origin=name)

    def resize(self, target: Tensor, shape: Shape) -> Tensor:
        self.unwritten.add(target.label)
        return target.replace(shape=shape)

    def write(self, written: Tensor | tuple[Tensor, ...] | None, source: object = None) -> None:
        for tensor in _tensors([written]):
            self.unwritten.discard(tensor.origin or "")

    def warn(self, message: str) -> None:
        self.plan.warnings.append(message)

    def private(self, value: Any) -> Any:
        """A tensor, or a list of them, that is copied if it would otherwise be one of the caller's."""
        if isinstance(value, tuple):
            return tuple(map(self.private, value))
        return value and value.replace(origin=None)

    def launch(self, kernel: Kernel, *values: Any) -> None:
        for param, value in zip(kernel.params, values, strict=True):
            _check_width(kernel, param, value)
        if kernel.name in self.env.missing:
            raise RouteError(f"{kernel.name} is missing from the installed CANN")
        if not kernel.name.startswith("aclnn"):
            _need_aclop(self.env, f"{kernel.name} is an aclop kernel")
        args = dict(zip((param.name for param in kernel.params), values, strict=True))
        self.plan.launches.append(Launch(kernel, args))
        if refusal := kernel.refusal(self.env, args):
            raise KernelError(refusal)
        for tensor in _tensors([args[param.name] for param in kernel.params if param.role != "in"]):
            self.write(tensor)

    def call(self, op: str, name: str, route: str, *args: Any) -> Any:
        """Another op's backend, as the C++ calls it: with no dispatcher between."""
        spend(_STEPS_PER_OP_CALL)
        contracts = importlib.import_module(f"..{op}", self._contract.outputs.__module__).CONTRACTS
        callee: Contract = contracts[name]
        inner = Run(self.env)
        inner.plan.launches, inner.plan.warnings = self.plan.launches, self.plan.warnings
        outputs = callee.outputs(self.env, *args)
        inner.enter(callee, route, "", args)
        self.plan.hand_written |= inner.plan.hand_written
        results = tuple(out and Tensor(out.shape, out.dtype, label=f"{name}(...)") for out in outputs)
        return results[0] if len(results) == 1 else results
