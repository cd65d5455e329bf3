"""Rules printed in the language that they were written in, for people to read."""

from __future__ import annotations

from opspec.analysis.routes import Test
from opspec.emit.python.rules import PythonRules
from opspec.lang import ir, types
from opspec.lang.check.conversions import negation
from opspec.lang.printer import AND, ATOM, COMPARISON, OR, SUM, Printed

_BARE = (types.DTYPE, types.ACL_DTYPE, types.FORMAT, types.SOC)


class _SpecRules(PythonRules):
    def _Const(self, node: ir.Const) -> Printed:
        return (str(node.value), ATOM) if node.type.required in _BARE else super()._Const(node)

    def _Apply(self, node: ir.Apply) -> Printed:
        return node.builtin.rule.filled([self.printed(arg) for arg in node.args])

    def looped(self, source: ir.Expr) -> str:
        return self.expr(source, OR)

    def _ListOf(self, node: ir.ListOf) -> Printed:
        return f"[{self.listed(node.items)}]", ATOM

    def _Member(self, node: ir.Member) -> Printed:
        return f"{self.expr(node.value, SUM)} {'not ' * node.negated}in [{self.listed(node.options)}]", COMPARISON

    def _InFamilies(self, node: ir.InFamilies) -> Printed:
        return f"soc {'not ' * node.negated}in [{', '.join(node.families)}]", COMPARISON

    def _Gate(self, node: ir.Gate) -> Printed:
        if node.subject is ir.GateSubject.KERNEL:
            return f"has_kernel({node.value})", ATOM
        return f'{"cann" if node.subject is ir.GateSubject.CANN else "torch_version"} >= "{node.value}"', COMPARISON

    def _Comprehension(self, node: ir.Comprehension) -> Printed:
        text, level = super()._Comprehension(node)
        return f"[{text.removeprefix('tuple(')[:-1]}]" if node.reduction is ir.Reduction.LIST else text, level

    def _Call(self, node: ir.Call) -> Printed:
        return f"{node.function.name}({self.listed(node.args)})", ATOM


_PRINTER = _SpecRules()


def rule_text(expr: ir.Expr) -> str:
    return _PRINTER.expr(expr)


def condition_text(*tests: Test) -> str:
    rules = [test.rule if test.outcome else negation(test.rule) for test in tests]
    return " and ".join(_PRINTER.expr(rule, AND) for rule in rules) if rules[1:] else rule_text(rules[0])


def message_text(message: ir.Message) -> str:
    return "".join(part if isinstance(part, str) else f"{{{rule_text(part)}}}" for part in message)
