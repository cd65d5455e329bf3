"""C++'s lists, tables and iterators, and the algorithms on them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from opspec.importer.cpp.branching import branch
from opspec.importer.cpp.conversions import as_term, converted, expect, given, list_of
from opspec.importer.cpp.flow import Flow
from opspec.importer.cpp.hazards import OUT_OF_RANGE, note_unchecked_index
from opspec.importer.cpp.operators import operation, truth
from opspec.importer.cpp.values import (
    NO_RESULT,
    Aggregate,
    Cursor,
    Lambda,
    Lookup,
    Setting,
    Struct,
    Term,
    Value,
    constant,
    int_of,
    integer,
    type_name,
    unusable,
)
from opspec.importer.failure import Untranslatable
from opspec.importer.simplify import joined, simpler
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.types import Kind, Type

if TYPE_CHECKING:
    from opspec.importer.cpp.invocation import Invocation, Primitive


def is_list(value: Value) -> bool:
    return isinstance(value, Term) and value.type.is_list


def length_of(flow: Flow, items: Term | Aggregate) -> ir.Expr:
    if isinstance(items, Aggregate):
        return integer(len(items.items))
    listed = given(items.expr)
    short = simpler(rule("len(x)", x=flow.resolved(listed)))
    is_len = isinstance(short, ir.Apply) and short.builtin.name == BuiltinName.LEN
    return rule("len(x)", x=listed) if is_len else short


def item_of(flow: Flow, container: Value, index: Value) -> Value:
    if isinstance(container, Cursor):
        return item_of(flow, container.items, operation("+", Term(container.offset), index))
    if isinstance(container, Aggregate):
        return _chosen_item(flow, container, as_term(index))
    items, position = given(as_term(container).expr), expect(index, types.INT).expr
    if items.type == types.TENSOR:
        return Term(flow.once(rule("aten.select(x, 0, i)", x=items, i=position)))
    if not items.type.is_list:
        raise unusable(container, "a list")
    meaning = flow.resolved(items)
    is_shape = isinstance(meaning, ir.Apply) and meaning.builtin.name == BuiltinName.SHAPE
    if is_shape or (isinstance(meaning, ir.ListOf) and int_of(position) is not None):
        items = meaning
    return Term(simpler(rule("items[i]", items=items, i=position)), natural=is_shape)


def subscripted(flow: Flow, container: Value, index: Value) -> Value:
    """`container[index]`. A map of numbers gives zero for a key that it lacks."""
    if isinstance(container, Aggregate) and container.is_map and container.items:
        _, first = _entries(container)[0]
        if isinstance(first, Term) and first.type in (types.INT, types.FLOAT, types.BOOL):
            zero = replace(expect(constant(0, types.INT), first.type), passed_as=first.passed_as)
            return branch(flow, _has_key(container, index), lambda: item_of(flow, container, index), lambda: zero)
    return item_of(flow, container, index)


def _entries(table: Aggregate) -> list[tuple[Value, Value]]:
    if not table.is_map:
        return [(constant(index, types.INT), item) for index, item in enumerate(table.items)]
    return [(each.items[0], each.items[1]) for each in table.items if isinstance(each, Aggregate)]


def _chosen_item(flow: Flow, table: Aggregate, key: Term) -> Value:
    entries = _entries(table)
    if not entries:
        raise Untranslatable("an item of an empty table is read")
    if not isinstance(key.expr, ir.Const) or all(candidate != key for candidate, _ in entries):
        flow.require(_has_key(table, key), ("the table has no such key",))

    def among(position: int) -> Value:
        candidate, item = entries[position]
        if position == len(entries) - 1:
            return item
        return branch(flow, truth(operation("==", key, candidate)), lambda: item, lambda: among(position + 1))

    return among(0)


def _has_key(table: Aggregate, key: Value) -> ir.Expr:
    return _is_among([candidate for candidate, _ in _entries(table)], key)


def _is_among(candidates: list[Value], value: Value) -> ir.Expr:
    return joined(ir.Connective.OR, *(truth(operation("==", value, each)) for each in candidates))


def with_item(flow: Flow, container: Value, index: ir.Expr, value: Value) -> Value:
    position = int_of(index)
    if isinstance(container, Aggregate) and position is not None and 0 <= position < len(container.items):
        return Aggregate((*container.items[:position], value, *container.items[position + 1 :]))
    if not isinstance(container, Term) or not container.type.is_list:
        raise Untranslatable(f"assigning an item of {type_name(container)} has no translation")
    item = expect(value, container.type.item_type).expr
    meaning = flow.resolved(container.expr)
    if isinstance(meaning, ir.ListOf) and position is not None and 0 <= position < len(meaning.items):
        return Term(replace(meaning, items=(*meaning.items[:position], item, *meaning.items[position + 1 :])))
    return Term(rule("replace(items, i, item)", items=container.expr, i=index, item=item))


def sliced(start: Cursor, stop: ir.Expr) -> Value:
    if isinstance(start.items, Aggregate):
        first, last = int_of(start.offset), int_of(stop)
        if first is None or last is None:
            raise Untranslatable("a part of a table has no translation")
        return replace(start.items, items=start.items.items[first:last])
    return Term(_slice(given(start.items.expr), start.offset, stop))


def _slice(items: ir.Expr, start: ir.Expr, stop: ir.Expr | None) -> ir.Expr:
    if stop is not None and stop in (rule("len(x)", x=items), simpler(rule("len(x)", x=items))):
        stop = None
    if start == integer(0):
        return items if stop is None else rule("x[:j]", x=items, j=stop)
    return rule("x[i:]", x=items, i=start) if stop is None else rule("x[i:j]", x=items, i=start, j=stop)


def concatenated(flow: Flow, first: ir.Expr, *others: ir.Expr) -> ir.Expr:
    meaning = flow.resolved(first)
    result = meaning if isinstance(meaning, ir.ListOf) else first
    for other in others:
        result = simpler(rule("a + b", a=result, b=other))
    return result


def repeated(kind: Type, count: ir.Expr, filler: Value | None) -> Term:
    """A list with `count` equal items."""
    item = converted(filler or constant(0, types.INT), kind.item_type)
    if item is None:
        raise Untranslatable(f"a {kind} of a given length has no translation")
    length = int_of(count)
    if length is not None and length <= 16 and (listed := list_of([item] * length, kind.item_type)):
        return listed
    if kind == types.INTS:
        return Term(rule("[item] * count", item=item.expr, count=count))
    return Term(rule("[item for _ in range(count)]", item=item.expr, count=count))


def appended(flow: Flow, items: ir.Expr, item: Value) -> Term:
    if items.type == types.TENSORS and isinstance(item, Term) and item.type.optional:
        items = expect(Term(items), types.OPTIONAL_TENSORS).expr
    added = ir.ListOf(items.type, (expect(item, items.type.item_type).expr,))
    return Term(concatenated(flow, items, added))


# Methods. The receiver is the first argument.


def _append(call: Invocation) -> Value | None:
    match call.values:
        case [Aggregate() as table, item]:
            call.store(0, replace(table, items=(*table.items, item)))
        case [Term(expr=items), item] if items.type.is_list:
            call.store(0, appended(call.flow, items, item))
        case _:
            return None
    return NO_RESULT


def _changing(change: Callable[[Invocation, ir.Expr], ir.Expr | None]) -> Primitive:
    """A method that gives a list another value."""

    def method(call: Invocation) -> Value | None:
        receiver = call.values[0]
        changed = change(call, receiver.expr) if isinstance(receiver, Term) and receiver.type.is_list else None
        if changed is None:
            return None
        call.store(0, Term(changed))
        return NO_RESULT

    return method


def _resized(call: Invocation, items: ir.Expr) -> ir.Expr | None:
    _, count, *filler = call.values
    length = expect(count, types.INT).expr
    if call.name == "assign" or call.flow.resolved(items) == ir.ListOf(items.type, ()):
        return repeated(items.type, length, next(iter(filler), None)).expr
    more = repeated(items.type, rule("n - len(x)", n=length, x=items), next(iter(filler), None))
    return rule("x[:n] + more", x=items, n=length, more=more.expr)


def _assigned(call: Invocation, items: ir.Expr) -> ir.Expr | None:
    match call.values[1:]:
        case [Cursor() as start, Cursor() as stop]:
            return expect(sliced(start, stop.offset), items.type).expr
        case [Aggregate() as listed]:
            return expect(listed, items.type).expr
    return _resized(call, items)


def _inserted(call: Invocation, items: ir.Expr) -> ir.Expr | None:
    match call.values[1:]:
        case [Cursor() as place, Cursor() as start, Cursor() as stop]:
            added = expect(sliced(start, stop.offset), items.type).expr
        case [Cursor() as place, Aggregate() as listed]:
            added = expect(listed, items.type).expr
        case [Cursor() as place, Term(expr=count), item]:
            added = repeated(items.type, count, item).expr
        case [Cursor() as place, item]:
            added = ir.ListOf(items.type, (expect(item, items.type.item_type).expr,))
        case _:
            return None
    if place.offset == length_of(call.flow, Term(items)):
        return concatenated(call.flow, items, added)
    if place.offset == integer(0):
        return concatenated(call.flow, added, items)
    return rule("x[:i] + added + x[i:]", x=items, i=place.offset, added=added)


def _erased(call: Invocation, items: ir.Expr) -> ir.Expr | None:
    match call.values[1:]:
        case [Cursor() as start]:
            if int_of(start.offset) is None:
                is_inside = rule("0 <= i < len(x)", x=items, i=start.offset)
                call.flow.require(is_inside, ("index ", start.offset, f" {OUT_OF_RANGE}"))
                note_unchecked_index(call.translator)
            return rule("x[:i] + x[i + 1:]", x=items, i=start.offset)
        case [Cursor() as start, Cursor() as stop]:
            return rule("x[:i] + x[j:]", x=items, i=start.offset, j=stop.offset)
    return None


def _appended_range(call: Invocation, items: ir.Expr) -> ir.Expr | None:
    match call.values[1:]:
        case [Cursor() as start, Cursor() as stop]:
            return concatenated(call.flow, items, expect(sliced(start, stop.offset), items.type).expr)
        case [more]:
            return concatenated(call.flow, items, expect(more, items.type).expr)
    return None


def _container(call: Invocation) -> Term | Aggregate | None:
    receiver = call.values[0]
    return receiver if isinstance(receiver, Aggregate) or (isinstance(receiver, Term) and is_list(receiver)) else None


def _cursor(call: Invocation) -> Value | None:
    items = _container(call)
    if items is None:
        return None
    offset = length_of(call.flow, items) if call.name in ("end", "cend") else integer(0)
    return Cursor(items, offset, call.arguments[0].place)


def _size(call: Invocation) -> Value | None:
    items = _container(call)
    if items is None or len(call.values) > 1:
        return None
    length = Term(length_of(call.flow, items), Kind.C_UINT64, natural=True)
    return operation("==", length, constant(0, types.INT)) if call.name == "empty" else length


def _item(call: Invocation) -> Value | None:
    items = _container(call)
    if items is None:
        return None
    last = -1 if isinstance(items, Term) else len(items.items) - 1
    index = call.values[1] if call.name in ("at", "get") else constant(0 if call.name == "front" else last, types.INT)
    return item_of(call.flow, items, index)


def _lookup(container: Term | Aggregate, key: Value) -> Lookup:
    if isinstance(container, Term):
        found = rule("key in items", key=expect(key, types.INT).expr, items=given(container.expr))
    else:
        found = _has_key(container, key) if container.is_map else _is_among(list(container.items), key)
    return Lookup(found, container, as_term(key))


def _find(call: Invocation) -> Value | None:
    """The methods of sets and maps, and the algorithms of the same names."""
    match call.values:
        case [Aggregate() as table, key]:
            lookup = _lookup(table, key)
        case [Cursor() as start, Cursor() as stop, key]:
            part = sliced(start, stop.offset)
            assert isinstance(part, Term | Aggregate)
            if call.name == "count" and isinstance(part, Term):
                count = rule("len([item for item in x if item == key])", x=part.expr, key=as_term(key).expr)
                return Term(count, natural=True)
            lookup = _lookup(part, key)
        case _:
            return None
    return lookup if call.name == "find" else expect(Term(lookup.found), types.INT)


def pointed_at(flow: Flow, value: Value) -> Value:
    """`*value`. A pointer to anything else stands for the thing itself."""
    if isinstance(value, Cursor):
        return item_of(flow, value.items, Term(value.offset))
    if isinstance(value, Lookup) and isinstance(value.container, Aggregate) and value.container.is_map:
        return Struct("pair", {"first": value.key, "second": item_of(flow, value.container, value.key)})
    if isinstance(value, Lookup):
        return value.key
    if isinstance(value, Term) and value.type.optional and value.type.required != types.GENERATOR:
        # What an optional tensor holds may still be undefined.
        return value if value.type.required == types.TENSOR else replace(value, expr=given(value.expr))
    return value


# Algorithms


def _range(call: Invocation) -> tuple[Cursor, ir.Expr] | None:
    match call.values[:2]:
        case [Cursor() as start, Cursor() as stop]:
            return start, as_term(sliced(start, stop.offset)).expr
    return None


def _overwrite(call: Invocation, start: Cursor, items: ir.Expr, length: ir.Expr) -> Value:
    """Writes the items over those of a list, from an iterator on."""
    if start.place is None:
        raise Untranslatable(f"`{call.name}` writes to a list that is not a variable")
    whole = as_term(call.translator.load(start.place))
    stop = expect(operation("+", Term(start.offset), Term(length)), types.INT).expr
    parts = [items]
    if start.offset != integer(0):
        parts.insert(0, _slice(whole.expr, integer(0), start.offset))
    if stop != length_of(call.flow, whole):
        parts.append(_slice(whole.expr, stop, None))
    call.translator.store(start.place, Term(concatenated(call.flow, *parts)))
    return NO_RESULT


def _rewriting(call: Invocation) -> Value | None:
    found = _range(call)
    if found is None:
        return None
    start, items = found
    length = length_of(call.flow, Term(items))
    match call.name, call.values[2:]:
        case "copy", [Cursor() as target]:
            return _overwrite(call, target, items, length)
        case "sort", []:
            return _overwrite(call, start, rule("sorted(x)", x=items), length)
        case "reverse", []:
            return _overwrite(call, start, rule("x[::-1]", x=items), length)
        case "fill", [Term(expr=filler)]:
            return _overwrite(call, start, rule("[item] * n", item=filler, n=length), length)
        case "iota", [Term(expr=first)]:
            template = "range(n)" if first == integer(0) else "range(first, first + n)"
            return _overwrite(call, start, rule(template, first=first, n=length), length)
    return None


def _accumulated(call: Invocation) -> Value | None:
    found = _range(call)
    if found is None:
        return None
    match call.values[2:]:
        case [initial]:
            return operation("+", Term(rule("sum(x)", x=found[1])), initial)
        case [initial, Setting(name="multiplies")]:
            return operation("*", Term(rule("prod(x)", x=found[1])), initial)
    return None


def _quantified(call: Invocation) -> Value | None:
    found = _range(call)
    if found is None or not isinstance(test := call.values[-1], Lambda):
        return None
    flow, items = call.flow, found[1]
    item, first_name = flow.body.fresh(items.type.item_type, "item"), flow.body.count
    with flow.apart() as path:
        holds = truth(call.translator.call_lambda(test, [Term(item)]))
    if not all(isinstance(each, ir.Assign) and flow.body.is_movable(each.name) for each in path.block):
        raise Untranslatable(f"the test of `{call.name}` does more than give a value")
    holds = flow.body.inlined(holds, lambda name: flow.body.number_of(name) >= first_name)
    reduction = ir.Reduction.ALL if call.name == "all_of" else ir.Reduction.ANY
    result = ir.Comprehension(types.BOOL, reduction, item.name, items, None, holds)
    return Term(rule("not x", x=result) if call.name == "none_of" else result)


def _swap(call: Invocation) -> Value | None:
    if len(call.values) != 2:
        return None
    first, second = (call.flow.held(value, "") for value in call.values)
    call.store(0, second)
    call.store(1, first)
    return NO_RESULT


def _member(call: Invocation) -> Value | None:
    """`std::get<0>(results)`."""
    if len(call.template) != 1 or len(call.values) != 1 or not isinstance(call.values[0], Aggregate):
        return None
    return item_of(call.flow, call.values[0], call.template_value(0))


METHODS: dict[str, Primitive] = {
    **dict.fromkeys(("push_back", "emplace_back"), _append),
    **dict.fromkeys(("begin", "end", "cbegin", "cend", "data"), _cursor),
    **dict.fromkeys(("size", "empty"), _size),
    **dict.fromkeys(("at", "front", "back"), _item),
    **dict.fromkeys(("find", "count"), _find),
    "reserve": lambda call: NO_RESULT,
    "pop_back": _changing(lambda call, items: rule("x[:-1]", x=items)),
    "clear": _changing(lambda call, items: ir.ListOf(items.type, ())),
    "resize": _changing(_resized),
    "assign": _changing(_assigned),
    "insert": _changing(_inserted),
    "erase": _changing(_erased),
    "append": _changing(_appended_range),
}
FUNCTIONS: dict[str, Primitive] = {
    **dict.fromkeys(("copy", "sort", "reverse", "fill", "iota"), _rewriting),
    **dict.fromkeys(("any_of", "all_of", "none_of"), _quantified),
    **dict.fromkeys(("find", "count"), _find),
    **dict.fromkeys(("make_tuple", "make_pair", "tie", "forward_as_tuple"), lambda call: Aggregate(tuple(call.values))),
    "accumulate": _accumulated,
    "multiplies": lambda call: Setting("multiplies"),
    "get": _member,
    "swap": _swap,
}
