"""Translates C++ expressions."""

from __future__ import annotations

import re
from collections import ChainMap
from dataclasses import replace
from typing import TYPE_CHECKING

from tree_sitter import Node

from opspec.importer.cpp import containers, hazards, operators
from opspec.importer.cpp.branching import branch
from opspec.importer.cpp.constants import known_constant
from opspec.importer.cpp.construction import coerced, constructed
from opspec.importer.cpp.conversions import as_term, expect, given
from opspec.importer.cpp.declarators import parse_type
from opspec.importer.cpp.values import (
    NO_RESULT,
    NOTHING,
    Aggregate,
    Cursor,
    Lambda,
    Place,
    Term,
    Value,
    Words,
    constant,
    int_of,
    integer,
)
from opspec.importer.failure import Untranslatable
from opspec.importer.simplify import negated
from opspec.importer.syntax import children, part, split_name, text, walk
from opspec.importer.templates import rule
from opspec.lang import ir, types

if TYPE_CHECKING:
    from opspec.importer.cpp.translator import Translator

_AND = ("&&", "and")
_OR = ("||", "or")
_SIZES_OF_TYPES = {
    **{f"{sign}int{bits}_t": bits // 8 for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{"bool": 1, "char": 1, "int": 4, "float": 4, "double": 8, "size_t": 8},
}


def value(translator: Translator, node: Node, *, is_last: bool, is_returned: bool) -> Value:
    match node.type:
        case "identifier" | "qualified_identifier":
            return _name(translator, node)
        case "call_expression":
            result = translator.call(node, is_last=is_last, is_returned=is_returned)
            return replace(result, expr=translator.flow.once(result.expr)) if isinstance(result, Term) else result
        case "number_literal":
            return operators.number(text(node))
        case "true" | "false":
            return constant(node.type == "true", types.BOOL)
        case "null" | "nullptr":
            return NOTHING
        case "string_literal" | "char_literal":
            return constant(operators.string(text(node)), types.STR)
        case "concatenated_string":
            return constant("".join(operators.string(text(each)) for each in children(node)), types.STR)
        case "parenthesized_expression" | "comma_expression" | "condition_clause":
            *effects, last = children(node)
            for effect in effects:
                translator.value(effect)
            return translator.value(last, is_last=is_last, is_returned=is_returned and not effects)
        case "initializer_list":
            return Aggregate(_values(translator, node))
        case "compound_literal_expression":
            items = _values(translator, part(node, "value"))
            return constructed(translator, parse_type(text(part(node, "type"))), items, braces=True)
        case "cast_expression":
            return coerced(translator, translator.value(part(node, "value")), parse_type(text(part(node, "type"))))
        case "conditional_expression":
            return _conditional(translator, node, is_last=is_last)
        case "unary_expression" | "pointer_expression":
            return _unary(translator, node)
        case "binary_expression":
            return _binary(translator, node)
        case "subscript_expression" if len(indices := children(part(node, "indices"))) == 1:
            container = translator.value(part(node, "argument"))
            return containers.subscripted(translator.flow, container, translator.value(indices[0]))
        case "field_expression":
            return translator.part_of(receiver(translator, node), text(part(node, "field")))
        case "assignment_expression":
            return _assignment(translator, node, is_last=is_last)
        case "update_expression":
            return _update(translator, node)
        case "sizeof_expression" if (spelled := text(node).removeprefix("sizeof").strip("() ")) in _SIZES_OF_TYPES:
            return replace(constant(_SIZES_OF_TYPES[spelled], types.INT), passed_as=types.Kind.C_UINT64)
        case "delete_expression":
            return NO_RESULT
        case "lambda_expression":
            return _lambda(translator, node)
    raise Untranslatable(f"a C++ {node.type.replace('_', ' ')} has no translation")


def _values(translator: Translator, parent: Node) -> tuple[Value, ...]:
    return tuple(translator.value(child) for child in children(parent))


def _lambda(translator: Translator, node: Node) -> Lambda:
    """What it captures by value is copied here, and not where it is called."""
    captures = part(node, "captures")
    by_reference = re.findall(r"&\s*(\w+)\s*[,\]]", text(captures))
    copied: dict[str, Value] = {}
    for capture in children(captures):
        if capture.type == "lambda_capture_initializer" and not text(capture).startswith("&"):
            copied[text(part(capture, "left"))] = translator.value(part(capture, "right"))
        elif capture.type == "identifier" or text(capture) == "=":
            used = walk(capture if capture.type == "identifier" else part(node, "body"))
            for name in (text(each) for each, _ in used if each.type == "identifier"):
                if name in translator.scope and name not in by_reference:
                    copied[name] = translator.load(translator.scope[name])
        elif text(capture) != "&":
            raise Untranslatable("this capture of a lambda has no translation")
    with translator.within(translator.scope.new_child()):
        for name, held in copied.items():
            translator.declare(name, held)
        return Lambda(node, translator.frame.home, ChainMap(dict(translator.scope)))


def condition(translator: Translator, node: Node) -> ir.Expr:
    return operators.truth(translator.value(node))


def receiver(translator: Translator, access: Node) -> Value:
    """What stands before `.` or `->`."""
    owner = translator.value(part(access, "argument"))
    return containers.pointed_at(translator.flow, owner) if text(part(access, "operator")) == "->" else owner


def _name(translator: Translator, node: Node) -> Value:
    if place := translator.scope.get(text(node)):
        return translator.load(place)
    name = split_name(node)
    found = translator.library.constant(translator, name.last, name.scope) or known_constant(name.last, name.scope)
    if found is None:
        shown = f"{name.scope}::{name.last}" if name.scope else name.last
        raise Untranslatable(f"the C++ name `{shown}` is not known")
    return found


def place_of(translator: Translator, node: Node) -> Place | None:
    """Where the expression's value is kept, if it names a variable or a part of one."""
    match node.type:
        case "identifier":
            return translator.scope.get(text(node))
        case "parenthesized_expression" if len(children(node)) == 1:
            return place_of(translator, children(node)[0])
        case "field_expression" if text(part(node, "operator")) == ".":
            if owner := place_of(translator, part(node, "argument")):
                return Place(owner.cell, (*owner.path, text(part(node, "field"))))
        case "subscript_expression" if len(indices := children(part(node, "indices"))) == 1:
            owner = place_of(translator, part(node, "argument"))
            if owner and _has_positions(translator.load(owner)):
                position = expect(translator.value(indices[0]), types.INT)
                index = translator.flow.named(position.expr)
                if not position.natural:
                    translator.signed_indices.add(index)
                return Place(owner.cell, (*owner.path, index))
        case "call_expression" if (function := part(node, "function")).type == "field_expression":
            owner = place_of(translator, part(function, "argument")) if text(function).endswith(".back") else None
            if owner and containers.is_list(translator.load(owner)):
                return Place(owner.cell, (*owner.path, integer(-1)))
    return None


def _has_positions(container: Value) -> bool:
    return containers.is_list(container) or (isinstance(container, Aggregate) and not container.is_map)


def _conditional(translator: Translator, node: Node, *, is_last: bool) -> Value:
    def arm(name: str) -> Value:
        chosen = translator.value(part(node, name), is_last=is_last)
        return (
            as_term(chosen) if isinstance(chosen, Aggregate) and part(node, name).type == "initializer_list" else chosen
        )

    test = condition(translator, part(node, "condition"))
    return branch(translator.flow, test, lambda: arm("consequence"), lambda: arm("alternative"))


def _unary(translator: Translator, node: Node) -> Value:
    sign, operand = text(part(node, "operator")), part(node, "argument")
    if sign in ("!", "not"):
        return Term(negated(condition(translator, operand)))
    if sign == "&" and (place := place_of(translator, operand)) and place.path:
        whole, step = translator.load(Place(place.cell, place.path[:-1])), place.path[-1]
        if isinstance(whole, Term) and not isinstance(step, str) and int_of(step) == 0 and whole.type == types.INTS:
            return Cursor(whole, step)
    inner = translator.value(operand)
    match sign:
        case "*":
            return containers.pointed_at(translator.flow, inner)
        case "&" | "+":
            return inner
        case "-":
            negative = operators.minus(inner)
            return replace(negative, expr=translator.flow.once(negative.expr))
    term = as_term(inner)
    if term.type.required == types.TENSOR:
        return Term(translator.flow.once(rule("aten.bitwise_not(x)", x=given(term.expr))))
    return Term(rule("-1 - x", x=expect(term, types.INT).expr))


def _binary(translator: Translator, node: Node) -> Value:
    sign, left, right = text(part(node, "operator")), part(node, "left"), part(node, "right")
    if sign in _AND + _OR:
        first, deciding = condition(translator, left), constant(sign in _OR, types.BOOL)
        goes_on = negated(first) if sign in _OR else first
        return branch(translator.flow, goes_on, lambda: Term(condition(translator, right)), lambda: deciding)
    operands = hazards.in_any_order(translator, translator.value, (left, right))
    result = _operation(translator, sign, *operands)
    if sign == "/":
        hazards.note_wrapping_dividend(translator, operands[0], left)
    if sign == "<<" and isinstance(result, Words):
        while left.type == "binary_expression":
            left = part(left, "left")
        if stream := place_of(translator, left):
            translator.store(stream, result)
    return result


def _operation(translator: Translator, sign: str, left: Value, right: Value) -> Value:
    result = operators.operation(sign, left, right)
    return replace(result, expr=translator.flow.once(result.expr)) if isinstance(result, Term) else result


def _assigned_place(translator: Translator, node: Node) -> Place:
    place = place_of(translator, node)
    if place is None:
        raise Untranslatable(f"assigning to a C++ {node.type.replace('_', ' ')} has no translation")
    return place


def _assignment(translator: Translator, node: Node, *, is_last: bool) -> Value:
    sign, left = text(part(node, "operator")), part(node, "left")
    assigned = translator.value(part(node, "right"), is_last=is_last and sign == "=")
    if translator.flow.path.ended:
        return NO_RESULT
    if left.type == "call_expression" and split_name(part(left, "function")).last == "tie":
        if not isinstance(assigned, Aggregate):
            raise Untranslatable("`std::tie` is assigned something that is not a tuple")
        for target, item in zip(children(part(left, "arguments")), assigned.items, strict=False):
            if split_name(target).last != "ignore":
                translator.store(_assigned_place(translator, target), item)
        return NO_RESULT
    place = _assigned_place(translator, left)
    if sign != "=":
        old = translator.load(place)
        if isinstance(old, Term) and old.type.required == types.TENSOR:
            name = {"+=": "add_", "-=": "sub_", "*=": "mul_", "/=": "div_"}.get(sign, sign)
            translator.flow.emit(ir.Effect(rule(f"aten.{name}(a, b)", a=given(old.expr), b=as_term(assigned).expr)))
            return old
        assigned = _operation(translator, sign.removesuffix("="), old, assigned)
    translator.store(place, assigned)
    note_address(translator, place, part(node, "right"))
    hazards.note_dangling_result(translator, place, part(node, "right"))
    return translator.load(place)


def note_address(translator: Translator, holder: Place, node: Node, *, is_reference: bool = False) -> None:
    """A pointer, an iterator or a reference to a part holds a copy, which is good only until its target changes."""
    held = translator.load(holder)
    target = held.place if isinstance(held, Cursor) else None
    if is_reference or (node.type == "pointer_expression" and text(node).startswith("&")):
        while node.type in ("pointer_expression", "subscript_expression", "field_expression"):
            node = part(node, "argument")
        target = translator.scope.get(text(node))
    if target is not None:
        translator.pointers.setdefault(target.cell, []).append(holder)


def _update(translator: Translator, node: Node) -> Value:
    place = _assigned_place(translator, part(node, "argument"))
    before = translator.flow.held(translator.load(place), "")
    translator.store(place, operators.operation(text(part(node, "operator"))[0], before, constant(1, types.INT)))
    return translator.load(place) if text(node).startswith(("++", "--")) else before
