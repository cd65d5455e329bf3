"""A checked op."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from opspec.diagnostics import Span
from opspec.lang import ir, types
from opspec.lang.ir import Block, Expr, Rule
from opspec.lang.records import record
from opspec.lang.releases import FIRST_TORCH
from opspec.lang.text import Text
from opspec.runtime.contracts.kinds import FormKind, Route, is_aclnn
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.kernel import Code, Kernel
from opspec.spec.model.schema import SchemaType

Version = tuple[int, int]
OLDEST: Version = FIRST_TORCH
NEWEST: Version = (99, 0)


# A value written in YAML. A list is a tuple, and a dtype is its name.
Datum = bool | int | float | str | None | tuple["Datum", ...]


class Absent(StrEnum):
    """What stands for an output whose `present_if` is false."""

    NONE = "none"
    EMPTY = "empty"  # a tensor of shape [0]
    SCALAR = "scalar"  # a tensor of shape []


@record
class Rank:
    """The ranks that a shape pattern fits."""

    least: int
    exactly: bool  # it fits no higher one


@record
class Tolerance:
    """How far a result may be from its reference."""

    rtol: float
    atol: float


@record
class ExampleCall:
    """A call that is always tested."""

    text: str
    written: Text | None = field(default=None, compare=False)  # where a spec has it


@record
class Waiver:
    """Why a warning does not apply to an op."""

    reason: str
    span: Span = field(compare=False)


@record
class OnDevice:
    """Where a tensor on the device holds something other than its values, and what that is."""

    when: Rule | None
    holds: str
    value: Code


@record
class PatternItem:
    """One item of a shape pattern."""

    value: Expr  # a dimension's name, or a rule
    unpacked: bool = False  # written after `...`: it stands for any number of axes
    anonymous: bool = False  # written as `_` or a bare `...`: the dimension's name is made up


@record
class Domain:
    """What one input may be."""

    shape: Rule | None = None
    pattern: tuple[PatternItem, ...] | None = None  # the items of `shape`, if it is written as a list
    broadcasts_to: Rule | None = None
    dtypes: tuple[str, ...] = ()
    dtype: Rule | None = None
    min: Rule | None = None
    max: Rule | None = None

    @property
    def rank(self) -> Rank | None:
        if self.pattern is None:
            return None
        singles = sum(not item.unpacked for item in self.pattern)
        return Rank(singles, exactly=singles == len(self.pattern))

    @property
    def rules(self) -> list[Expr]:
        return [rule.expr for rule in (self.shape, self.broadcasts_to, self.dtype, self.min, self.max) if rule]


@record
class Input:
    """An argument of an op."""

    name: str
    type: SchemaType
    span: Span = field(compare=False)
    default: Expr | None = None
    default_text: str = ""  # as the schema spells it
    keyword: bool = False
    doc: str = ""
    domain: Domain = Domain()  # the stated one, completed from `like`
    stated_domain: Domain = Domain()
    like: str | None = None  # the input that gives the shape and dtype, where they are not stated
    values: Mapping[ir.Value, int | None] = field(default_factory=dict)  # those allowed, each with its number if any
    samples: tuple[Datum, ...] = ()
    mutated: Rule | None = None
    cpu_scalar: bool = False
    on_device: OnDevice | None = None
    target: bool = False  # it receives an output of an out= or in-place variant
    differentiable: bool = True

    @property
    def var(self) -> ir.Var:
        return ir.Var(self.type.rule_type, self.name, self.type.rule_type, span=self.span)

    @property
    def written_to(self) -> bool:
        return self.target or self.mutated is not None

    @property
    def is_plain_tensor(self) -> bool:
        return self.type.base is BaseType.TENSOR and not self.type.is_list and not self.type.optional


@record
class Output:
    """A result of an op."""

    name: str
    span: Span = field(compare=False)
    shape: Rule
    dtype: Rule
    present_if: Rule | None = None
    absent: Absent = Absent.NONE
    written_if: Rule | None = None
    alias: str | None = None
    on_device: OnDevice | None = None
    doc: str = ""
    differentiable: bool = True
    like: str | None = None  # the input or earlier output that gave the shape and dtype, where they were not stated

    @property
    def rule_type(self) -> types.Type:
        return types.TENSOR.or_none if self.may_be_none else types.TENSOR

    @property
    def may_be_none(self) -> bool:
        return self.present_if is not None and self.absent is Absent.NONE

    @property
    def allocated_shape(self) -> Expr:
        """The shape, or that of the placeholder where a tensor stands for an absent output."""
        if self.present_if is None or self.may_be_none:
            return self.shape.expr
        span = self.present_if.span
        sizes = (ir.Const(types.INT, 0, span=span),) if self.absent is Absent.EMPTY else ()
        placeholder = ir.ListOf(types.INTS, sizes, span=span)
        return ir.Conditional(types.INTS, self.present_if.expr, self.shape.expr, placeholder, span=span)


def holders(outputs: Sequence[Output], params: Sequence[Input]) -> dict[str, ir.Var]:
    """The variable that holds each output in a form's steps: a target, the input that it is an alias of, or itself."""
    targets = [param.var for param in params if param.target]
    if targets:
        return {output.name: target for output, target in zip(outputs, targets, strict=True)}
    held = {}
    for output in outputs:
        held_type = types.TENSOR if output.alias else output.rule_type
        held[output.name] = ir.Var(held_type, output.alias or output.name, held_type, span=output.span)
    return held


class CheckOrigin(StrEnum):
    """The part of a spec that a check comes from."""

    VALUES = "values"
    UNSUPPORTED = "unsupported"
    CHECKS = "checks"
    TARGET = "target"  # what a variant asks of the caller's tensors


@record
class KeptAtDefault:
    """An item of `unsupported` that names an input."""

    input: str


@record
class RefusedMode:
    """An item of `unsupported` that has `when` and `message`."""

    when: Rule
    message: ir.Message


@record
class Check:
    """A rule that a call must pass, with the error for one that does not."""

    rule: Rule
    message: ir.Message
    origin: CheckOrigin = CheckOrigin.CHECKS
    has_default_message: bool = field(default=False, compare=False)  # it is an item of `checks` with no `message`

    @property
    def unsupported(self) -> bool:
        """Whether it refuses a mode that the spec leaves out."""
        return self.origin is CheckOrigin.UNSUPPORTED


@record
class Fallback:
    """When op_api hands a call to acl_op."""

    when_missing: tuple[str, ...]
    also_when: Rule | None
    lists_kernels: bool = False  # the spec gives `when_missing`. Otherwise those are the steps' `unprobed_kernels`


def unprobed_kernels(steps: Block) -> tuple[str, ...]:
    """The aclnn kernels that the steps launch, but for those that they ask after with `has_kernel`."""
    nodes = ir.walk(steps)
    probed = {node.value for node in nodes if isinstance(node, ir.Gate)}
    launched = dict.fromkeys(node.kernel for node in nodes if isinstance(node, ir.Launch))
    return tuple(name for name in launched if is_aclnn(name) and name not in probed)


@dataclass(frozen=True)  # not a `record`, since lowering keeps a weak reference to it
class Backend:
    """One route's implementation of a form, as the spec has it. `lower.backends` gives all that it does."""

    steps: Block | None  # typed, with nothing added. None if hand-written
    span: Span = field(compare=False)
    fallback: Fallback | None = None
    internal_formats: bool = False
    formats: Mapping[str, Rule] = field(default_factory=dict)  # by output: a format, or a tensor to take it from
    # Those that the steps launch. An inferred one has the roles known up to here, not those of a later variant.
    kernels: Mapping[str, Kernel] = field(default_factory=dict, compare=False)
    text: str = field(default="", compare=False)  # of the steps

    @property
    def hand_written(self) -> bool:
        return self.steps is None

    def roots(self) -> list[ir.Node]:
        """Its rules and statements."""
        rules = [self.fallback.also_when if self.fallback else None, *self.formats.values()]
        return [*(rule.expr for rule in rules if rule), *(self.steps or ())]


@record
class Difference:
    """A known difference from the vendor's op."""

    what: tuple[str, ...]
    reason: str
    route: Route | None
    when: Rule | None


class TargetDtype(StrEnum):
    """Which dtypes a variant's target may have."""

    SAME = "same"
    CASTABLE = "castable"
    ANY = "any"


@record
class Variant:
    """What the spec says under `out` or `inplace`, beside the name."""

    dtype: TargetDtype
    own_keys: frozenset[str] = frozenset()  # those that it gives itself and does not inherit, such as `op_api`


@record
class Form:
    """One function of the op table: an overload, or its out= or in-place variant."""

    op: str  # "add_" for an in-place variant
    overload: str  # "" for the unnamed one
    kind: FormKind
    params: tuple[Input, ...]  # with the out= targets
    checks: tuple[Check, ...]  # in the order that they run: enum values, unsupported modes, the spec's own
    target_checks: tuple[Check, ...]
    op_api: Backend | None
    acl_op: Backend | None
    versions: tuple[Version, Version]
    exposed: bool
    differences: tuple[Difference, ...]
    variant: Variant | None = None  # None for the functional form

    @property
    def name(self) -> str:
        return f"{self.op}.{self.overload}" if self.overload else self.op

    @property
    def function_name(self) -> str:
        """In C++."""
        return f"{self.op}_out" if self.kind is FormKind.OUT else self.op

    @property
    def hidden_op(self) -> str:
        """The op that does the work, if this one returns its inputs."""
        return f"_{self.op}_kernel"

    @property
    def backends(self) -> dict[Route, Backend]:
        both = {Route.OP_API: self.op_api, Route.ACL_OP: self.acl_op}
        return {route: backend for route, backend in both.items() if backend}


@record
class Gradient:
    """The gradients of a group of inputs."""

    inputs: tuple[str, ...]  # "_" skips a result
    value: Expr | ir.OpCall
    text: str = field(compare=False)


def needs_grad(name: str) -> ir.Var:
    """`needs_grad(input)` in a gradient."""
    return ir.Var(types.BOOL, ir.NEEDS_GRAD + name, types.BOOL)


@record
class Overload:
    """One signature of an op, with its out= and in-place variants."""

    name: str
    doc: str
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    named_outputs: bool
    lets: Mapping[str, Rule]  # with the dimensions, each read from the inputs
    dimensions: Mapping[str, tuple[Datum, ...]]  # with the sizes worth testing
    where: tuple[Rule, ...]
    forms: tuple[Form, ...]
    reference: Code | Literal["aten"] | None
    oracle: Code | Literal["aten"] | None
    prepare: Code | None
    canonical: Code | None
    tolerance: Mapping[str, Tolerance]  # by output, or for "*"
    examples: tuple[ExampleCall, ...]
    backward: tuple[Gradient, ...]
    unsupported: tuple[KeptAtDefault | RefusedMode, ...] = ()  # the forms' checks are made from these too

    def values(self) -> ir.Values:
        return ir.Values({name: rule.expr for name, rule in self.lets.items()})

    def optional_sources(self, dimension: str) -> list[ir.Var]:
        """The optional inputs that a dimension is read from. There are none if a required input has it."""
        read = (node.name for node in ir.walk([self.lets[dimension].expr]) if isinstance(node, ir.Var))
        optional = {each.name: each.var for each in self.inputs if each.type.optional}
        return [optional[name] for name in dict.fromkeys(read) if name in optional]

    def tensors(self) -> list[Input | Output]:
        return [*(each for each in self.inputs if each.type.base is BaseType.TENSOR), *self.outputs]

    def outputs_with_gradient(self) -> list[str]:
        """The outputs whose gradient the backward reads."""
        read = set(ir.reads(gradient.value for gradient in self.backward))
        read -= {each.name for each in self.inputs} | {output.name for output in self.outputs}
        return [output.name for output in self.outputs if f"grad_{output.name}" in read]

    def roots(self, *, steps: bool = True) -> list[ir.Node]:
        """Every rule and statement of the spec that the contract evaluates."""
        rules: list[Rule | None] = [*self.lets.values(), *self.where]
        for output in self.outputs:
            rules += [output.shape, output.dtype, output.present_if, output.written_if]
        roots: list[ir.Node] = [rule.expr for rule in rules if rule]
        for each in self.inputs:
            roots += each.domain.rules
        for form in self.forms:
            roots += [ir.Require(check.rule.expr, check.message, span=check.rule.span) for check in form.checks]
            if steps:
                roots += [root for backend in form.backends.values() for root in backend.roots()]
        return roots


@record
class Op:
    """All that one spec says."""

    name: str
    span: Span = field(compare=False)  # of its name; `span.source` is the spec file
    doc: str
    aten: bool
    overloads: tuple[Overload, ...]
    kernels: Mapping[str, Kernel]  # those that its steps launch
    callees: Mapping[str, Op]  # ops that its steps or gradients call
    waivers: Mapping[str, Waiver]  # by the warning's name

    def forms(self) -> list[tuple[Overload, Form]]:
        return [(overload, form) for overload in self.overloads for form in overload.forms]

    def all_callees(self) -> list[Op]:
        """The ops that it calls, directly or not."""
        found: dict[str, Op] = {}
        pending = list(self.callees.values())
        for callee in pending:
            if callee.name not in found:
                found[callee.name] = callee
                pending += callee.callees.values()
        return list(found.values())

    def function_names(self) -> list[str]:
        """A variant's name, `add_` or `add_out`, may be another op's too. So may that of a hidden op."""
        names = {form.function_name for _, form in self.forms()}
        names |= {form.hidden_op for overload, form in self.forms() if any(output.alias for output in overload.outputs)}
        return sorted(names)

    def find(self, name: str) -> tuple[Overload, Form]:
        return next((overload, form) for overload, form in self.forms() if form.name == name)


def schema(overload: Overload, form: Form, *, for_table: bool) -> str:
    """The op table keeps upstream's schema, which may leave a mutation unannotated. PyTorch needs it annotated."""
    annotated = [
        param.name for param in form.params if param.target or param.type.annotated or (param.mutated and not for_table)
    ]
    letters = {name: chr(ord("a") + index) for index, name in enumerate(annotated)}
    first_default = 0
    if for_table:
        # op-plugin writes the table's defaults into C++ declarations, where none may come before a required parameter.
        first_default = 1 + max(index for index, param in enumerate(overload.inputs) if not param.default)
    params: list[str] = []
    for index, param in enumerate(form.params):
        if param.keyword and "*" not in params:
            params.append("*")
        default = f"={param.default_text}" if param.default_text and index >= first_default else ""
        params.append(f"{param.type.spelled(letters.get(param.name, ''))} {param.name}{default}")
    return f"{form.name}({', '.join(params)}) -> {_schema_results(overload, form, letters)}"


def _schema_results(overload: Overload, form: Form, letters: Mapping[str, str]) -> str:
    if form.kind is FormKind.FUNCTIONAL:
        results = ["Tensor" for _ in overload.outputs]
    else:
        results = [param.type.spelled(letters[param.name]) for param in form.params if param.target]
    if overload.named_outputs and form.kind is not FormKind.INPLACE:
        results = [f"{result} {output.name}" for result, output in zip(results, overload.outputs, strict=True)]
    return results[0] if len(results) == 1 else f"({', '.join(results)})"
