"""The tests that a call must pass, in order. The contract and the extension's guard both print these statements."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.check.conversions import built
from opspec.runtime.contracts.kinds import FormKind
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.checks import Check
from opspec.spec.model.op import Form, Overload
from opspec.spec.model.targets import target_shape
from opspec.spec.model.tensors import Domain, Input


def requirements(checks: Iterable[Check]) -> list[ir.Statement]:
    return [ir.Require(check.rule.expr, check.message, code=check.code, span=check.rule.span) for check in checks]


def admission(overload: Overload, form: Form) -> list[ir.Statement]:
    """The checks come first, since the domain's rules may rely on them."""
    return [*requirements(form.checks), *_domain(overload), *requirements(form.target_checks)]


def _domain(overload: Overload) -> Iterator[ir.Statement]:
    for param in overload.inputs:
        if param.on_host:
            yield _when_given(param, _on_host(param))
    # Dimensions are read from the inputs' shapes, so every rank is settled before any of them.
    for param in overload.inputs:
        rank = param.domain.rank
        if rank and (rank.least > 0 or rank.exactly):
            yield ir.ExpectRank(param.var, least=rank.least, exactly=rank.exactly, span=param.span)
    for param in overload.inputs:
        yield from (_when_given(param, statement) for statement in _list_checks(param))
        yield from _shape_and_dtype(param)
        yield from _range(overload, param)
    for rule in overload.where:
        message = f"the call is outside the op's domain: {rule.text}"
        yield ir.Require(rule.expr, (message,), ir.Refusal.DOMAIN, span=rule.span)


def _expr(rule: ir.Rule | None) -> ir.Expr | None:
    return rule.expr if rule else None


def _given(param: Input) -> ir.Var:
    return replace(param.var, type=param.var.type.required)


def _when_given(param: Input, statement: ir.Statement) -> ir.Statement:
    if param.type.optional:
        statement = ir.If(ir.IsNone(types.BOOL, param.var, negated=True), (statement,), ())
    return ir.placed(statement, param.span)


def _on_host(param: Input) -> ir.Statement:
    return ir.Require(built(".is_cpu", _given(param)), (f"{param.name} must be a CPU tensor",), ir.Refusal.DOMAIN)


def _list_checks(param: Input) -> Iterator[ir.Statement]:
    """Those of `length` and `each_like`."""
    domain = param.domain
    if not domain.length and not domain.each_like:
        return
    items = _given(param)
    lengths = [domain.length.expr] if domain.length else []
    if domain.each_like:
        lengths.append(built(BuiltinName.LEN, domain.each_like.expr))
    for wanted in lengths:
        length = built(BuiltinName.LEN, items)
        message = (f"{param.name} must have ", wanted, " items, but has ", length)
        yield ir.Require(built(BuiltinName.EQUAL, length, wanted), message, ir.Refusal.DOMAIN)
    if domain.each_like and not param.type.optional_items:
        index = ir.Var(types.INT, f"{param.name.strip('_')}_item_index", types.INT)
        own, model = (built(BuiltinName.ITEM, tensors, index) for tensors in (items, domain.each_like.expr))
        body = []
        for key, words in ((BuiltinName.SHAPE, ("have the shape", "has")), (BuiltinName.DTYPE, ("be", "is"))):
            found, wanted = built(key, own), built(key, model)
            text = (f"{param.name}[", index, f"] must {words[0]} ", wanted, f", but {words[1]} ", found)
            body.append(ir.Require(built(BuiltinName.EQUAL, found, wanted), text, ir.Refusal.DOMAIN))
        yield ir.For(index.name, built(BuiltinName.RANGE, built(BuiltinName.LEN, items)), tuple(body))


def _shape_and_dtype(param: Input) -> Iterator[ir.Statement]:
    domain, dtypes = param.domain, allowed_dtypes(param.domain)
    if dtypes:
        dtypes = ir.placed(dtypes, param.span)
    if domain.shape or domain.broadcasts_to or dtypes:
        shape, broadcasts_to = _expr(domain.shape), _expr(domain.broadcasts_to)
        yield ir.ExpectTensor(param.var, shape=shape, dtypes=dtypes, broadcasts_to=broadcasts_to, span=param.span)


def _range(overload: Overload, param: Input) -> Iterator[ir.Statement]:
    """One test for the bounds that always apply, and one under its condition for each other."""
    low, high = _expr(param.domain.min), _expr(param.domain.max)
    conditional = []
    if low and (test := _applies(overload, low)):
        conditional.append(ir.If(test, (ir.ExpectRange(param.var, low, None, span=param.span),), (), span=param.span))
        low = None
    if high and (test := _applies(overload, high)):
        conditional.append(ir.If(test, (ir.ExpectRange(param.var, None, high, span=param.span),), (), span=param.span))
        high = None
    if low or high:
        yield ir.ExpectRange(param.var, low, high, span=param.span)
    yield from conditional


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
                _joined(
                    ir.Connective.OR,
                    [ir.IsNone(types.BOOL, source, negated=True, span=source.span) for source in sources],
                )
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
        if target.type.is_list:
            continue  # as with ATen's foreach ops, a test of every pair of items would cost more than the op
        read = tuple(param.var for param in tensors if not param.written_to)
        written = tuple(param.var for param in tensors if param.written_to and param.name != target.name)
        resized_to = target_shape(output, target.var) if form.kind is FormKind.OUT else None
        checks.append(ir.CheckOverlap(target.var, shape=resized_to, read=read, written=written, span=target.span))
    return checks
