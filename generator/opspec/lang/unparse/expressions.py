"""Prints expressions and messages as the rule language."""

from __future__ import annotations

from collections.abc import Sequence

from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName, Syntax
from opspec.lang.notation import Precedence, Printed
from opspec.lang.printer import Printer, constant_precedence

_ASCENDING = (BuiltinName.LESS, BuiltinName.LESS_OR_EQUAL)
_DEVICES = (".device", "current_device", "cpu_device")


def rule_text(expr: ir.Expr) -> str:
    return _RulePrinter().expr(expr)


def conjunction_text(rules: Sequence[ir.Expr]) -> str:
    """The rules joined by `and`, with no brackets around those that are conjunctions themselves."""
    if len(rules) == 1:
        return rule_text(rules[0])
    return " and ".join(_RulePrinter().expr(rule, Precedence.AND) for rule in rules)


def message_text(message: ir.Message) -> str:
    """As a reader sees it: rules in braces, and the words as they are."""
    return "".join(part if isinstance(part, str) else f"{{{rule_text(part)}}}" for part in message)


def message_template(message: ir.Message) -> str:
    """As a `message` key holds it."""
    return message_text(tuple(_doubled_braces(part) if isinstance(part, str) else part for part in message))


def message_literal(message: ir.Message) -> str:
    """As a statement holds it: a string, or an f-string."""
    words = [part for part in message if isinstance(part, str)]
    if len(words) == len(message):
        return string_literal("".join(words))
    pieces = []
    for part in message:
        if isinstance(part, str):
            pieces.append(_doubled_braces(escaped(part, '"')))
        else:
            # Before Python 3.12, an f-string cannot hold its own kind of quote.
            pieces.append("{" + _RulePrinter(quote="'").expr(part) + "}")
    return 'f"' + "".join(pieces) + '"'


def _doubled_braces(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def string_literal(text: str, quote: str = '"') -> str:
    """Python and YAML read the double-quoted form alike."""
    return quote + escaped(text, quote) + quote


def escaped(text: str, quote: str) -> str:
    pieces = []
    for character in text:
        if character in (quote, "\\"):
            pieces.append("\\" + character)
        elif character.isprintable():
            pieces.append(character)
        else:
            pieces.append(character.encode("unicode_escape").decode())
    return "".join(pieces)


def is_implicit(expr: ir.Expr) -> bool:
    """Whether this is a conversion that the checker inserts, and that so has no text."""
    return isinstance(expr, ir.Apply) and expr.builtin.syntax is Syntax.CONVERSION


class _RulePrinter(Printer):
    def __init__(self, quote: str = '"') -> None:
        self.quote = quote

    def print_const(self, node: ir.Const) -> Printed:
        if node.name:
            return Printed(node.name)
        if isinstance(node.value, str) and node.type.required == types.STR:
            return Printed(string_literal(node.value, self.quote))
        return Printed(str(node.value), constant_precedence(node))

    def print_var(self, node: ir.Var) -> Printed:
        if node.name.startswith(ir.NEEDS_GRAD):
            return Printed(f"needs_grad({node.name.removeprefix(ir.NEEDS_GRAD)})")
        return Printed(node.name)

    def print_apply(self, node: ir.Apply) -> Printed:
        if node.builtin.name == BuiltinName.NOT:
            (operand,) = node.args
            if isinstance(operand, ir.Gate) and operand.subject is not ir.GateSubject.KERNEL:
                return self._version_test(operand, "<")
        if tensor := moved_tensor(node):
            device = self.expr(node.args[1])
            return Printed(f"{tensor.name}.cpu()" if device == "cpu_device()" else f"{tensor.name}.to({device})")
        printed = node.builtin.rule.filled([self.printed(arg) for arg in node.args])
        if not node.args:  # `float("inf")` is spelt with quotes of its own
            return Printed(printed.text.replace('"', self.quote), printed.precedence)
        return printed

    def print_list_of(self, node: ir.ListOf) -> Printed:
        items = self.listed(node.items)
        return Printed(f"({items})" if node.type.members else f"[{items}]")

    def print_conditional(self, node: ir.Conditional) -> Printed:
        if optional := defaulted_optional(node):
            return Printed(f"value_or({optional.name}, {self.expr(node.otherwise)})")
        then, test = self.expr(node.then, Precedence.OR), self.expr(node.test, Precedence.OR)
        return Printed(f"{then} if {test} else {self.expr(node.otherwise)}", Precedence.CONDITIONAL)

    def print_logic(self, node: ir.Logic) -> Printed:
        """An operand that is `and` or `or` itself has brackets, so that it reads back as one operand."""
        if chain := self._chain(node):
            return chain
        operands = [self.expr(operand, Precedence.NOT) for operand in node.operands]
        precedence = Precedence.AND if node.operator is ir.Connective.AND else Precedence.OR
        return Printed(f" {node.operator} ".join(operands), precedence)

    def _chain(self, node: ir.Logic) -> Printed | None:
        """`a <= b and b < c` as `a <= b < c`."""
        match node.operator, node.operands:
            case ir.Connective.AND, (ir.Apply(args=(low, middle)) as first, ir.Apply(args=(again, high)) as second):
                is_range = first.builtin.name in _ASCENDING and second.builtin.name in _ASCENDING
                if is_range and middle == again and _may_be_repeated(middle):
                    left, centre, right = (self.expr(each, Precedence.SUM) for each in (low, middle, high))
                    return _comparison(f"{left} {first.builtin.name} {centre}", second.builtin.name, right)
        return None

    def print_is_none(self, node: ir.IsNone) -> Printed:
        return _comparison(self.expr(node.value, Precedence.SUM), "is not" if node.negated else "is", "None")

    def print_member(self, node: ir.Member) -> Printed:
        return _membership(self.expr(node.value, Precedence.SUM), self.listed(node.options), node.negated)

    def print_in_families(self, node: ir.InFamilies) -> Printed:
        return _membership("soc", ", ".join(node.families), node.negated)

    def print_gate(self, node: ir.Gate) -> Printed:
        if node.subject is ir.GateSubject.KERNEL:
            return Printed(f"has_kernel({node.value})")
        return self._version_test(node, ">=")

    def _version_test(self, gate: ir.Gate, operator: str) -> Printed:
        subject = "cann" if gate.subject is ir.GateSubject.CANN else "torch_version"
        return _comparison(subject, operator, string_literal(gate.value, self.quote))

    def print_comprehension(self, node: ir.Comprehension) -> Printed:
        text = f"{self.expr(node.item)} for {node.name} in {self.expr(node.source, Precedence.OR)}"
        if node.test is not None:
            text += f" if {self.expr(node.test, Precedence.OR)}"
        return Printed(f"[{text}]" if node.reduction is ir.Reduction.LIST else f"{node.reduction}({text})")

    def print_call(self, node: ir.Call) -> Printed:
        args = list(node.args)
        while args and args[-1] == node.function.params[len(args) - 1].default:
            args.pop()
        return Printed(f"{node.function.name}({self.listed(args)})")


def defaulted_optional(choice: ir.Conditional) -> ir.Var | None:
    """The `x` of `x if x is not None else ...`, which is what `value_or` stands for."""
    then = choice.then
    match choice.test:
        case ir.IsNone(value=ir.Var() as optional, negated=True) if isinstance(then, ir.Var):
            return optional if then.name == optional.name else None
    return None


def moved_tensor(call: ir.Apply) -> ir.Var | None:
    """The `x` of `aten.to.device(x, device, x.dtype)`, which is what `x.cpu()` and `x.to(device)` stand for."""
    if call.builtin.name != "aten.to.device":
        return None
    match call.args:
        case (ir.Var() as tensor, ir.Var() | ir.Apply() as device, ir.Apply(args=(owner,)) as dtype):
            is_plain = isinstance(device, ir.Var) or device.builtin.name in _DEVICES
            return tensor if is_plain and dtype.builtin.name == ".dtype" and owner == tensor else None
    return None


def _may_be_repeated(middle: ir.Expr) -> bool:
    """The middle of a chain is a number with no chain or `in` of its own, which the checker would refuse."""
    has_tests = any(isinstance(node, ir.Logic | ir.Member) for node in ir.walk([middle]))
    return middle.type in (types.INT, types.FLOAT) and not has_tests


def _comparison(left: str, operator: str, right: str) -> Printed:
    return Printed(f"{left} {operator} {right}", Precedence.COMPARISON)


def _membership(value: str, options: str, negated: bool) -> Printed:
    return _comparison(value, "not in" if negated else "in", f"[{options}]")
