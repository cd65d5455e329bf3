"""Finds what a C++ call means: a primitive, a function of the sources, a constructor, or one of ATen's ops."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tree_sitter import Node

from opspec.importer.cpp import (
    aten_ops,
    commands,
    containers,
    foreach,
    hand_overs,
    hazards,
    inlining,
    launches,
    optionals,
    tensors,
)
from opspec.importer.cpp.construction import coerced, constructed, is_type
from opspec.importer.cpp.conversions import given
from opspec.importer.cpp.declarators import parse_type
from opspec.importer.cpp.expressions import place_of
from opspec.importer.cpp.invocation import Argument, Invocation, Primitive
from opspec.importer.cpp.messages import LEFT_OUT, code_words, finished, message_of
from opspec.importer.cpp.operators import ordering
from opspec.importer.cpp.values import NAMES, NO_RESULT, Aggregate, Lambda, Setting, Term, Value, Words, type_name
from opspec.importer.cpp.vocabulary import Meaning, Returns, vocabulary
from opspec.importer.failure import Untranslatable
from opspec.importer.simplify import simplified
from opspec.importer.syntax import children, part, split_name, text
from opspec.importer.templates import message, rule, rules
from opspec.lang import ir, types
from opspec.runtime.contracts.kinds import OURS_RAISES_WITH

if TYPE_CHECKING:
    from opspec.importer.cpp.translator import Translator

_CASTS = ("static_cast", "const_cast")
_OP_NAMESPACES = ("op_api", "acl_op")


def _as_words(call: Invocation) -> Value:
    return Words(message_of(call.values[0]) if len(call.values) == 1 else (LEFT_OUT,))


def _error_code(call: Invocation) -> Value:
    return code_words(split_name(call.nodes[0]).last)


def _text(call: Invocation) -> Value | None:
    return call.values[0] if isinstance(call.values[0], Words) else None


def _compare_texts(call: Invocation) -> Value | None:
    texts = [value.expr for value in call.values if isinstance(value, Term) and value.type.required == types.STR]
    if len(texts) != 2 or len(call.values) != 2:
        return None
    return ordering(simplified(rule("a != b", a=given(texts[0]), b=given(texts[1]))))


_FUNCTIONS: dict[str, Primitive] = {
    **containers.FUNCTIONS,
    **optionals.FUNCTIONS,
    **tensors.FUNCTIONS,
    **foreach.FUNCTIONS,
    **launches.FUNCTIONS,
    **commands.FUNCTIONS,
    **dict.fromkeys(("OPS_ERROR", "PTA_ERROR"), _error_code),
    **dict.fromkeys(("to_string", "toString", "AclDataTypeToString", "CustomDataTypeToString"), _as_words),
    "strcmp": _compare_texts,
    "str": lambda call: Words(tuple(each for value in call.values for each in message_of(value))),
}
_METHODS: list[dict[str, Primitive]] = [
    optionals.METHODS,
    containers.METHODS,
    tensors.METHODS,
    commands.METHODS,
    {"toString": _as_words, "str": _text, "c_str": _text, "compare": _compare_texts},
]


def call(translator: Translator, node: Node, *, is_last: bool, is_returned: bool) -> Value:
    function, nodes = part(node, "function"), children(part(node, "arguments"))
    if function.type == "field_expression":
        return _method(translator, function, nodes)
    invocation = Invocation(translator=translator, name="", nodes=nodes, is_last=is_last, is_returned=is_returned)
    if function.type in ("lambda_expression", "parenthesized_expression") or text(function) in translator.scope:
        callee = translator.value(function)
        if isinstance(callee, Lambda):
            return inlining.call_lambda(translator, callee, invocation.arguments, invocation)
        if function.type != "identifier":
            raise Untranslatable(f"calling {type_name(callee)} has no translation")
    name = split_name(function)
    invocation.name, invocation.scope, invocation.template = name.last, name.scope, name.template
    if name.last in _CASTS and len(name.template) == len(nodes) == 1:
        return coerced(translator, translator.value(nodes[0]), parse_type(text(name.template[0])))
    if name.scope.startswith("numeric_limits"):
        invocation.name = f"{name.last}_of_{parse_type(name.scope).arguments[0].name}"
    if name.scope == "namedinference":
        translator.note(NAMES_LEFT_OUT)
        return NAMES
    if (result := _function(invocation)) is not None:
        return result
    if isinstance(held := translator.library.constant(translator, name.last, name.scope), Lambda):
        return inlining.call_lambda(translator, held, invocation.arguments, invocation)
    if is_type(translator, declared := parse_type(text(function))):
        return constructed(translator, declared, invocation.values, braces=False)
    raise _unknown(invocation)


NAMES_LEFT_OUT = "dimension names, which torch 2.13 has dropped, are not propagated"


def _function(call: Invocation) -> Value | None:
    """The vocabulary's own meanings come before the sources' functions, which come before all else of that name."""
    known = vocabulary()
    if call.scope not in _OP_NAMESPACES:
        if call.name in known.replaced and (result := _apply(call, known.replaced[call.name])):
            return result
        if call.translator.prefers_table_helpers and (result := _apply(call, known.helpers.get(call.name, ()))):
            return result
        if call.name in launches.REPLACED:
            return launches.REPLACED[call.name](call)
    if (result := call.translator.library.own_function(call)) is not None:
        return result
    if (result := hand_overs.hand_over(call)) is not None:
        return result
    if (result := inlining.call_function(call)) is not None:
        return result
    if call.scope in _OP_NAMESPACES:
        return None
    if call.name in _FUNCTIONS and (result := call.passed_to(_FUNCTIONS[call.name])) is not None:
        return result
    if call.name in known.functions and (result := _apply(call, known.functions[call.name])):
        return result
    if (result := inlining.call_dispatched(call)) is not None:
        return result
    if call.scope in ("at", "torch", "") and (result := aten_ops.call_aten(call, is_method=False)):
        return result
    if call.name in known.helpers and not call.translator.program.functions.named(call.name):
        return _apply(call, known.helpers[call.name])
    return None


def _unknown(call: Invocation) -> Untranslatable:
    known, program = vocabulary(), call.translator.program
    shown = f"{call.scope}::{call.name}" if call.scope else call.name
    is_known = call.name in _FUNCTIONS or call.name in known.functions or call.name in known.helpers
    if is_known or any(each.body for each in program.functions.named(call.name)) or call.scope == "at":
        return replace(call, name=shown, given=call.arguments, nodes=()).misfit()
    return Untranslatable(f"the C++ function `{shown}` is not known")


def _method(translator: Translator, access: Node, nodes: Sequence[Node]) -> Value:
    owner = part(access, "argument")
    place = place_of(translator, owner) or commands.command_of(translator, owner)
    is_chained = place is not None and owner.type == "call_expression"
    receiver = translator.value(owner) if place is None or is_chained else translator.load(place)
    if text(part(access, "operator")) == "->":
        receiver = containers.pointed_at(translator.flow, receiver)
    field = part(access, "field")
    name = split_name(children(field)[0] if field.type == "dependent_name" else field)
    call = Invocation(
        translator=translator, name=name.last, nodes=nodes, template=name.template, given=[Argument(receiver, place)]
    )
    if name.last in ("to", "item") and len(name.template) == 1:
        call.template = ()
        held = receiver if name.last == "to" else tensors.METHODS["item"](call)
        return optionals.scalar_as(translator, held or NO_RESULT, parse_type(text(name.template[0])))
    if name.last in ("index", "index_put_") and nodes and nodes[0].type == "initializer_list":
        hazards.note_python_indexing(translator, call.values[1])
    if receiver == NAMES:
        return NAMES
    for methods in _METHODS:
        if call.name in methods and (result := call.passed_to(methods[call.name])) is not None:
            return result
    if result := _apply(call, vocabulary().methods.get(call.name, ())) or aten_ops.call_aten(call, is_method=True):
        if call.name == "size" and isinstance(result, Term):
            translator.flow.body.checked_sizes.add(result.expr)
        return result
    arguments = ", ".join(map(type_name, call.values[1:]))
    raise Untranslatable(f"the method `{call.name}({arguments})` of {type_name(receiver)} is not known")


def _apply(call: Invocation, overloads: Sequence[Meaning]) -> Value | None:
    """Calls the first overload that the arguments fit as they are, or else the first that they convert to."""
    values = [_as_present(call, value) for value in call.values] if overloads else []
    for converting in (False, True):
        for meaning in overloads:
            parts = meaning.bind(values, converting=converting)
            if parts is not None:
                return _result(call, meaning, parts)
    return None


def _as_present(call: Invocation, value: Value) -> Value:
    if isinstance(value, Term) and value.type.optional and call.flow.is_present(value.expr):
        return replace(value, expr=given(value.expr))
    return value


def _result(call: Invocation, meaning: Meaning, parts: dict[str, ir.Expr]) -> Value:
    flow = call.flow
    for name, expr in parts.items():
        if expr.type.optional:
            parts[name] = flow.named(expr)  # only a name can be guarded
    for name, template in meaning.let.items():
        parts[name] = flow.named(rule(template, **parts), name)
    for condition, words in meaning.all_checks(parts).items():
        flow.require(simplified(rule(condition, **parts)), *finished(message(words, parts)))
    if meaning.note:
        call.translator.note(meaning.note)
    if meaning.unchecked:
        refusals = tuple(OURS_RAISES_WITH + words.partition(",")[0] for words in meaning.checks.values())
        call.translator.note(meaning.unchecked, is_fault=True, differences=refusals)
    if isinstance(meaning.returns, Setting):
        return meaning.returns
    if meaning.returns is Returns.NOTHING and not meaning.rule:
        return NO_RESULT
    if meaning.returns is Returns.SHAPES:
        return Aggregate(tuple(Term(shape) for shape in rules(meaning.rule, parts)))
    expr = simplified(rule(meaning.rule, **parts))
    if expr.type == types.VOID:
        flow.emit(ir.Effect(expr))
        return call.values[0]
    numbers = [value for value in call.values if isinstance(value, Term)]
    if meaning.returns is Returns.LIKE_ARGUMENTS:
        c_types = {value.passed_as if value.type == expr.type else None for value in numbers}
        return Term(expr, c_types.pop() if len(c_types) == 1 else None, all(value.natural for value in numbers))
    if expr.type.holds_tensors or len(numbers) != 1 or expr != numbers[0].expr:
        return Term(expr, meaning.passed_as, natural=meaning.returns is Returns.SIZE)
    return numbers[0]
