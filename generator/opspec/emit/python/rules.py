"""Rules and statements as Python. Lists are tuples, and dtypes are names."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from opspec.emit.python.imports import function_name, private_name
from opspec.emit.text import INDENT, WIDTH, docstring, pieces, python_string, wrapped
from opspec.lang import ir, types
from opspec.lang.check.conversions import negation
from opspec.lang.notation import Precedence, Printed
from opspec.lang.printer import Printer, constant_precedence
from opspec.lang.types import Type

_SHADOWABLE = frozenset({"len", "abs", "any", "all", "list", "tuple"})
_SLICES = ("[i:]", "[:j]", "[i:j]", "[::-1]")
_FREE_SLICES = 12  # in one function. More could fill the memory with copies, so they count towards the limit on work.
_NAMED = (ir.Assign, ir.For, ir.Comprehension, ir.Allocate, ir.Var)
_ANNOTATIONS = {"dtype": "str", "acl_dtype": "str", "Scalar": "Number"}


def annotation(kind: Type) -> str:
    name = f"tuple[{kind.item}, ...]" if kind.item else _ANNOTATIONS.get(kind.kind, kind.kind)
    return name.replace("Scalar", "Number") + " | None" * kind.optional


def tuple_of(items: Sequence[str]) -> str:
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"


def literal(value: Any) -> str:
    if isinstance(value, tuple | list):
        return tuple_of([literal(item) for item in value])
    return python_string(str(value)) if isinstance(value, str) else repr(value)


def definition(name: str, params: Sequence[str], result: str, body: Iterable[str], doc: str = "") -> str:
    head = [f"def {name}({', '.join(params)}) -> {result}:"]
    if len(head[0]) > WIDTH:
        head = [
            f"def {name}(",
            *(f"{INDENT}{param}," for param in params),
            *wrapped(f") -> {result}:", inside_brackets=True),
        ]
    return "\n".join([*head, *([docstring(doc, INDENT)] if doc else []), *body])


class PythonRules(Printer):
    def __init__(self, names: Iterable[str] = (), roots: Iterable[ir.Node] = ()) -> None:
        self.lines: list[str] = []
        self.depth = 1
        self.locals = set(names)
        self.shadowed = _SHADOWABLE.intersection(self.locals)
        self.shadow(roots)
        self.slices = 0
        self.growing: set[str] = set()  # lists that are Python lists for the length of a loop

    def shadow(self, roots: Iterable[ir.Node]) -> None:
        nodes = ir.walk(roots)
        self.shadowed |= {node.name for node in nodes if isinstance(node, _NAMED) and node.name in _SHADOWABLE}
        self.locals |= {node.name for node in nodes if isinstance(node, ir.Assign | ir.For | ir.Allocate)}
        self.locals |= {target for node in nodes if isinstance(node, ir.OpCall) for target in node.targets}

    def builtin(self, code: str) -> str:
        """Code that calls Python's built-ins, safe from an input named `abs`, say."""
        for name in self.shadowed:
            code = re.sub(rf"(?<![\w.]){name}\(", f"rules.builtins.{name}(", code)
        return code

    def called_as(self, function: ir.Function) -> str:
        """In Python a local hides a function throughout the body, even before it is assigned."""
        return private_name(function.name) if function.name in self.locals else function_name(function.name)

    def print_const(self, node: ir.Const) -> Printed:
        text = f"rules.Soc.{node.value}" if node.type == types.SOC else literal(node.value)
        return Printed(text, constant_precedence(node))

    def print_var(self, node: ir.Var) -> Printed:
        return Printed(node.name)

    def print_apply(self, node: ir.Apply) -> Printed:
        notation = node.builtin.python
        if self.shadowed:
            notation = replace(notation, text=self.builtin(notation.text))
        printed = notation.filled([self.printed(arg) for arg in node.args])
        if node.builtin.name in _SLICES:
            self.slices += 1
            if self.slices > _FREE_SLICES:
                return Printed(f"rules.counted({printed.text})")
        return printed

    def print_list_of(self, node: ir.ListOf) -> Printed:
        return Printed(tuple_of([self.expr(item) for item in node.items]))

    def print_conditional(self, node: ir.Conditional) -> Printed:
        then, test, otherwise = (
            self.expr(node.then, Precedence.OR),
            self.expr(node.test, Precedence.OR),
            self.expr(node.otherwise, Precedence.CONDITIONAL),
        )
        return Printed(f"{then} if {test} else {otherwise}", Precedence.CONDITIONAL)

    def print_logic(self, node: ir.Logic) -> Printed:
        return self.joined(node.operator, node)

    def print_is_none(self, node: ir.IsNone) -> Printed:
        return Printed(f"{self.expr(node.value, Precedence.SUM)} is {'not ' * node.negated}None", Precedence.COMPARISON)

    def print_member(self, node: ir.Member) -> Printed:
        options = tuple_of([self.expr(option) for option in node.options])
        return Printed(
            f"{self.expr(node.value, Precedence.SUM)} {'not ' * node.negated}in {options}", Precedence.COMPARISON
        )

    def print_in_families(self, node: ir.InFamilies) -> Printed:
        return Printed(f"env.family {'not ' * node.negated}in {literal(node.families)}", Precedence.COMPARISON)

    def print_gate(self, node: ir.Gate) -> Printed:
        if node.subject is ir.GateSubject.TORCH:
            return Printed(f"env.torch >= ({node.value.replace('.', ', ')})", Precedence.COMPARISON)
        return Printed(
            f'env.{"has_kernel" if node.subject is ir.GateSubject.KERNEL else "cann_at_least"}("{node.value}")'
        )

    def print_comprehension(self, node: ir.Comprehension) -> Printed:
        test = f" if {self.expr(node.test, Precedence.OR)}" if node.test else ""
        opening = self.builtin("tuple(" if node.reduction is ir.Reduction.LIST else f"{node.reduction}(")
        return Printed(f"{opening}{self.expr(node.item)} for {node.name} in {self.looped(node.source)}{test})")

    def looped(self, source: ir.Expr) -> str:
        """What a loop runs over. Its turns count towards the limit on work."""
        return f"rules.each({self.expr(source)})"

    def print_call(self, node: ir.Call) -> Printed:
        args = ["env"] * node.function.reads_env + [self.expr(arg) for arg in node.args]
        return Printed(f"{self.called_as(node.function)}({', '.join(args)})")

    # Statements

    def statement(self, node: ir.Statement) -> None:
        getattr(self, f"_{type(node).__name__}")(node)

    @property
    def margin(self) -> str:
        return INDENT * self.depth

    def line(self, before: str, value: str = "", after: str = "") -> None:
        """Brackets the value if the line must be broken where it has none of its own."""
        lines = wrapped(f"{self.margin}{before}{value}{after}", inside_brackets=True)
        if value and (len(lines) > 1 or len(lines[0]) > WIDTH):
            inner = wrapped(f"{self.margin}{INDENT}{value}")
            lines = [f"{self.margin}{before}(", *inner, f"{self.margin}){after}"]
        self.lines += lines

    def block(self, statements: Iterable[ir.Statement]) -> None:
        for node in statements:
            self.statement(node)

    def nested(self, statements: ir.Block) -> None:
        self.depth += 1
        self.block(statements)
        if not statements:
            self.line("pass")
        self.depth -= 1

    def _Assign(self, node: ir.Assign) -> None:
        self.line(f"{node.name} = ", self.expr(node.value))

    def _Append(self, node: ir.Append) -> None:
        name, value = node.target.name, self.expr(node.value)
        self.line(
            f"rules.append({name}, {value})" if name in self.growing else f"{name} = rules.concat({name}, ({value},))"
        )

    def _Require(self, node: ir.Require) -> None:
        parts = [
            text
            for part in node.message
            for text in (map(python_string, pieces(part)) if isinstance(part, str) else [self.expr(part)])
        ]
        self.line("if ", self.expr(negation(node.test)), ":")
        self.line(f"{INDENT}raise rules.{node.error.title()}Error({', '.join(parts)})")

    def _If(self, node: ir.If, word: str = "if") -> None:
        self.line(f"{word} ", self.expr(node.test), ":")
        self.nested(node.then)
        if len(node.otherwise) == 1 and isinstance(node.otherwise[0], ir.If):
            self._If(node.otherwise[0], "elif")
        elif node.otherwise:
            self.line("else:")
            self.nested(node.otherwise)

    def _For(self, node: ir.For) -> None:
        # Adding to a tuple copies it, which would make the loop quadratic.
        growing = [name for name in _only_appended_to(node) if name not in self.growing]
        for name in growing:
            self.line(f"{name} = {self.builtin('list(')}{name})")
        self.growing.update(growing)
        self.line(f"for {node.name} in {self.looped(node.source)}:")
        self.nested(node.body)
        self.growing.difference_update(growing)
        for name in growing:
            self.line(f"{name} = {self.builtin('tuple(')}{name})")

    def _Jump(self, node: ir.Jump) -> None:
        self.line(node.keyword)

    def _Return(self, node: ir.Return) -> None:
        self.line("return ", self.expr(node.value))


def _only_appended_to(loop: ir.For) -> list[str]:
    nodes = ir.walk([loop])
    appends = Counter(node.target.name for node in nodes if isinstance(node, ir.Append))
    uses = Counter(node.name for node in nodes if isinstance(node, _NAMED))
    return [name for name, count in appends.items() if uses[name] == count]


def python_function(function: ir.Function) -> str:
    printer = PythonRules((param.name for param in function.params), function.body)
    if function.depth > 1:  # calls can multiply as loops do
        printer.line("rules.spend()")
    printer.block(function.body)
    params = ["env: Env"] * function.reads_env + [
        f"{param.name}: {annotation(param.type)}" for param in function.params
    ]
    return definition(function_name(function.name), params, annotation(function.result), printer.lines, function.doc)
