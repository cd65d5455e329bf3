"""What the printers of rules share, whether they write C++, Python or a spec's own text."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable

from opspec.lang import ir
from opspec.lang.notation import Precedence, Printed
from opspec.runtime.backports import assert_never


def constant_precedence(node: ir.Const) -> Precedence:
    """A negative number is written with an operator. So is -0.0."""
    is_negative = isinstance(node.value, int | float) and math.copysign(1, node.value) < 0
    return Precedence.UNARY if is_negative else Precedence.ATOM


class Printer(ABC):
    """A language's printer has one method for each class of expression."""

    def printed(self, node: ir.Expr) -> Printed:
        match node:
            case ir.Var():
                return self.print_var(node)
            case ir.Apply():
                return self.print_apply(node)
            case ir.Const():
                return self.print_const(node)
            case ir.ListOf():
                return self.print_list_of(node)
            case ir.Conditional():
                return self.print_conditional(node)
            case ir.Logic():
                return self.print_logic(node)
            case ir.IsNone():
                return self.print_is_none(node)
            case ir.Member():
                return self.print_member(node)
            case ir.InFamilies():
                return self.print_in_families(node)
            case ir.Gate():
                return self.print_gate(node)
            case ir.Comprehension():
                return self.print_comprehension(node)
            case ir.Call():
                return self.print_call(node)
            case _:
                assert_never(node)

    def expr(self, node: ir.Expr, at_least: Precedence = Precedence.LOWEST) -> str:
        """The node's text, in brackets if it binds less tightly than its place needs."""
        return self.printed(node).at_least(at_least)

    def listed(self, nodes: Iterable[ir.Expr]) -> str:
        return ", ".join(map(self.expr, nodes))

    def joined(self, word: str, node: ir.Logic) -> Printed:
        """The operands with the word between. `and` inside `or` is bracketed too: it reads better, and g++ asks."""
        level = Precedence.AND if node.operator is ir.Connective.AND else Precedence.OR
        operands = [
            operand.text if operand.precedence is level else operand.at_least(Precedence.NOT)
            for operand in map(self.printed, node.operands)
        ]
        return Printed(f" {word} ".join(operands), level)

    @abstractmethod
    def print_const(self, node: ir.Const) -> Printed: ...

    @abstractmethod
    def print_var(self, node: ir.Var) -> Printed: ...

    @abstractmethod
    def print_apply(self, node: ir.Apply) -> Printed: ...

    @abstractmethod
    def print_list_of(self, node: ir.ListOf) -> Printed: ...

    @abstractmethod
    def print_conditional(self, node: ir.Conditional) -> Printed: ...

    @abstractmethod
    def print_logic(self, node: ir.Logic) -> Printed: ...

    @abstractmethod
    def print_is_none(self, node: ir.IsNone) -> Printed: ...

    @abstractmethod
    def print_member(self, node: ir.Member) -> Printed: ...

    @abstractmethod
    def print_in_families(self, node: ir.InFamilies) -> Printed: ...

    @abstractmethod
    def print_gate(self, node: ir.Gate) -> Printed: ...

    @abstractmethod
    def print_comprehension(self, node: ir.Comprehension) -> Printed: ...

    @abstractmethod
    def print_call(self, node: ir.Call) -> Printed: ...
