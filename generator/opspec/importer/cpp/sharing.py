"""Translates a helper once, into a rule function that every adapter calls.

A helper is translated in its caller instead if a rule function could not say it, as when it assigns its parameters, or
if that would hide what a spec states for itself: the allocation of a result, or a fallback.
"""

from __future__ import annotations

import contextlib
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from opspec.importer.cpp.construction import coerced, rule_type
from opspec.importer.cpp.conversions import expect
from opspec.importer.cpp.flow import is_storable
from opspec.importer.cpp.frames import Frame
from opspec.importer.cpp.guards import Releases
from opspec.importer.cpp.inlining import run_body
from opspec.importer.cpp.invocation import Argument, Invocation
from opspec.importer.cpp.sources import Function
from opspec.importer.cpp.tensors import unpacked
from opspec.importer.cpp.translator import Note, Translator
from opspec.importer.cpp.values import NO_RESULT, Aggregate, Term, Value, is_none
from opspec.importer.failure import Untranslatable
from opspec.importer.passes.body import Body, size_of
from opspec.importer.passes.closing import DTYPE, SHAPE, Closer, Open
from opspec.importer.passes.finishing import finished_function
from opspec.importer.passes.memory import Memory
from opspec.importer.templates import substitute
from opspec.lang import ir, types
from opspec.lang.types import Type

if TYPE_CHECKING:
    from opspec.importer.cpp.library import Library

_LARGEST_INLINED = 10  # nodes, of a helper that only returns a rule


@dataclass(frozen=True)
class Shared:
    function: ir.Function
    returned: tuple[int, ...]  # the parameters that it always returns, in place of a result of its own
    results: tuple[Term, ...]  # what C++ knows of each result
    layouts: tuple[dict[str, ir.Expr], ...]  # the `.shape` and `.dtype` of each, by `params`, as far as they are known
    params: tuple[str, ...]
    is_tuple: bool
    notes: tuple[Note, ...]
    releases: Releases


def parameter_types(
    translator: Translator, function: Function, arguments: Sequence[Argument]
) -> tuple[Type, ...] | None:
    """A tensor that may be undefined makes its parameter optional."""
    if function.type_parameters:
        return None
    kinds = []
    with translator.within(ChainMap(), Frame(home=function.home)):
        for parameter, argument in zip(function.parameters, arguments, strict=True):
            known, value = rule_type(translator, parameter.type), coerced(translator, argument.value, parameter.type)
            if known is None or not isinstance(value, Term) or not parameter.names:
                return None
            if value.type.required not in (known.type.required, types.NONE):
                return None
            is_undefined = value.type.optional and not translator.flow.is_present(value.expr)
            kinds.append(known.type.or_none if is_undefined else known.type)
    return tuple(kinds)


def shared_function(library: Library, function: Function, kinds: Sequence[Type]) -> Shared | None:
    translator = Translator(library)
    flow = translator.flow
    params = [flow.body.fresh(kind, each.names[0]) for kind, each in zip(kinds, function.parameters, strict=True)]
    returned: list[Value] = []

    def finish(value: Value) -> None:
        returned.append(value)
        flow.end(ir.Return(_packed(value)))

    translator.active.append(function)
    assert function.body is not None
    try:
        with translator.within(ChainMap(), Frame(home=function.home, result=function.result, finish=finish)):
            for declared, param in zip(function.parameters, params, strict=True):
                translator.declare(declared.names[0], coerced(translator, Term(param), declared.type), declared.type)
            by_reference = [each.names[0] for each in function.parameters if each.type.is_writable_reference]
            cells = {translator.scope[name].cell for name in by_reference}
            run_body(translator, function.body)
    except Untranslatable:
        return None  # the caller meets the same fault, unless what it passes avoids that
    flow.body.block = tuple(flow.path.block)
    if cells & translator.stored or not returned:
        return None
    return _shared(library, function, translator, params, returned)


def _terms(value: Value) -> list[Term]:
    items = value.items if isinstance(value, Aggregate) else [value]
    terms = [item for item in items if isinstance(item, Term) and (is_storable(item.type) or is_none(item.expr))]
    if len(terms) < len(items) and value is not NO_RESULT:
        raise Untranslatable("a shared function cannot return this")
    return terms


def _packed(value: Value) -> ir.Expr | None:
    exprs = tuple(term.expr for term in _terms(value))
    if len(exprs) > 1:
        return ir.ListOf(types.tuple_of(expr.type for expr in exprs), exprs)
    return exprs[0] if exprs else None


def _shared(
    library: Library, source: Function, translator: Translator, params: Sequence[ir.Var], values: Sequence[Value]
) -> Shared | None:
    body = translator.flow.body
    columns = list(zip(*map(_terms, values), strict=False))
    memory = Memory(body, library.kernel)
    if any(memory.holds_allocation(term.expr) for column in columns for term in column):
        return None
    returned = tuple(params.index(column[0].expr) for column in columns if _is_always(column, params))
    if len(returned) == len(columns):
        body.block = ir.rewrite(
            body.block, lambda node: replace(node, value=None) if isinstance(node, ir.Return) else node
        )
        columns = []
    else:
        returned = ()
    results = tuple(map(_common, columns))
    if any(not is_storable(result.type) for result in results):
        return None
    writes = tuple(index for index, param in enumerate(params) if param.name in memory.written(body.block))
    names = tuple(param.name for param in params)
    layouts = tuple(_layout(body, names, position, len(results)) for position in range(len(results)))
    function = finished_function(source.name, body, params, types.of_results([each.type for each in results]), writes)
    if _says_little(function):
        return None
    is_tuple = isinstance(values[0], Aggregate)
    releases = translator.releases & source.home.releases
    return Shared(library.add(function), returned, results, layouts, names, is_tuple, tuple(translator.notes), releases)


def _layout(body: Body, params: Sequence[str], position: int, count: int) -> dict[str, ir.Expr]:
    closer, layout = Closer(body, params), {}
    for attribute in (SHAPE, DTYPE):

        def at(statement: ir.Statement, attribute: str = attribute) -> ir.Expr | bool | None:
            if not isinstance(statement, ir.Return) or statement.value is None:
                return False
            value = (
                statement.value.items[position]
                if count > 1 and isinstance(statement.value, ir.ListOf)
                else statement.value
            )
            if value.type.required != types.TENSOR:
                raise Open
            return closer.described_if_there(value, attribute)

        with contextlib.suppress(Open):
            if known := closer.over_ways(body.block, at):
                layout[attribute] = known
    return layout


def _is_always(column: Sequence[Term], params: Sequence[ir.Var]) -> bool:
    first = column[0].expr
    return first.type == types.TENSOR and first in params and all(term.expr == first for term in column)


def _common(column: Sequence[Term]) -> Term:
    """One result of every `return`. Only its type counts, and not its rule."""
    present = [term for term in column if not is_none(term.expr)] or list(column)
    kind = present[0].type.or_none if any(term.type.optional for term in column) else present[0].type
    if any(term.type.required != kind.required for term in present):
        kind = types.VOID
    c_types = {term.passed_as for term in present}
    passed_as = c_types.pop() if len(c_types) == 1 else None
    return Term(ir.Const(kind, None), passed_as, all(term.natural for term in column))


def _says_little(function: ir.Function) -> bool:
    match function.body:
        case ():
            return True
        case (ir.Return(value=value),):
            return value is None or size_of(value) <= _LARGEST_INLINED
        case (ir.Launch(),):
            return True
    return False


def call_of(call: Invocation, shared: Shared, arguments: Sequence[Argument]) -> Value:
    translator, function = call.translator, shared.function
    translator.notes += shared.notes
    translator.releases &= shared.releases
    args = tuple(
        expect(argument.value, param.type).expr for argument, param in zip(arguments, function.params, strict=True)
    )
    expr = ir.Call(function.result, function, args)
    results: Sequence[Value]
    if function.result == types.VOID:
        call.flow.emit(ir.Effect(expr))
        results = [arguments[position].value for position in shared.returned]
    elif function.result.members:
        names = [item.expr for item in unpacked(call, expr).items if isinstance(item, Term)]
        results = [replace(result, expr=name) for result, name in zip(shared.results, names, strict=True)]
        call.flow.body.members.update(
            {name.name: (expr, index) for index, name in enumerate(names) if isinstance(name, ir.Var)}
        )
    else:
        results = [replace(shared.results[0], expr=call.flow.once(expr))]
    values = dict(zip(shared.params, args, strict=True))
    for result, layout in zip(results, shared.layouts, strict=False):
        if isinstance(result, Term) and isinstance(result.expr, ir.Var) and result.type.holds_tensors:
            call.flow.body.layouts[result.expr.name] = {key: substitute(each, values) for key, each in layout.items()}
    if shared.is_tuple:
        return Aggregate(tuple(results))
    return results[0] if results else NO_RESULT
