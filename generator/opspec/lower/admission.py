"""The tests that a call must pass, in order. The contract and the extension's guard both print these statements."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from opspec.lang import ir, types
from opspec.runtime.contracts.kinds import FormKind
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.op import Check, Domain, Form, Input, Overload, Rank


def requirements(checks: Iterable[Check]) -> list[ir.Statement]:
    return [ir.Require(check.rule.expr, check.message, span=check.rule.span) for check in checks]


def admission(overload: Overload, form: Form) -> list[ir.Statement]:
    """The checks come first, since the domain's rules may rely on them."""
    return [*requirements(form.checks), *_domain(overload), *requirements(form.target_checks)]


def _domain(overload: Overload) -> Iterator[ir.Statement]:
    # Dimensions are read from the inputs' shapes, so every rank is settled before any of them.
    for input in overload.inputs:
        if input.domain.rank and input.domain.rank != Rank(0, exactly=False):
            yield ir.ExpectRank(input.var, input.domain.rank.least, input.domain.rank.exactly, span=input.span)
    for input in overload.inputs:
        domain = input.domain
        shape, target, low, high = (
            rule.expr if rule else None for rule in (domain.shape, domain.broadcasts_to, domain.min, domain.max)
        )
        dtypes = allowed_dtypes(domain)
        if dtypes:
            dtypes = ir.placed(dtypes, input.span)
        if shape or dtypes or target:
            yield ir.ExpectTensor(input.var, shape, dtypes, target, span=input.span)
        yield from _range(overload, input, low, high)
    for rule in overload.where:
        yield ir.Require(
            rule.expr, (f"the call is outside the op's domain: {rule.text}",), ir.Refusal.DOMAIN, span=rule.span
        )


def _range(overload: Overload, input: Input, low: ir.Expr | None, high: ir.Expr | None) -> Iterator[ir.Statement]:
    low_test, high_test = (_applies(overload, bound) if bound else None for bound in (low, high))
    always = (None if low_test else low, None if high_test else high)
    if any(always):
        yield ir.ExpectRange(input.var, *always, span=input.span)
    if low_test:
        yield ir.If(low_test, (ir.ExpectRange(input.var, low, None, span=input.span),), (), span=input.span)
    if high_test:
        yield ir.If(high_test, (ir.ExpectRange(input.var, None, high, span=input.span),), (), span=input.span)


def _applies(overload: Overload, bound: ir.Expr) -> ir.Expr | None:
    """When a bound applies, if not always: one that reads a dimension of absent inputs has no value.

    A bound that names such an input itself has dealt with its absence.
    """
    assignments = list(overload.values().needed_by(bound))
    named = ir.reads([bound, *(each for each in assignments if each.name not in overload.dimensions)])
    tests: list[ir.Expr] = []
    for dimension in (each.name for each in assignments if each.name in overload.dimensions):
        sources = overload.optional_sources(dimension)
        if sources and not any(source.name in named for source in sources):
            tests.append(
                _joined(ir.Connective.OR, [ir.IsNone(types.BOOL, source, True, span=source.span) for source in sources])
            )
    return _joined(ir.Connective.AND, tests) if tests else None


def _joined(operator: ir.Connective, operands: list[ir.Expr]) -> ir.Expr:
    return operands[0] if len(operands) == 1 else ir.Logic(types.BOOL, operator, tuple(operands), span=operands[0].span)


def allowed_dtypes(domain: Domain) -> ir.ListOf | None:
    """None where any dtype will do."""
    items = (domain.dtype.expr,) if domain.dtype else tuple(ir.Const(types.DTYPE, name) for name in domain.dtypes)
    return ir.ListOf(types.DTYPES, items) if items else None


def overlap_checks(overload: Overload, form: Form) -> list[ir.Statement]:
    """A test of each out= or in-place target against every other tensor argument."""
    tensors = [param for param in form.params if param.type.base is BaseType.TENSOR]
    targets = [param for param in tensors if param.target]
    checks: list[ir.Statement] = []
    for target, output in zip(targets, overload.outputs, strict=False):
        read = tuple(param.var for param in tensors if not param.written_to)
        written = tuple(param.var for param in tensors if param.written_to and param.name != target.name)
        checks.append(
            ir.CheckOverlap(
                target.var, output.shape.expr if form.kind is FormKind.OUT else None, read, written, span=target.span
            )
        )
    return checks
