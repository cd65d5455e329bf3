"""Translates C++ expressions into typed rules."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tree_sitter import Node

from opspec.importer import cpp_values
from opspec.importer.effects import Effects
from opspec.importer.failure import Untranslatable
from opspec.importer.simplify import simplified
from opspec.importer.syntax import children, parse_expression, part, split_name, text
from opspec.importer.templates import rule, rules
from opspec.importer.terms import Aggregate, Setting, Term, Translation, as_term, expect, type_name
from opspec.importer.vocabulary import Meaning, Returns, vocabulary
from opspec.lang import ir, types

_CONNECTIVES = {"&&": ir.Connective.AND, "and": ir.Connective.AND, "||": ir.Connective.OR, "or": ir.Connective.OR}


class Translator:
    """Translates the expressions of one function, and gathers their effects."""

    def __init__(self, inputs: Mapping[str, Translation]) -> None:
        self.names = dict(inputs)
        self.effects = Effects(inputs)

    def translate(self, code: str) -> Translation:
        value = self._value(parse_expression(code))
        return replace(value, expr=simplified(value.expr)) if isinstance(value, Term) else value

    def function(self, name: str, arguments: Sequence[Translation]) -> Translation:
        """A call of a free function, by its name without a namespace."""
        if name not in vocabulary().functions:
            raise Untranslatable(f"the C++ function `{name}` is not known")
        return self._apply(vocabulary().functions[name], arguments)

    def _value(self, node: Node) -> Translation:
        match node.type:
            case "identifier" | "qualified_identifier":
                return self._name(node)
            case "number_literal":
                return cpp_values.number(text(node))
            case "true" | "false":
                return Term(ir.Const(types.BOOL, node.type == "true"))
            case "null" | "nullptr":
                return cpp_values.NOTHING
            case "string_literal" if re.fullmatch(r'"[^\\]*"', text(node)):
                return Term(ir.Const(types.STR, text(node)[1:-1]))
            case "parenthesized_expression" | "comma_expression":
                return self._values(node)[-1]  # the others count for their checks
            case "initializer_list":
                return cpp_values.braced_list(self._values(node))
            case "compound_literal_expression":
                items = self._values(part(node, "value"))
                if built := cpp_values.constructed(part(node, "type"), items, braces=True):
                    return built
            case "cast_expression":
                return cpp_values.cast(part(node, "type"), self._term(part(node, "value")))
            case "conditional_expression":
                return self._conditional(node)
            case "unary_expression" | "pointer_expression":
                return self._unary(node)
            case "binary_expression":
                return self._binary(node)
            case "subscript_expression" if len(indices := children(part(node, "indices"))) == 1:
                return cpp_values.item_of(self._value(part(node, "argument")), self._value(indices[0]))
            case "call_expression":
                return self._call(node)
        raise Untranslatable(f"`{text(node)}` has no translation")

    def _values(self, parent: Node) -> list[Translation]:
        return [self._value(child) for child in children(parent)]

    def _term(self, node: Node) -> Term:
        return as_term(self._value(node))

    def _name(self, node: Node) -> Translation:
        if text(node) in self.names:
            return self.names[text(node)]
        name = split_name(node)
        if name.last == "nullopt":
            return cpp_values.NOTHING
        constants = vocabulary().constants
        # `at::ScalarType::Half` is another name of `at::kHalf`.
        unscoped = f"k{name.last}" if name.scope == "ScalarType" else name.last
        known = constants.get(f"{name.scope}::{name.last}") or constants.get(unscoped)
        if known is None:
            raise Untranslatable(f"`{text(node)}` is not an argument or a known constant")
        return known

    def _condition(self, node: Node) -> ir.Expr:
        term = self._term(node)
        return rule("x is not None", x=term.expr) if term.type.optional else expect(term, types.BOOL).expr

    def _conditional(self, node: Node) -> Term:
        test = self._condition(part(node, "condition"))
        with self.effects.assuming(test, holds=True):
            then = self._term(part(node, "consequence"))
        with self.effects.assuming(test, holds=False):
            otherwise = self._term(part(node, "alternative"))
        return cpp_values.choice(test, then, otherwise)

    def _unary(self, node: Node) -> Term:
        sign = text(part(node, "operator"))
        if sign in ("!", "not"):
            return Term(rule("not x", x=self._condition(part(node, "argument"))))
        term = self._term(part(node, "argument"))
        if sign == "*" and term.type.optional:
            return cpp_values.present(term)
        if sign == "-" and term.type in (*cpp_values.NUMBERS, types.TENSOR):
            return Term(rule("-x", x=term.expr), term.passed_as)
        raise Untranslatable(f"`{sign}` of {term.type} has no translation")

    def _binary(self, node: Node) -> Term:
        sign = text(part(node, "operator"))
        if sign not in _CONNECTIVES:
            return cpp_values.operation(sign, self._term(part(node, "left")), self._term(part(node, "right")))
        connective = _CONNECTIVES[sign]
        left = self._condition(part(node, "left"))
        with self.effects.assuming(left, holds=connective is ir.Connective.AND):
            right = self._condition(part(node, "right"))
        return Term(rule(f"a {connective} b", a=left, b=right))

    def _call(self, node: Node) -> Translation:
        function = part(node, "function")
        arguments = self._values(part(node, "arguments"))
        if function.type == "field_expression":
            receiver = self._term(part(function, "argument"))
            if text(part(function, "operator")) == "->":
                receiver = cpp_values.present(receiver)
            return self._method(receiver, text(part(function, "field")), arguments)
        name = split_name(function)
        if len(name.template) == len(arguments) == 1:
            if name.last in ("static_cast", "const_cast"):
                return cpp_values.cast(name.template[0], as_term(arguments[0]))
            if name.last == "get":
                return cpp_values.item_of(arguments[0], self._value(name.template[0]))
        return cpp_values.constructed(function, arguments, braces=False) or self.function(name.last, arguments)

    def _method(self, receiver: Term, name: str, arguments: list[Translation]) -> Translation:
        if receiver.type.optional:
            match name, arguments:
                case "has_value", []:
                    return Term(rule("x is not None", x=receiver.expr))
                case "value", []:
                    return cpp_values.present(receiver)
                case "value_or", [cpp_values.NOTHING]:
                    return receiver
                case "value_or", [default]:
                    otherwise = expect(default, receiver.type.required)
                    return Term(rule("value_or(x, y)", x=receiver.expr, y=otherwise.expr))
        if name not in vocabulary().methods:
            raise Untranslatable(f"the method `{name}` of {receiver.type} is not known")
        return self._apply(vocabulary().methods[name], [receiver, *arguments])

    def _apply(self, overloads: Sequence[Meaning], arguments: Sequence[Translation]) -> Translation:
        """Calls the first overload that the arguments fit."""
        for meaning in overloads:
            parts = meaning.bind(arguments)
            if parts is not None:
                for name, template in meaning.let.items():
                    parts[name] = self.effects.define(name, rule(template, **parts))
                self.effects.record(meaning, parts)
                guarded = {name: self.effects.narrowed(expr) for name, expr in parts.items()}
                return _result(meaning, guarded, arguments)
        given = ", ".join(type_name(argument) for argument in arguments)
        raise Untranslatable(f"`{overloads[0].name}` is not known for ({given})")


def _result(meaning: Meaning, parts: Mapping[str, ir.Expr], arguments: Sequence[Translation]) -> Translation:
    if isinstance(meaning.returns, Setting):
        return meaning.returns
    if meaning.returns is Returns.SHAPES:
        return Aggregate(tuple(Term(shape) for shape in rules(meaning.rule, parts)))
    expr = rule(meaning.rule, **parts)
    # A function of numbers, such as `std::max`, gives the C type that all its arguments have.
    c_types = {argument.passed_as for argument in arguments if isinstance(argument, Term)}
    passed_as = c_types.pop() if expr.type in cpp_values.NUMBERS and len(c_types) == 1 else None
    return Term(expr, passed_as, natural=meaning.returns is Returns.SIZE)
