"""Checks a shared rule function."""

from __future__ import annotations

import ast

from opspec.diagnostics import Fault, Report
from opspec.lang import ir, types
from opspec.lang.builtin_table import BUILTINS
from opspec.lang.check.expressions import Typer
from opspec.lang.check.scopes import Functions, Names
from opspec.lang.check.statements import Statements, annotation
from opspec.lang.check.syntax import MAX_DEPTH, Snippet, too_deep
from opspec.lang.failures import failures

# What looks like a call of a built-in, but is checked as syntax.
_SPECIAL_FORMS = ("has_kernel", "value_or", "require", "warn", "needs_grad")


def check_function(snippet: Snippet, node: ast.FunctionDef, library: Functions, report: Report) -> ir.Function:
    """Raises a `Fault` if anything in the function is wrong."""
    faults = report.faults
    scope = Names(library, report)
    typer = Typer(scope, snippet)
    typer.new_name(node.name, node)
    if node.name in BUILTINS or node.name in _SPECIAL_FORMS:
        raise snippet.fault("bad-name", f"`{node.name}` is a built-in", node, "rename the function")
    if not _is_plain(node) or node.returns is None:
        message = "a function has plain parameters and a result type"
        raise snippet.fault("syntax", message, node, "`def f(n: int) -> int:`")
    params = _parameters(typer, node.args)
    for param in params:
        scope.declare(param.name, param.type)
    result = typer.storable(annotation(snippet, node.returns), node.returns)

    statements = Statements(scope, snippet, result)
    body = statements.body(node.body)
    if report.faults != faults:
        raise Fault
    if not statements.path.ended:
        raise snippet.fault("type", f"`{node.name}` can end without returning", node.body[-1], "add a `return`")
    depth = 1 + max((each.function.depth for each in ir.walk(body) if isinstance(each, ir.Call)), default=0)
    if depth > MAX_DEPTH:
        raise too_deep(snippet.span(node))
    return ir.Function(
        name=node.name,
        doc=ast.get_docstring(node) or "",
        params=params,
        result=result,
        body=body,
        reads_env=ir.reads_env(body),
        reads_requires_grad=ir.reads_requires_grad(body),
        raises=failures(body),
        depth=depth,
    )


def _is_plain(node: ast.FunctionDef) -> bool:
    args = node.args
    return not (node.decorator_list or args.vararg or args.kwarg or args.kwonlyargs or args.posonlyargs)


def _parameters(typer: Typer, args: ast.arguments) -> tuple[ir.Parameter, ...]:
    # The defaults belong to the last parameters.
    defaults = dict(zip(reversed(args.args), reversed(args.defaults), strict=False))
    params: dict[str, ir.Parameter] = {}
    for arg in args.args:
        name = arg.arg
        if arg.annotation is None or name in params:
            raise typer.fault("type", "each parameter needs its own name and a type", arg, f"write `{name}: int`")
        declared = annotation(typer.snippet, arg.annotation)
        if declared.optional and declared.is_list and declared.required != types.INTS:
            raise typer.fault("type", "the only optional list is `list[int] | None`", arg, "pass an empty list")
        typer.new_name(name, arg)
        default = typer.typed(defaults[arg], declared) if arg in defaults else None
        params[name] = ir.Parameter(name, declared, default)
    return tuple(params.values())
