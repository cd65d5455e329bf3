"""Rules printed in the language that they were written in, for people to read."""

from __future__ import annotations

from opspec.analysis.routes import Test
from opspec.lang import ir, types
from opspec.lang.check.conversions import negation
from opspec.lang.notation import Precedence, Printed
from opspec.lang.python_rules import PythonRules

_BARE = (types.DTYPE, types.ACL_DTYPE, types.FORMAT, types.SOC)


class _SpecRules(PythonRules):
    def print_const(self, node: ir.Const) -> Printed:
        return Printed(str(node.value)) if node.type.required in _BARE else super().print_const(node)

    def print_apply(self, node: ir.Apply) -> Printed:
        return node.builtin.rule.filled([self.printed(arg) for arg in node.args])

    def looped(self, source: ir.Expr) -> str:
        return self.expr(source, Precedence.OR)

    def print_list_of(self, node: ir.ListOf) -> Printed:
        return Printed(f"[{self.listed(node.items)}]")

    def print_member(self, node: ir.Member) -> Printed:
        return Printed(
            f"{self.expr(node.value, Precedence.SUM)} {'not ' * node.negated}in [{self.listed(node.options)}]",
            Precedence.COMPARISON,
        )

    def print_in_families(self, node: ir.InFamilies) -> Printed:
        return Printed(f"soc {'not ' * node.negated}in [{', '.join(node.families)}]", Precedence.COMPARISON)

    def print_gate(self, node: ir.Gate) -> Printed:
        if node.subject is ir.GateSubject.KERNEL:
            return Printed(f"has_kernel({node.value})")
        return Printed(
            f'{"cann" if node.subject is ir.GateSubject.CANN else "torch_version"} >= "{node.value}"',
            Precedence.COMPARISON,
        )

    def print_comprehension(self, node: ir.Comprehension) -> Printed:
        text = super().print_comprehension(node).text
        return Printed(f"[{text.removeprefix('tuple(')[:-1]}]" if node.reduction is ir.Reduction.LIST else text)

    def print_call(self, node: ir.Call) -> Printed:
        return Printed(f"{node.function.name}({self.listed(node.args)})")


_PRINTER = _SpecRules(set())


def rule_text(expr: ir.Expr) -> str:
    return _PRINTER.expr(expr)


def condition_text(*tests: Test) -> str:
    rules = [test.rule if test.outcome else negation(test.rule) for test in tests]
    return " and ".join(_PRINTER.expr(rule, Precedence.AND) for rule in rules) if rules[1:] else rule_text(rules[0])


def message_text(message: ir.Message) -> str:
    return "".join(part if isinstance(part, str) else f"{{{rule_text(part)}}}" for part in message)
