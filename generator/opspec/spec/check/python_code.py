"""Checks a spec's own Python, such as a reference, without running it."""

from __future__ import annotations

import ast
import builtins
import textwrap
from collections.abc import Collection

from opspec.diagnostics import Report, fault, suggest
from opspec.lang import types
from opspec.lang.check import syntax
from opspec.lang.check.scopes import Names
from opspec.lang.text import Text
from opspec.spec.model.kernel import Code
from opspec.spec.model.op import OnDevice
from opspec.spec.read.nodes import Table

PROVIDED = frozenset({"torch", "F", "math", "env", "reference"})
_ALWAYS_THERE = PROVIDED | frozenset(dir(builtins))


def check_code(
    text: Text, given: Collection[str], must_assign: Collection[str], report: Report, for_rules: Collection[str] = ()
) -> Code:
    """The code becomes the body of a function that takes the `given` names. It cannot see those `for_rules`."""
    snippet, body = syntax.statements(text)
    if not body:
        raise fault("bad-value", "there is no code here", text.span, "write some, or remove the key")
    loads: list[ast.Name] = []
    bound: set[str] = set()
    has_long_string = False
    for node in (node for statement in body for node in ast.walk(statement)):
        if isinstance(node, ast.Name):
            loads.append(node) if isinstance(node.ctx, ast.Load) else bound.add(node.id)
        elif isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef | ast.ExceptHandler | ast.MatchAs | ast.MatchStar):
            bound.add(node.name or "")
        elif isinstance(node, ast.alias):
            if node.name == "*":
                raise fault("syntax", "`import *` cannot stand inside a function", text.span, "name what you import")
            bound.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Global):
            raise snippet.fault("syntax", "a spec's code has no globals", node, "remove it")
        elif isinstance(node, ast.ImportFrom) and node.module == "__future__":
            raise snippet.fault("syntax", "this import cannot stand inside a function", node, "remove it")
        elif isinstance(node, ast.Constant | ast.JoinedStr):
            has_long_string |= node.lineno != node.end_lineno
    _compile(snippet, body)
    for name in loads:
        if name.id not in bound and name.id not in given and name.id not in _ALWAYS_THERE:
            with report:
                if name.id in for_rules:
                    message = f"`{name.id}` is known to rules, but not to torch code"
                    raise snippet.fault("unknown-name", message, name, "work it out here from the inputs")
                help = suggest(name.id, [*given, *sorted(bound), *sorted(PROVIDED)])
                raise snippet.fault("unknown-name", f"no input or value is named `{name.id}`", name, help)
    if missing := [name for name in must_assign if name not in bound]:
        raise fault(
            "unwritten-output", f"this never assigns `{'`, `'.join(missing)}`", text.span, f"add `{missing[0]} = ...`"
        )
    # The code is indented when it is written out, which would change a string that spans lines.
    code = (
        "\n".join(map(ast.unparse, body)) if has_long_string or "\r" in text.value or "\f" in text.value else text.value
    )
    reads = frozenset(name.id for name in loads if name.id in given or name.id not in bound)
    return Code(textwrap.dedent(code).strip("\n").rstrip(), reads, frozenset(bound), text.span)


def _compile(snippet: syntax.Snippet, body: list[ast.stmt]) -> None:
    """Finds what only the compiler refuses, such as a stray `return`. Nothing is executed."""
    try:
        compile(ast.Module(body, []), syntax.SPEC_FILE, "exec", dont_inherit=True)
    except SyntaxError as error:
        problem = snippet.syntax_fault(error)
        if problem.finding and "'return'" in error.msg:
            problem.finding = problem.finding._replace(help="assign the outputs by name instead")
        raise problem from None


def check_on_device(table: Table, scope: Names, visible: Collection[str]) -> OnDevice | None:
    """The `on_device` of an input or an output, whose `value` is one torch expression."""
    fields = table.table("on_device")
    if value := fields.text("value"):
        with scope.report:
            syntax.expression(value)
            when = scope.optional_rule(fields.entries.get("when"), types.BOOL)
            code = check_code(Text(value.value.replace("\n", " "), value.span), visible, [], scope.report)
            return OnDevice(when, fields.string("holds"), code)
    return None
