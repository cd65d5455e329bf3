"""The inputs and outputs of a checked op."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import field
from enum import StrEnum

from opspec.diagnostics import Span
from opspec.lang import ir, types
from opspec.lang.ir import Expr, Rule
from opspec.lang.records import record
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
    def is_unused(self) -> bool:
        """Whether the spec says outright that it is never present, or never written."""
        never = ir.Const(types.BOOL, False)
        return any(rule is not None and rule.expr == never for rule in (self.present_if, self.written_if))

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
