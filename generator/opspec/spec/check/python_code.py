"""Checks a spec's own Python, such as a reference, without running it."""

from __future__ import annotations

import ast
import builtins
import textwrap
from collections.abc import Collection, Sequence

from opspec.diagnostics import Report, fault, suggest
from opspec.lang import types
from opspec.lang.check import syntax
from opspec.lang.check.scopes import Names
from opspec.lang.text import Text
from opspec.spec.model.kernel import Code
from opspec.spec.model.tensors import OnDevice
from opspec.spec.read.nodes import Table

PROVIDED = frozenset({"torch", "F", "math", "env", "reference"})
_ALWAYS_THERE = PROVIDED | frozenset(dir(builtins))
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)


def check_code(
    text: Text, given: Collection[str], must_assign: Collection[str], report: Report, for_rules: Collection[str] = ()
) -> Code:
    """The code becomes the body of a function that takes the `given` names. It cannot see those `for_rules`."""
    snippet, body = syntax.statements(text)
    if not body:
        raise fault("bad-value", "there is no code here", text.span, "write some, or remove the key")
    nodes = [node for statement in body for node in ast.walk(statement)]
    _refuse_module_statements(snippet, nodes)
    _compile(snippet, body)
    bound = _bound_names(nodes)
    loads = [node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
    for load in loads:
        if load.id not in bound and load.id not in given and load.id not in _ALWAYS_THERE:
            with report:
                if load.id in for_rules:
                    message = f"`{load.id}` is known to rules, but not to torch code"
                    raise snippet.fault("unknown-name", message, load, "work it out here from the inputs")
                advice = suggest(load.id, [*given, *sorted(bound), *sorted(PROVIDED)])
                raise snippet.fault("unknown-name", f"no input or value is named `{load.id}`", load, advice)
    if missing := [name for name in must_assign if name not in bound]:
        message = f"this never assigns `{'`, `'.join(missing)}`"
        raise fault("unwritten-output", message, text.span, f"add `{missing[0]} = ...`")
    code = text.value if _can_be_indented(text.value, nodes) else "\n".join(map(ast.unparse, body))
    return Code(
        text=textwrap.dedent(code).strip("\n").rstrip(),
        reads=frozenset(load.id for load in loads if load.id in given or load.id not in bound),
        assigns=frozenset(bound),
        span=text.span,
    )


def _refuse_module_statements(snippet: syntax.Snippet, nodes: Sequence[ast.AST]) -> None:
    """Refuses what compiles at the top of a module, but has no place in a function's body."""
    for node in nodes:
        if isinstance(node, ast.alias) and node.name == "*":
            message = "`import *` cannot stand inside a function"
            raise fault("syntax", message, snippet.text.span, "name what you import")
        if isinstance(node, ast.Global):
            raise snippet.fault("syntax", "a spec's code has no globals", node, "remove it")
        if isinstance(node, ast.ImportFrom) and node.module == "__future__":
            raise snippet.fault("syntax", "this import cannot stand inside a function", node, "remove it")


def _bound_names(nodes: Sequence[ast.AST]) -> set[str]:
    """Every name that the code gives a value, in whichever scope."""
    bound = set()
    for node in nodes:
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load):
                bound.add(node.id)
        elif isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(node, ast.alias):
            package, _, _ = node.name.partition(".")
            bound.add(node.asname or package)
        elif isinstance(node, _DEFINITIONS) and node.name:
            bound.add(node.name)
    return bound


def _can_be_indented(code: str, nodes: Sequence[ast.AST]) -> bool:
    """Indenting, as it is written out, would change a string that spans lines, and miss a line after a bare CR."""
    if "\r" in code or "\f" in code:
        return False
    return all(node.lineno == node.end_lineno for node in nodes if isinstance(node, ast.Constant | ast.JoinedStr))


def _compile(snippet: syntax.Snippet, body: list[ast.stmt]) -> None:
    """Finds what only the compiler refuses, such as a stray `return`. Nothing is executed."""
    try:
        compile(ast.Module(body, []), syntax.SPEC_FILE, "exec", dont_inherit=True)
    except SyntaxError as error:
        problem = snippet.syntax_fault(error)
        returns = [node for statement in body for node in ast.walk(statement) if isinstance(node, ast.Return)]
        is_at_return = any((node.lineno, node.col_offset + 1) == (error.lineno, error.offset) for node in returns)
        if problem.finding and is_at_return:
            problem.finding = problem.finding._replace(help="assign the outputs by name instead")
        raise problem from None


def check_on_device(table: Table, scope: Names, visible: Collection[str]) -> OnDevice | None:
    """The `on_device` of an input or an output, whose `value` is one torch expression."""
    fields = table.table("on_device")
    if "holds" in fields.entries:
        with scope.report:
            when = scope.optional_rule(fields.entries.get("when"), types.BOOL)
            code = None
            if value := fields.text("value"):
                syntax.expression(value)
                code = check_code(Text(value.value.replace("\n", " "), value.span), visible, [], scope.report)
            return OnDevice(when, fields.string("holds"), code)
    return None
