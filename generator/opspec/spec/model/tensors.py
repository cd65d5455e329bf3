"""The inputs and outputs of a checked op."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import field

from opspec.diagnostics import Span
from opspec.lang import ir, types
from opspec.lang.ir import Expr, Rule
from opspec.lang.records import record
from opspec.runtime.backports import StrEnum
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.kernel import Code
from opspec.spec.model.schema import SchemaType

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
class OnDevice:
    """Where a tensor on the device holds something other than its values, and what that is."""

    when: Rule | None
    holds: str
    value: Code | None  # None where nothing converts to it, as for the device's own random bits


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
    length: Rule | None = None  # of a list
    each_like: Rule | None = None  # a list of tensors, whose length, shapes and dtypes this one has

    @property
    def rank(self) -> Rank | None:
        if self.pattern is None:
            return None
        singles = sum(not item.unpacked for item in self.pattern)
        return Rank(singles, exactly=singles == len(self.pattern))

    @property
    def rules(self) -> list[Expr]:
        rules = (self.shape, self.broadcasts_to, self.dtype, self.min, self.max, self.length, self.each_like)
        return [rule.expr for rule in rules if rule]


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
    takes_number: bool = False  # a Python number may stand for the tensor, and then promotes as numbers do
    on_host: bool = False  # it is a CPU tensor, whatever the device of the others
    respelled: str | None = None  # its name in the op table, if rules cannot spell that

    @property
    def schema_name(self) -> str:
        return self.respelled or self.name

    @property
    def var(self) -> ir.Var:
        return ir.Var(self.type.rule_type, self.name, self.type.rule_type, span=self.span)

    @property
    def written_to(self) -> bool:
        return self.target or self.mutated is not None

    @property
    def is_on_device(self) -> bool:
        """Whether it is always there, as one tensor on the op's device."""
        return self.is_plain_tensor and not self.cpu_scalar and not self.on_host

    @property
    def is_plain_tensor(self) -> bool:
        return self.type.base is BaseType.TENSOR and not self.type.is_list and not self.type.optional


@record
class Each:
    """`for: name in source`: a list of tensors has an item for each turn, and its rules may read the name."""

    name: str
    source: Rule


TENSOR_RESULT = SchemaType(BaseType.TENSOR)


@record
class Output:
    """A result of an op: a tensor, a list of tensors, or a number."""

    name: str
    span: Span = field(compare=False)
    shape: Rule | None  # None for a number, and where it is that of the tensor which the steps assign
    dtype: Rule | None
    present_if: Rule | None = None
    absent: Absent = Absent.NONE
    written_if: Rule | None = None
    alias: str | None = None  # the input or the earlier output that is returned in its place
    on_device: OnDevice | None = None
    doc: str = ""
    differentiable: bool = True
    like: str | None = None  # the input or earlier output that gave the shape and dtype, where they were not stated
    type: SchemaType = TENSOR_RESULT
    each: Each | None = None  # of a list, unless the steps assign it
    value: Rule | None = None  # of a number, unless the steps assign it
    strides: Rule | None = None  # None for a contiguous tensor
    left_out_by_steps: bool = False  # it is None on the paths that do not assign it

    @property
    def is_number(self) -> bool:
        return self.type.base is not BaseType.TENSOR

    @property
    def from_steps(self) -> bool:
        """Whether the rules leave some of it to the steps, which must then assign it."""
        if self.is_number:
            return self.value is None
        return self.shape is None or self.dtype is None

    @property
    def rule_type(self) -> types.Type:
        required = self.type.rule_type.required
        return required.or_none if self.may_be_none else required

    @property
    def may_be_none(self) -> bool:
        return self.left_out_by_steps or (self.present_if is not None and self.absent is Absent.NONE)

    @property
    def rules(self) -> list[Expr]:
        source = self.each.source if self.each else None
        rules = (source, self.shape, self.dtype, self.strides, self.value, self.present_if, self.written_if)
        return [rule.expr for rule in rules if rule]

    @property
    def is_unused(self) -> bool:
        """Whether the spec says outright that it is never present, or never written."""
        never = ir.Const(types.BOOL, False)
        return any(rule is not None and rule.expr == never for rule in (self.present_if, self.written_if))

    @property
    def allocated_shape(self) -> Expr | None:
        """The shape, or that of the placeholder where a tensor stands for an absent output."""
        if self.shape is None:
            return None
        if self.present_if is None or self.may_be_none:
            return self.shape.expr
        span = self.present_if.span
        sizes = (ir.Const(types.INT, 0, span=span),) if self.absent is Absent.EMPTY else ()
        placeholder = ir.ListOf(types.INTS, sizes, span=span)
        return ir.Conditional(types.INTS, self.present_if.expr, self.shape.expr, placeholder, span=span)


def holders(outputs: Sequence[Output], params: Sequence[Input]) -> dict[str, ir.Var]:
    """The variable that holds each output in a form's steps: a target, what it is an alias of, or itself."""
    targets = [param.var for param in params if param.target]
    if targets:
        return {output.name: target for output, target in zip(outputs, targets, strict=True)}
    held = {}
    for output in outputs:
        held_type = types.TENSOR if output.alias else output.rule_type
        held[output.name] = ir.Var(held_type, output.alias or output.name, held_type, span=output.span)
    return held
