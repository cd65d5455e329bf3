"""Translates C++ expressions into typed rules."""

import ast
import math
import re
import string
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from tree_sitter import Node

from opspec.importer.syntax import children, parse_expression, part, split_name, text
from opspec.importer.terms import Term, Untranslatable, names_in, rewrite, rule, same
from opspec.importer.vocabulary import Meaning, convert, vocabulary

_NUMBERS = ("int", "float")
_INT_LISTS = ("IntArrayRef", "SymIntArrayRef", "DimVector")
_CONTAINERS = ("SmallVector", "ArrayRef", "vector")
# A C type's type in rules, and its name where a kernel would be passed something else by default.
_C_TYPES = {
    "int64_t": ("int", ""),
    "long": ("int", ""),
    "int": ("int", "int32"),
    "int32_t": ("int", "int32"),
    "int8_t": ("int", "int8"),
    "uint64_t": ("int", "uint64"),
    "size_t": ("int", "uint64"),
    "double": ("float", ""),
    "float": ("float", "float"),
    "bool": ("bool", ""),
    "char*": ("str", ""),
    "string": ("str", ""),
    "Scalar": ("Scalar", "Scalar"),
}
_RETURNS = {"size": ("int", ""), "int8_t": ("int", "exact")}


@dataclass
class Effects:
    """What expressions do besides giving a value."""

    let: dict[str, ast.expr] = field(default_factory=dict)
    checks: list[tuple[ast.expr, list[str | ast.expr]]] = field(default_factory=list)  # a condition and a message
    values: dict[str, Sequence[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class Translator:
    def __init__(self, inputs: Mapping[str, Term]) -> None:
        self.inputs = set(inputs)
        self.names = dict(inputs)
        self.effects = Effects()
        self._guards: list[ast.expr] = []  # what holds wherever the current expression is evaluated

    def translate(self, code: str) -> Term:
        term = self._term(parse_expression(code))
        return replace(term, rule=tidy(term.rule))

    def _term(self, node: Node) -> Term:
        match node.type:
            case "identifier" | "qualified_identifier":
                return self._name(node)
            case "number_literal":
                return _number(text(node))
            case "true" | "false":
                return Term(ast.Constant(node.type == "true"), "bool")
            case "null" | "nullptr":
                return Term(ast.Constant(None), "None")
            case "string_literal" if re.fullmatch(r'"[^\\]*"', text(node)):
                return Term(ast.Constant(text(node)[1:-1]), "str")
            case "parenthesized_expression" | "comma_expression":
                return [self._term(child) for child in children(node)][-1]
            case "initializer_list":
                return _list([self._term(child) for child in children(node)])
            case "compound_literal_expression":
                items = [self._term(child) for child in children(part(node, "value"))]
                if built := _construct(part(node, "type"), items, braces=True):
                    return built
            case "cast_expression":
                return _cast(part(node, "type"), self._term(part(node, "value")))
            case "conditional_expression":
                return self._conditional(node)
            case "unary_expression" | "pointer_expression":
                return self._unary(node)
            case "binary_expression":
                return self._binary(node)
            case "subscript_expression" if len(indices := children(part(node, "indices"))) == 1:
                return _item(self._term(part(node, "argument")), self._term(indices[0]))
            case "call_expression":
                return self._call(node)
        raise Untranslatable(f"`{text(node)}` has no translation")

    def _name(self, node: Node) -> Term:
        if text(node) in self.names:
            return self.names[text(node)]
        *scopes, name = split_name(node)[0]
        if name == "nullopt":
            return Term(ast.Constant(None), "None")
        scope = scopes[-1] if scopes else ""
        constants = vocabulary().constants
        known = constants.get(f"{scope}::{name}") or constants.get(f"k{name}" if scope == "ScalarType" else name)
        if known is None:
            raise Untranslatable(f"`{text(node)}` is not an argument or a known constant")
        return known

    def _condition(self, node: Node) -> ast.expr:
        term = self._term(node)
        return rule("x is not None", x=term.rule) if term.optional else expect(term, "bool").rule

    @contextmanager
    def _assuming(self, condition: ast.expr, holds: bool) -> Iterator[None]:
        self._guards.append(condition if holds else rule("not x", x=condition))
        yield
        self._guards.pop()

    def _conditional(self, node: Node) -> Term:
        test = self._condition(part(node, "condition"))
        with self._assuming(test, True):
            a = self._term(part(node, "consequence"))
        with self._assuming(test, False):
            b = self._term(part(node, "alternative"))
        return _common(rule("a if test else b", a=a.rule, test=test, b=b.rule), a, b)

    def _unary(self, node: Node) -> Term:
        sign = text(part(node, "operator"))
        if sign in ("!", "not"):
            return Term(rule("not x", x=self._condition(part(node, "argument"))), "bool")
        term = self._term(part(node, "argument"))
        if sign == "*" and term.optional:
            return replace(term, type=term.base)
        if sign == "-" and term.type in (*_NUMBERS, "Tensor"):
            return replace(term, rule=rule("-x", x=term.rule), natural=False)
        raise Untranslatable(f"`{sign}` of {term.type} has no translation")

    def _binary(self, node: Node) -> Term:
        sign = text(part(node, "operator"))
        if word := {"&&": "and", "and": "and", "||": "or", "or": "or"}.get(sign):
            left = self._condition(part(node, "left"))
            with self._assuming(left, word == "and"):
                right = self._condition(part(node, "right"))
            return Term(rule(f"a {word} b", a=left, b=right), "bool")
        a, b = self._term(part(node, "left")), self._term(part(node, "right"))
        types = {a.type, b.type}
        if sign in ("==", "!=", "<", "<=", ">", ">=") and (len(types) == 1 or types <= {*_NUMBERS}):
            return Term(rule(f"a {sign} b", a=a.rule, b=b.rule), "bool")
        if types == {"int"} and sign in ("/", "%"):
            plain, exact = ("a // b", "trunc_div(a, b)") if sign == "/" else ("a % b", "trunc_mod(a, b)")
            return _common(rule(plain if a.natural and b.natural else exact, a=a.rule, b=b.rule), a, b)
        if sign in ("+", "-", "*", "/") and types <= {*_NUMBERS, "Tensor"}:
            result = rule(f"a {sign} b", a=a.rule, b=b.rule)
            if "Tensor" in types:
                return Term(result, "Tensor")
            term = _common(result, a, b)
            return replace(term, natural=term.natural and sign != "-")
        raise Untranslatable(f"`{sign}` of {a.type} and {b.type} has no translation")

    def _call(self, node: Node) -> Term:
        function = part(node, "function")
        arguments = [self._term(child) for child in children(part(node, "arguments"))]
        if function.type == "field_expression":
            receiver = self._term(part(function, "argument"))
            if text(part(function, "operator")) == "->":
                receiver = replace(receiver, type=receiver.base)
            return self._method(receiver, text(part(function, "field")), arguments)
        (*_, name), template = split_name(function)
        if name in ("static_cast", "const_cast") and len(template) == len(arguments) == 1:
            return _cast(template[0], arguments[0])
        if name == "get" and len(template) == len(arguments) == 1:
            return _item(arguments[0], self._term(template[0]))
        return _construct(function, arguments, braces=False) or self.function(name, arguments)

    def function(self, name: str, arguments: list[Term]) -> Term:
        if name not in vocabulary().functions:
            raise Untranslatable(f"the C++ function `{name}` is not known")
        return self._apply(vocabulary().functions[name], arguments)

    def _method(self, receiver: Term, name: str, arguments: list[Term]) -> Term:
        if receiver.optional:
            match name, arguments:
                case "has_value", []:
                    return Term(rule("x is not None", x=receiver.rule), "bool")
                case "value", []:
                    return replace(receiver, type=receiver.base)
                case "value_or", [default] if default.type == "None":
                    return receiver
                case "value_or", [default]:
                    value = expect(default, receiver.base).rule
                    return Term(rule("value_or(x, y)", x=receiver.rule, y=value), receiver.base)
        if name not in vocabulary().methods:
            raise Untranslatable(f"the method `{name}` of {receiver.type} is not known")
        return self._apply(vocabulary().methods[name], [receiver, *arguments])

    def _apply(self, meanings: Sequence[Meaning], arguments: list[Term]) -> Term:
        for meaning in meanings:
            if (bound := meaning.bind(arguments)) is not None:
                parts = {name: term.rule for name, term in bound.items()}
                for name, template in meaning.let.items():
                    parts[name] = self.define(name, rule(template, **parts))
                self._record(meaning, bound, parts)
                kind, c_type = _RETURNS.get(meaning.returns, (meaning.returns, ""))
                if kind in _NUMBERS and len(shared := {term.c_type for term in arguments}) == 1:
                    c_type = c_type or shared.pop()
                return Term(rule(meaning.rule, **parts), kind, c_type, natural=meaning.returns == "size")
        given = ", ".join(term.type for term in arguments)
        raise Untranslatable(f"`{meanings[0].name}` is not known for ({given})")

    def define(self, name: str, value: ast.expr) -> ast.expr:
        """Gives the value a name, if that is free and the value can be computed from the inputs on any call."""
        known = self.inputs | set(self.effects.let)
        from_outputs = any(used.startswith("_out") for used in names_in(value) - known)
        if self._guards or from_outputs or name in known:
            return value
        self.effects.let[name] = tidy(value)
        return ast.Name(name)

    def _record(self, meaning: Meaning, bound: Mapping[str, Term], parts: Mapping[str, ast.expr]) -> None:
        checks = dict(meaning.checks)

        def absent(name: str) -> str:
            return f"{name} is None or " if bound[name].optional else ""

        def label(name: str) -> str:
            return ast.unparse(parts[name]).replace("{", "{{").replace("}", "}}")

        for name, ranks in meaning.ranks.items():
            test = f"== {ranks[0]}" if len(ranks) == 1 else f"in {list(ranks)}"
            checks[f"{absent(name)}{name}.ndim {test}"] = f"{label(name)} must be {' or '.join(map(str, ranks))}-D"
        for name, values in meaning.values.items():
            if ast.unparse(parts[name]) in self.inputs and not self._guards:
                self.effects.values[ast.unparse(parts[name])] = values
            else:
                checks[f"{absent(name)}{name} in {list(values)}"] = f"{label(name)} must be {' or '.join(values)}"
        for template, message in checks.items():
            condition = rule(template, **parts)
            if any(same(tidy(condition), made) for made, _ in self.effects.checks):
                continue
            for guard in reversed(self._guards):
                condition = rule("not guard or x", guard=guard, x=condition)
            pieces: list[str | ast.expr] = []
            for literal, hole, _, _ in string.Formatter().parse(message):
                pieces += [literal, rule(hole, **parts)] if hole else [literal]
            self.effects.checks.append((tidy(condition), pieces))
        if meaning.note:
            self.effects.notes.append(meaning.note)


def tidy(tree: ast.expr) -> ast.expr:
    return rewrite(tree, vocabulary().rewrites)


def expect(term: Term, wanted: str) -> Term:
    converted = convert(term, wanted)
    if converted is None:
        raise Untranslatable(f"expected {wanted}, but `{ast.unparse(term.rule)}` is {term.type}")
    return converted


def _number(literal: str) -> Term:
    digits = literal.replace("'", "").lower()
    if whole := re.fullmatch(r"(-?(?:0x[0-9a-f]{1,15}|0|[1-9][0-9]{0,18}))(l{0,2})", digits):
        value = int(whole[1], 0)
        return Term(_constant(value), "int", "" if whole[2] or abs(value) >= 2**31 else "int32", value >= 0)
    real = re.fullmatch(r"(-?(?=.*[.e])(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?)(f?)", digits)
    if real and math.isfinite(float(real[1])):
        return Term(_constant(float(real[1])), "float", "float" if real[2] else "")
    raise Untranslatable(f"the number `{literal}` has no translation")


def _constant(value: float) -> ast.expr:
    return rule("-x", x=ast.Constant(-value)) if value < 0 else ast.Constant(value)


def _common(result: ast.expr, a: Term, b: Term) -> Term:
    """The result with the type that C++ gives a choice between two values, or their sum."""
    if "None" in (a.type, b.type) and a.type != b.type:
        return Term(result, f"{(b if a.type == 'None' else a).base} | None")
    if {a.type, b.type} == {*_NUMBERS}:
        return Term(result, "float", (a if a.type == "float" else b).c_type)
    if a.base != b.base:
        raise Untranslatable(f"one branch is {a.type} and the other {b.type}")
    c_type = a.c_type if a.c_type == b.c_type else ""
    return Term(result, a.type if a.optional else b.type, c_type, a.natural and b.natural)


def _list(items: list[Term]) -> Term:
    kind = items[0].type if items and items[0].type in ("Tensor", "bool", "float") else "int"
    return Term(ast.List([expect(item, kind).rule for item in items]), f"list[{kind}]")


def _item(container: Term, index: Term) -> Term:
    position = expect(index, "int").rule
    if container.type.startswith("list[") and not container.optional:
        return Term(rule("items[i]", items=container.rule, i=position), container.type[5:-1])
    if isinstance(container.rule, ast.Tuple) and isinstance(position, ast.Constant):
        for number, item in enumerate(container.rule.elts):
            if number == position.value:
                return Term(item, "list[int]" if container.type == "shapes" else "Tensor")
    raise Untranslatable(f"`{ast.unparse(container.rule)}` has no item {ast.unparse(position)}")


def _construct(type: Node, arguments: list[Term], braces: bool) -> Term | None:
    """A call of a type's constructor, or None if the name is no type that we know."""
    (*_, name), template = split_name(type)
    if name in _INT_LISTS or (name in _CONTAINERS and template and text(template[0]) == "int64_t"):
        if len(arguments) == 1 and arguments[0].type == "list[int]":
            return arguments[0]
        if braces or not arguments:
            return expect(_list(arguments), "list[int]")
        raise Untranslatable(f"this constructor of `{name}` has no translation")
    return _cast(type, arguments[0]) if name in _C_TYPES and len(arguments) == 1 else None


def _cast(type: Node, term: Term) -> Term:
    name = re.sub(r"\bconst\b|\w*::|\s", "", text(type))
    if name not in _C_TYPES:
        raise Untranslatable(f"the cast to `{text(type)}` has no translation")
    kind, c_type = _C_TYPES[name]
    if kind == "int" and term.type in ("float", "bool"):
        template = "int(x)" if term.type == "float" else "1 if x else 0"
        return Term(rule(template, x=term.rule), kind, c_type)
    if (kind, term.type) == ("float", "int"):
        return Term(rule("float(x)", x=term.rule), kind, c_type)
    return Term(expect(term, kind).rule, kind, c_type, term.natural)
