"""Prints statements and functions as the rule language."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from opspec.diagnostics import Span
from opspec.lang import ir, types
from opspec.lang.source_text import WIDTH
from opspec.lang.unparse.expressions import escaped, is_implicit, message_literal, rule_text, string_literal
from opspec.lang.unparse.lines import fitted
from opspec.runtime.backports import assert_never

_INDENT = "    "
# What is left of a line in the steps of an overload's variant, and in a library's functions.
_STEPS_WIDTH = WIDTH - 10
_FUNCTION_WIDTH = WIDTH - 2

# How a launch or a call to an op is spelt depends on the callee's parameters, which the IR does not hold.
CallPrinter = Callable[[ir.Launch | ir.OpCall], str]


def steps_text(
    block: ir.Block, call_text: CallPrinter, outputs: Iterable[str], comments: Iterable[ir.Comment] = ()
) -> str:
    """`outputs` are the names that have their type before any step assigns them."""
    return "\n".join(fitted(_Statements(call_text, set(outputs), comments).block(block), _STEPS_WIDTH))


def function_text(function: ir.Function, call_text: CallPrinter | None = None) -> str:
    """`call_text` is needed for a function that launches a kernel or calls an op."""
    params = []
    for param in function.params:
        default = "" if param.default is None else f" = {rule_text(param.default)}"
        params.append(f"{param.name}: {param.type}{default}")
    body = _Statements(call_text or _no_calls, set(), function.comments).block(function.body)
    result = "None" if function.result == types.VOID else function.result
    head = [f"def {function.name}({', '.join(params)}) -> {result}:"]
    if function.external:
        head.insert(0, _decorator(function.external))
    head, body = fitted(head, _FUNCTION_WIDTH), fitted(_indented(body), _FUNCTION_WIDTH)
    return "\n".join([*head, *_indented(_docstring(function.doc)), *body])


def _decorator(external: ir.External) -> str:
    args = [string_literal(external.name), f"header={string_literal(external.header)}"]
    if external.sources:
        args.append(f"sources=[{', '.join(map(string_literal, external.sources))}]")
    if external.simulate_with_model:
        args.append("simulate_with_model=True")
    return f"@external({', '.join(args)})"


def _no_calls(call: ir.Launch | ir.OpCall) -> str:
    raise ValueError("the function launches a kernel or calls an op, so it needs `call_text`")


def _docstring(doc: str) -> list[str]:
    if not doc:
        return []
    text = "\n".join(escaped(line, '"') for line in doc.split("\n"))
    closing = '\n"""' if "\n" in doc else '"""'
    return f'"""{text}{closing}'.split("\n")


def _indented(lines: list[str]) -> list[str]:
    return [_INDENT + line if line else line for line in lines]


class _Statements:
    def __init__(self, call_text: CallPrinter, typed: set[str], comments: Iterable[ir.Comment]) -> None:
        self.call_text = call_text
        self.typed = typed  # a name keeps the type of its first assignment
        self.comments: dict[Span | None, str] = {comment.statement: comment.text for comment in comments}

    def block(self, block: ir.Block) -> list[str]:
        lines: list[str] = []
        for statement in block:
            lines += self._comment(statement)
            if ir.hands_to_aten(statement):  # the `return` after it is part of the same step
                return [*lines, "return aten"]
            lines += self._lines(statement)
        return lines or ["pass"]

    def _comment(self, statement: ir.Statement) -> list[str]:
        return [f"# {line}".rstrip() for line in self.comments.pop(statement.span, "").splitlines()]

    def _lines(self, statement: ir.Statement) -> list[str]:
        match statement:
            case ir.Assign():
                return [self._assignment(statement)]
            case ir.Unpack():
                self.typed.update(statement.targets)
                return [f"{', '.join(statement.targets)} = {rule_text(statement.value)}"]
            case ir.Append():
                return [f"{statement.target.name}.append({rule_text(statement.value)})"]
            case ir.Require():
                code = "" if statement.code is ir.ErrorCode.PARAM else f", code={statement.code}"
                return [f"require({rule_text(statement.test)}, {message_literal(statement.message)}{code})"]
            case ir.If():
                return self._branches("if", statement)
            case ir.For():
                head = f"for {statement.name} in {rule_text(statement.source)}:"
                return [head, *_indented(self.block(statement.body))]
            case ir.Jump():
                return [str(statement.keyword)]
            case ir.Return():
                return ["return" if statement.value is None else f"return {rule_text(statement.value)}"]
            case ir.Warn():
                return [f"warn({string_literal(statement.text)})"]
            case ir.Effect():
                return [rule_text(statement.value)]
            case ir.Launch():
                return [self.call_text(statement)]
            case ir.OpCall():
                self.typed.update(statement.targets)
                call = self.call_text(statement)
                return [f"{', '.join(statement.targets)} = {call}" if statement.targets else call]
            case ir.Finish():
                return ["return empty" if statement.empty else "return"]
            case ir.FallBack(in_steps=True):
                return ["return acl_op"]
            case (
                ir.ExpectRank()
                | ir.ExpectTensor()
                | ir.ExpectRange()
                | ir.ExpectSizes()
                | ir.CheckOverlap()
                | ir.Allocate()
                | ir.Resize()
                | ir.FallBack()
            ):
                raise ValueError(f"only lowering makes {type(statement).__name__}, so it has no text")
            case _:
                assert_never(statement)

    def _assignment(self, assign: ir.Assign) -> str:
        is_first = assign.name not in self.typed
        self.typed.add(assign.name)
        if is_first and (assign.type != assign.value.type or _takes_type_from_context(assign.value)):
            return f"{assign.name}: {assign.type} = {rule_text(assign.value)}"
        return f"{assign.name} = {rule_text(assign.value)}"

    def _branches(self, keyword: str, branch: ir.If) -> list[str]:
        lines = [f"{keyword} {rule_text(branch.test)}:", *_indented(self.block(branch.then))]
        match branch.otherwise:
            case ():
                return lines
            case (ir.If() as nested,):
                return lines + self._comment(nested) + self._branches("elif", nested)
        return [*lines, "else:", *_indented(self.block(branch.otherwise))]


def _takes_type_from_context(value: ir.Expr) -> bool:
    """Whether the value's text, read alone, would have another type than the value has."""
    if isinstance(value, ir.Const):
        return value.value is None
    if isinstance(value, ir.ListOf):
        return value.type != types.INTS and all(is_implicit(item) for item in value.items)
    return is_implicit(value)
