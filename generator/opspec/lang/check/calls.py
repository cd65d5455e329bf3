"""Types calls, methods and attributes."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from opspec.diagnostics import Fault, suggest
from opspec.lang import ir, types
from opspec.lang.builtin_table import BUILTINS, FUNCTIONS
from opspec.lang.builtins import BuiltinName, Syntax
from opspec.lang.check import gates, lists, mappings, moves, operators
from opspec.lang.check.conversions import built
from opspec.lang.check.loop_heads import LOOP_HELPERS
from opspec.runtime.contracts.kinds import Route
from opspec.target.options import OPTIONS

if TYPE_CHECKING:
    from opspec.lang.check.expressions import Typer

# What torch and ATen call the members that rules spell differently.
_OTHER_SPELLINGS = {"size": "shape", "sizes": "shape", "dim": "ndim", "scalar_type": "dtype", "rank": "ndim"}


def call(typer: Typer, node: ast.Call) -> ir.Expr:
    callee = node.func
    name = callee.id if isinstance(callee, ast.Name) else ""
    if function := typer.scope.function(name):
        if function.constant:
            raise typer.fault("bad-call", f"`{name}` is a constant", node, "leave out the brackets")
        if typer.knows(name):
            raise typer.fault("bad-name", f"`{name}` is both a value and a function", callee, "rename the value")
        if function.acts:
            typer.need_steps(f"`{name}`", node)
        return ir.Call(function.result, function, typer.arguments(node, name, function.params), span=typer.span(node))
    if gates.is_aclnn_name(name) or namespace_of(typer, callee) == "aclop":
        raise typer.fault("syntax", "a launch is a step of its own", node, "put it in `steps`, on a line by itself")
    if namespace_of(typer, callee) in ("ops", "aten", *Route):
        raise typer.fault("syntax", "a call to an op is a step", node, "put it in `steps`")
    if node.keywords:
        raise typer.fault("syntax", "built-ins take no keyword arguments", node.keywords[0], "pass it by position")
    if isinstance(callee, ast.Attribute):
        if isinstance(callee.value, ast.Dict) and callee.attr == "get" and len(node.args) == 2:
            return mappings.lookup(typer, node, callee.value, *node.args)
        return moves.moved(typer, node, callee) or _member(typer, f".{callee.attr}()", node, callee, node.args)
    return _builtin_function(typer, name, node)


def namespace_of(typer: Typer, callee: ast.expr) -> str | None:
    """The `a` of `a.b` or `a.b.c`, unless it is one of the spec's values."""
    root = callee
    while isinstance(root, ast.Attribute):
        root = root.value
    if root is callee or not isinstance(root, ast.Name) or typer.knows(root.id):
        return None
    return root.id


def _builtin_function(typer: Typer, name: str, node: ast.Call) -> ir.Expr:
    match name, node.args:
        case "float", [ast.Constant(value="inf" | "-inf" | "nan" as word)]:
            return built(f"float {word!s}", span=typer.span(node))
        case "has_kernel", _:
            return gates.kernel_probe(typer.snippet, node)
        case "value_or", [optional, default]:
            return _value_or(typer, node, optional, default)
        case ir.Reduction.ANY | ir.Reduction.ALL, [ast.GeneratorExp() as items]:
            return lists.comprehension(typer, items, ir.Reduction(name))
        case BuiltinName.MIN | BuiltinName.MAX, numbers if len(numbers) > 2:
            return typer.builtin(name, node, [ast.copy_location(ast.List(node.args), node)])
    if name in LOOP_HELPERS:
        raise typer.fault(
            "syntax", f"`{name}` stands only after the `in` of a loop", node, f"`for a, b in {name}(...)`"
        )
    if name not in FUNCTIONS:
        hint = suggest(name, [*FUNCTIONS, "has_kernel", "value_or", *typer.scope.function_names()])
        raise typer.fault("unknown-name", f"no function is named `{ast.unparse(node.func)}`", node.func, hint)
    return typer.builtin(name, node, node.args)


def _value_or(typer: Typer, node: ast.Call, optional: ast.expr, default: ast.expr) -> ir.Expr:
    """`value_or(a, b)` becomes `a if a is not None else b`."""
    value = typer.infer(optional)
    if not isinstance(value, ir.Var) or not value.declared.optional:
        raise typer.fault("type", "`value_or` takes the name of an optional", optional, "use the value itself")
    test = ir.IsNone(types.BOOL, replace(value, type=value.declared), negated=True, span=value.span)
    return operators.choice(typer, node, test, replace(value, type=value.declared.required), typer.infer(default))


def attribute(typer: Typer, node: ast.Attribute) -> ir.Expr:
    if isinstance(node.value, ast.Name):
        if node.value.id == "torch":
            return typer.dtype(node)
        if node.attr == "number":
            return mappings.number(typer, node, node.value)
        if namespace_of(typer, node) == "options":
            return _option(typer, node)
    return _member(typer, f".{node.attr}", node, node, [])


def _option(typer: Typer, node: ast.Attribute) -> ir.Expr:
    if node.attr not in OPTIONS:
        raise typer.fault("unknown-name", f"no option is named `{node.attr}`", node, suggest(node.attr, OPTIONS))
    return built(f"options.{node.attr}", span=typer.span(node))


def _member(typer: Typer, name: str, node: ast.expr, access: ast.Attribute, args: Sequence[ast.expr]) -> ir.Expr:
    """A method or an attribute. `node` is all of it, and `access` is `owner.name`."""
    if name not in BUILTINS:
        raise _no_such_member(typer, name, node, access, args)
    return typer.builtin(name, node, [access.value, *args])


def _no_such_member(typer: Typer, name: str, node: ast.expr, access: ast.Attribute, args: Sequence[ast.expr]) -> Fault:
    owner = typer.infer(access.value).type
    members = [
        builtin.name
        for builtin, *_ in BUILTINS.values()
        if builtin.syntax in (Syntax.METHOD, Syntax.ATTRIBUTE) and builtin.params[0] == owner.required
    ]
    if name == ".size()" and len(args) == 1 and owner.required == types.TENSOR:
        hint = f"write `{ast.unparse(access.value)}.shape[{ast.unparse(args[0])}]`"
    elif members:
        hint = suggest("." + _OTHER_SPELLINGS.get(access.attr, access.attr), members)
    else:
        hint = "see docs/rules.md"
    return typer.fault("unknown-name", f"{owner} has no `{name}`", node, hint)
