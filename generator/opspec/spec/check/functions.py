"""Checks a shared function: a rule, steps that several backends take, or the model of the project's own C++."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from typing import Protocol

from opspec.diagnostics import Fault, Report, Span
from opspec.lang import ir, types
from opspec.lang.builtin_table import RESERVED
from opspec.lang.builtins import ANYTHING, NEVER, ErrorKind
from opspec.lang.check.comments import comments_of
from opspec.lang.check.expressions import Typer
from opspec.lang.check.scopes import Functions, Names
from opspec.lang.check.statements import annotation
from opspec.lang.check.syntax import MAX_DEPTH, Snippet, too_deep
from opspec.lang.failures import failures
from opspec.lang.types import Type
from opspec.spec.check.actions import Actions
from opspec.spec.check.externals import check_external
from opspec.spec.check.launches import LaunchArgument
from opspec.spec.check.linker import Linker
from opspec.spec.model.kernel import Kernel
from opspec.spec.model.op import LinkedFunction, Op
from opspec.target.dtypes import find_dtype
from opspec.target.formats import FORMATS

# What looks like a call of a built-in, but is checked as syntax.
_SPECIAL_FORMS = ("has_kernel", "value_or", "require", "warn", "needs_grad")
_CONSTANT_NAME = re.compile(r"[A-Z][A-Z0-9_]{1,79}")


class Library(Functions, Protocol):
    """All that a function can use."""

    def kernel(self, name: str) -> Kernel | None: ...

    def find_op(self, name: str, span: Span) -> Op: ...


class _Body(Actions):
    def fitted(self, call: ast.Call, name: str, kernel: Kernel | None) -> tuple[Kernel, Sequence[LaunchArgument]]:
        """With no outputs in sight, nothing would show which arguments an aclnn kernel writes."""
        kernel, arguments = super().fitted(call, name, kernel)
        if not kernel.declared:
            message = f"a function launches only kernels whose prototype is known, and `{name}` has none"
            raise self.fault("bad-launch", message, call.func, "declare it under `kernels:`")
        return kernel, arguments


def defined_name(snippet: Snippet, node: ast.stmt) -> str:
    """The name that a statement at the top of a library's `functions` defines."""
    match node:
        case ast.FunctionDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]) if _CONSTANT_NAME.fullmatch(name):
            return name
    message = "`functions` holds only `def`s, and constants such as `MAX_HEADS = 256`"
    raise snippet.fault("syntax", message, node, "make it a function, or write its name in capitals")


def why_not_a_constant(name: str) -> str | None:
    if not _CONSTANT_NAME.fullmatch(name):
        return "it is not in capitals"
    return "it is a format or a dtype" if name in FORMATS or find_dtype(name) else None


def check_function(snippet: Snippet, node: ast.stmt, library: Library, report: Report) -> ir.Function:
    """A function or a constant. Raises a `Fault` if anything in it is wrong."""
    if isinstance(node, ast.Assign):
        return _constant(Typer(Names(library, report), snippet), defined_name(snippet, node), node.value)
    assert isinstance(node, ast.FunctionDef)
    return _function(snippet, node, library, report)


def _constant(typer: Typer, name: str, node: ast.expr) -> ir.Function:
    if why_not_a_constant(name):
        raise typer.fault("bad-name", f"`{name}` is a format or a dtype", node, "rename the constant")
    value = typer.infer(node)
    if not isinstance(value, ir.Const) or value.type not in (types.INT, types.FLOAT, types.STR, types.BOOL):
        raise typer.fault("type", "a constant is a number, a string or a bool", node, "write a function for any other")
    return ir.Function(
        name=name,
        doc="",
        params=(),
        result=value.type,
        body=(),
        reads_env=False,
        reads_requires_grad=False,
        raises=NEVER,
        depth=0,
        constant=ir.Const(value.type, value.value, name),
    )


def _function(snippet: Snippet, node: ast.FunctionDef, library: Library, report: Report) -> ir.Function:
    faults = report.faults
    scope = Names(library, report)
    typer = Typer(scope, snippet)
    typer.new_name(node.name, node)
    if node.name in RESERVED or node.name in _SPECIAL_FORMS:
        raise snippet.fault("bad-name", f"`{node.name}` is a built-in", node, "rename the function")
    if not _is_plain(node.args) or node.returns is None:
        message = "a function has plain parameters and a result type"
        raise snippet.fault("syntax", message, node, "`def f(n: int) -> int:`")
    external = check_external(snippet, node)
    params = _parameters(typer, node.args)
    for param in params:
        scope.declare(param.name, param.type)
    result = _result(typer, node.returns)
    linker = Linker(library.kernel, library.find_op)
    checker = _Body(scope, snippet, None, linker, result)
    body = checker.body(node.body)
    if report.faults != faults:
        raise Fault
    if not checker.path.ended and result != types.VOID:
        raise snippet.fault("type", f"`{node.name}` can end without returning", node.body[-1], "add a `return`")
    depth = 1 + max((each.function.depth for each in ir.walk(body) if isinstance(each, ir.Call)), default=0)
    if depth > MAX_DEPTH:
        raise too_deep(snippet.span(node))
    return LinkedFunction(
        name=node.name,
        doc=ast.get_docstring(node) or "",
        params=params,
        result=result,
        body=body,
        reads_env=ir.reads_env(body),
        reads_requires_grad=ir.reads_requires_grad(body),
        raises=ANYTHING | {ErrorKind.CHECK} if external else failures(body),
        depth=depth,
        acts=ir.acts(body) or (external is not None and result == types.VOID),
        writes=tuple(index for index, param in enumerate(params) if param.name in checker.ever_written),
        external=external,
        comments=comments_of(snippet, node.body, node.lineno),
        kernels=linker.kernels,
        callees=linker.callees,
    )


def _is_plain(args: ast.arguments) -> bool:
    return not (args.vararg or args.kwarg or args.kwonlyargs or args.posonlyargs)


def _result(typer: Typer, node: ast.expr) -> Type:
    match node:
        case ast.Constant(value=None):
            return types.VOID
        case ast.Subscript(value=ast.Name(id="tuple"), slice=ast.Tuple(elts=[_, _, *_] as members)):
            return types.tuple_of(typer.storable(annotation(typer.snippet, member), member) for member in members)
    return typer.storable(annotation(typer.snippet, node), node)


def _parameters(typer: Typer, args: ast.arguments) -> tuple[ir.Parameter, ...]:
    # The defaults belong to the last parameters.
    defaults = dict(zip(reversed(args.args), reversed(args.defaults), strict=False))
    params: dict[str, ir.Parameter] = {}
    for arg in args.args:
        name = arg.arg
        if arg.annotation is None or name in params:
            raise typer.fault("type", "each parameter needs its own name and a type", arg, f"write `{name}: int`")
        declared = annotation(typer.snippet, arg.annotation)
        if declared.optional and declared.required in (types.BOOLS, types.OPTIONAL_TENSORS):
            raise typer.fault("type", f"a {declared.required} cannot be optional", arg, "pass an empty list")
        typer.new_name(name, arg)
        default = typer.typed(defaults[arg], declared) if arg in defaults else None
        params[name] = ir.Parameter(name, declared, default)
    return tuple(params.values())
