"""Translates the C++ function of one entry of the table."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass

from opspec.importer.cpp.construction import coerced, rule_type
from opspec.importer.cpp.conversions import expect
from opspec.importer.cpp.frames import Frame
from opspec.importer.cpp.guards import Releases
from opspec.importer.cpp.hand_overs import Caller, cpp_name
from opspec.importer.cpp.inlining import run_body
from opspec.importer.cpp.library import Library
from opspec.importer.cpp.sources import Function
from opspec.importer.cpp.translator import DispatchedCall, Note, Translator
from opspec.importer.cpp.values import Aggregate, Term, Value
from opspec.importer.failure import Untranslatable
from opspec.importer.passes.body import Body, statements_in
from opspec.importer.signatures import Schema
from opspec.importer.table import TableEntry
from opspec.lang import ir, types
from opspec.runtime.contracts.kinds import FormKind


@dataclass(frozen=True, eq=False, kw_only=True)
class Adapter:
    """Each way through its body ends in a `Finish` with the results, hands the call over, or raises."""

    entry: TableEntry
    body: Body
    notes: tuple[Note, ...]
    releases: Releases
    source: Function | None = None  # None if the vendor's generator writes it
    dispatched: tuple[DispatchedCall, ...] = ()


def translate_adapter(
    entry: TableEntry, library: Library, write: Callable[[Translator], None], source: Function | None = None
) -> Adapter:
    """`write` translates the function's body, with its frame in place."""
    caller = Caller(
        schema=entry.schema,
        route=entry.route,
        has_acl_op=entry.acl_op,
        is_aten=entry.aten,
        internal_formats=entry.internal_formats,
    )
    library.steps = 0
    translator = Translator(library, caller)
    flow = translator.flow
    frame = Frame(finish=lambda value: flow.end(ir.Finish(_results(entry.schema, value))), is_last=True)
    if source is not None:
        frame.home, frame.result = source.home, source.result
        translator.active.append(source)
        translator.releases &= source.home.releases
    with translator.within(ChainMap(), frame):
        write(translator)
    flow.body.block = tuple(flow.path.block)
    if not any(isinstance(each, ir.Finish | ir.FallBack | ir.Effect) for each in statements_in(flow.body.block)):
        raise Untranslatable("it raises for every call", source.span if source else None)
    return Adapter(
        entry=entry,
        body=flow.body,
        notes=tuple(translator.notes),
        releases=translator.releases,
        source=source,
        dispatched=tuple(translator.dispatched),
    )


def _results(schema: Schema, value: Value) -> tuple[ir.Expr, ...]:
    """A variant returns the caller's tensors, whatever its C++ says."""
    if schema.kind is not FormKind.FUNCTIONAL or not schema.returns:
        return ()
    items = value.items if isinstance(value, Aggregate) and len(schema.returns) > 1 else (value,)
    if len(items) != len(schema.returns):
        raise Untranslatable(f"it returns {len(items)} values, but its schema has {len(schema.returns)}")
    results = []
    for item, returned in zip(items, schema.returns, strict=True):
        kind = returned.type.rule_type
        may_be_undefined = isinstance(item, Term) and item.type.optional and kind.required == types.TENSOR
        results.append(expect(item, kind.or_none if may_be_undefined else kind).expr)
    return tuple(results)


def hand_written(entry: TableEntry, library: Library, *, skips_statements: bool = False) -> Adapter:
    function = entry.function or find_function(entry, library)

    def write(translator: Translator) -> None:
        translator.skips_statements = skips_statements
        run_function(translator, function, entry.schema)

    return translate_adapter(entry, library, write, function)


def run_function(translator: Translator, function: Function, schema: Schema) -> None:
    for declared, argument in zip(function.parameters, schema.arguments, strict=True):
        for name in declared.names:
            translator.declare(name, coerced(translator, Term(argument.var), declared.type), declared.type)
    assert function.body is not None
    run_body(translator, function.body)


def find_function(entry: TableEntry, library: Library) -> Function:
    name = cpp_name(entry.schema)
    names = (f"{name}_symint", name) if entry.symint else (name,)
    release = min(max(library.release, entry.releases.first), entry.releases.last)
    for function in (each for spelling in names for each in library.program.functions.named(spelling)):
        is_there = function.body and function.home.namespaces == (entry.route,) and release in function.home.releases
        if is_there and takes_arguments(function, entry.schema, library):
            return function
    raise Untranslatable(f"no function of `{entry.route}` has its name and its parameters' types")


def takes_arguments(function: Function, schema: Schema, library: Library) -> bool:
    translator = Translator(library)
    with translator.within(ChainMap(), Frame(home=function.home)):
        known = [rule_type(translator, parameter.type) for parameter in function.parameters]
    return [each and each.type for each in known] == [argument.type.rule_type for argument in schema.arguments]
