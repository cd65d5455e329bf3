"""The tests that a call must pass, in order. The contract and the extension's guard both print these statements."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from opspec.model import ir, types
from opspec.model.op import Check, Domain, Form, Overload


def requirements(checks: Iterable[Check]) -> list[ir.Statement]:
    return [ir.Require(check.rule.expr, check.message) for check in checks]


def admission(overload: Overload, form: Form) -> list[ir.Statement]:
    """The checks come first, since the domain's rules may rely on them."""
    return [*requirements(form.checks), *_domain(overload), *requirements(form.target_checks)]


def _domain(overload: Overload) -> Iterator[ir.Statement]:
    # Dimensions are read from the inputs' shapes, so every rank is settled before any of them.
    for input in overload.inputs:
        if input.domain.rank and input.domain.rank != (0, False):
            yield ir.ExpectRank(input.var, *input.domain.rank)
    for input in overload.inputs:
        domain = input.domain
        shape, target, low, high = (
            rule.expr if rule else None for rule in (domain.shape, domain.broadcasts_to, domain.min, domain.max)
        )
        dtypes = allowed_dtypes(domain)
        if shape or dtypes or target:
            yield ir.ExpectTensor(input.var, shape, dtypes, target)
        if low or high:
            yield ir.ExpectRange(input.var, low, high)
    for rule in overload.where:
        yield ir.Require(rule.expr, (f"the call is outside the op's domain: {rule.text}",), "domain")


def allowed_dtypes(domain: Domain) -> ir.ListOf | None:
    """None where any dtype will do."""
    items = (domain.dtype.expr,) if domain.dtype else tuple(ir.Const(types.DTYPE, name) for name in domain.dtypes)
    return ir.ListOf(types.Type("list", "dtype"), items) if items else None


def overlap_checks(overload: Overload, form: Form) -> list[ir.Statement]:
    """A test of each out= or in-place target against every other tensor argument."""
    tensors = [param for param in form.params if param.type.base == "Tensor"]
    targets = [param for param in tensors if param.target]
    checks: list[ir.Statement] = []
    for target, output in zip(targets, overload.outputs, strict=False):
        read = tuple(param.var for param in tensors if not param.written_to)
        written = tuple(param.var for param in tensors if param.written_to and param.name != target.name)
        checks.append(ir.CheckOverlap(target.var, output.shape.expr if form.kind == "out" else None, read, written))
    return checks
