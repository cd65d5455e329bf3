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

_SPECIAL_FORMS = ("has_kernel", "value_or", "require", "warn", "needs_grad")


def check_function(snippet: Snippet, node: ast.FunctionDef, library: Functions, report: Report) -> ir.Function:
    faults = report.faults
    scope = Names(library, report)
    typer = Typer(scope, snippet)
    typer.new_name(node.name, node)
    if node.name in BUILTINS or node.name in _SPECIAL_FORMS:
        raise snippet.fault("bad-name", f"`{node.name}` is a built-in", node, "rename the function")
    args = node.args
    if node.decorator_list or args.vararg or args.kwarg or args.kwonlyargs or args.posonlyargs or node.returns is None:
        raise snippet.fault(
            "syntax", "a function has plain parameters and a result type", node, "`def f(n: int) -> int:`"
        )
    params: list[ir.Parameter] = []
    defaults = [None] * (len(args.args) - len(args.defaults)) + args.defaults
    for arg, default in zip(args.args, defaults, strict=True):
        if arg.annotation is None or any(param.name == arg.arg for param in params):
            raise snippet.fault("type", "each parameter needs its own name and a type", arg, f"write `{arg.arg}: int`")
        kind = annotation(snippet, arg.annotation)
        if kind.optional and kind.item not in (None, types.Kind.INT):
            raise snippet.fault("type", "the only optional list is `list[int] | None`", arg, "pass an empty list")
        typer.new_name(arg.arg, arg)
        params.append(ir.Parameter(arg.arg, kind, typer.typed(default, kind) if default else None))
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
    doc = ast.get_docstring(node) or ""
    return ir.Function(
        name=node.name,
        doc=doc,
        params=tuple(params),
        result=result,
        body=body,
        reads_env=ir.reads_env(body),
        reads_requires_grad=ir.reads_requires_grad(body),
        raises=failures(body),
        depth=depth,
    )
