"""Checks what each input may be: its shape, dtypes and range."""

from __future__ import annotations

import graphlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from opspec.diagnostics import fault, suggest
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.check.conversions import built
from opspec.lang.check.lists import Part, joined
from opspec.lang.check.scopes import Names
from opspec.lang.text import Text
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.check.dimensions import Dimensions, first_tensor
from opspec.spec.check.python_code import check_on_device
from opspec.spec.model.tensors import Domain, Input
from opspec.spec.read.nodes import Items, Table
from opspec.target.dtypes import DTYPES, find_dtype


def check_domains(
    inputs: Sequence[Input], fields: Mapping[str, Table], dimensions: Dimensions, scope: Names
) -> list[Input]:
    """The inputs, completed with the fields that hold rules."""
    by_name = {each.name: each for each in inputs}
    stated = {each.name: _domain(each, fields[each.name], dimensions, scope) for each in inputs}
    completed = [_completed(each, fields[each.name], by_name, stated, scope) for each in inputs]
    with scope.report:
        _refuse_cycles(completed, dimensions.names, scope)
    return completed


def _completed(
    param: Input, table: Table, inputs: Mapping[str, Input], stated: Mapping[str, Domain], scope: Names
) -> Input:
    domain = stated[param.name]
    like = table.text("like")
    if like:
        with scope.report:
            domain = _with_defaults(domain, _domain_like(like, inputs, stated, scope))
    return replace(
        param,
        domain=domain,
        stated_domain=stated[param.name],
        like=like.value if like else None,
        mutated=_mutated(param, table, scope),
        on_device=check_on_device(table, scope, list(inputs)),
    )


def _rule(table: Table, key: str, wanted: types.Type, scope: Names) -> ir.Rule | None:
    """Tests draw inputs from these rules before any check has run, so no check guards them."""
    return scope.optional_rule(table.entries.get(key), wanted, guarded=False)


def _mutated(param: Input, table: Table, scope: Names) -> ir.Rule | None:
    rule = _rule(table, "mutated", types.BOOL, scope)
    if rule is None:
        return ir.Rule(ir.TRUE, "true", param.span) if param.type.annotated else None
    return None if rule.expr == ir.Const(types.BOOL, False) else rule


def _domain(param: Input, table: Table, dimensions: Dimensions, scope: Names) -> Domain:
    bound_type = types.INT if param.type.base in (BaseType.INT, BaseType.SYM_INT) else types.SCALAR
    domain = Domain(
        broadcasts_to=_rule(table, "broadcasts_to", types.INTS, scope),
        min=_rule(table, "min", bound_type, scope),
        max=_rule(table, "max", bound_type, scope),
        length=_rule(table, "length", types.INT, scope),
        each_like=_rule(table, "each_like", types.TENSORS, scope),
    )
    if param.type.base is not BaseType.TENSOR:
        return domain
    with scope.report:
        domain = _with_shape(domain, param, table, dimensions, scope)
    return _with_dtypes(domain, table, scope)


def _with_shape(domain: Domain, param: Input, table: Table, dimensions: Dimensions, scope: Names) -> Domain:
    node = table.entries.get("shape")
    if not isinstance(node, Items):
        return replace(domain, shape=_rule(table, "shape", types.INTS, scope))
    pattern = dimensions.pattern(param.name)
    shape: ir.Expr = ir.ListOf(types.INTS, (), span=node.span)
    if pattern:
        parts = [Part(item.value, item.unpacked) for item in pattern]
        shape = joined(parts, node.span, "give the items one type")
    return replace(domain, shape=ir.Rule(shape, dimensions.pattern_text(param.name), node.span), pattern=pattern)


def _with_dtypes(domain: Domain, table: Table, scope: Names) -> Domain:
    """`dtype` is a list of names, or a rule. A rule that is a constant counts as a list of one."""
    if not isinstance(table.entries.get("dtype"), Items):
        rule = _rule(table, "dtype", types.DTYPE, scope)
        if rule and isinstance(rule.expr, ir.Const):
            return replace(domain, dtypes=(str(rule.expr.value),))
        return replace(domain, dtype=rule)
    dtypes = []
    for item in table.texts("dtype"):
        with scope.report:
            dtype = find_dtype(item.value)
            if dtype is None:
                message = f"no dtype is named `{item.value}`"
                raise fault("unknown-dtype", message, item.span, suggest(item.value, DTYPES))
            dtypes.append(dtype)
    return replace(domain, dtypes=tuple(dict.fromkeys(dtypes)))


def _domain_like(like: Text, inputs: Mapping[str, Input], stated: Mapping[str, Domain], scope: Names) -> Domain:
    """The very shape and dtype of a required input. An optional one may be absent, so it lends its rules instead."""
    tensors = [name for name, each in inputs.items() if each.type.base is BaseType.TENSOR]
    if like.value not in tensors:
        scope.lookup(like.value)  # it says no more of an input whose own fault has been reported
        raise fault("unknown-name", f"no tensor input is named `{like.value}`", like.span, suggest(like.value, tensors))
    model = inputs[like.value]
    if model.type.optional or model.type.optional_items:
        return stated[model.name]
    tensor = first_tensor(model)
    spelled = f"{model.name}[0]" if model.type.is_list else model.name
    return Domain(
        shape=ir.Rule(built(BuiltinName.SHAPE, tensor), f"{spelled}.shape", like.span),
        dtype=ir.Rule(built(BuiltinName.DTYPE, tensor), f"{spelled}.dtype", like.span),
    )


def _with_defaults(domain: Domain, defaults: Domain) -> Domain:
    if not (domain.shape or domain.broadcasts_to):
        domain = replace(domain, shape=defaults.shape, pattern=defaults.pattern, broadcasts_to=defaults.broadcasts_to)
    if not (domain.dtypes or domain.dtype):
        domain = replace(domain, dtypes=defaults.dtypes, dtype=defaults.dtype)
    return domain


def _refuse_cycles(inputs: Sequence[Input], dimensions: Collection[str], scope: Names) -> None:
    """Tests draw the dimensions first and then each input from its rules, so those must have an order."""
    needs = {each.name: ir.reads(each.domain.rules) for each in inputs}
    if not any(needs.values()):
        return
    needs |= {name: ir.reads([rule.expr]) for name, rule in scope.lets.items() if name not in dimensions}
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        _, cycle = error.args
        span = next(each.span for each in inputs if each.name in cycle)
        message = f"these inputs' rules depend on one another: {' -> '.join(cycle)}"
        advice = "name the dimension in a shape pattern, or move the rule to `where`"
        raise fault("cycle", message, span, advice) from None
