"""Checks an input's default, which must be a literal that PyTorch's schemas can hold."""

from __future__ import annotations

import ast
import json
from dataclasses import replace

from opspec.diagnostics import suggest
from opspec.lang import ir, types
from opspec.lang.check import syntax
from opspec.lang.check.conversions import convert
from opspec.lang.check.expressions import Typer
from opspec.lang.check.scopes import Names
from opspec.lang.text import Text
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.tensors import Input

_REDUCTIONS = {"Mean": 1, "Sum": 2}  # named defaults in ATen's schemas
# The only dtypes that PyTorch's schema parser takes as a default, with its names for them.
_DEFAULT_DTYPES = {"float32": "float", "int64": "long", "complex64": "complex"}


def with_default(param: Input, text: Text, start: int, scope: Names) -> Input:
    """The input with the default that stands in the text from `start` on."""
    snippet, tree = syntax.expression(text, start)
    if param.type.base is BaseType.INT and snippet.code in _REDUCTIONS:
        return replace(
            param,
            default=ir.Const(types.INT, _REDUCTIONS[snippet.code], span=snippet.span(tree)),
            default_text=snippet.code,
        )
    if param.type.base is BaseType.STR and isinstance(tree, ast.Name):  # a string may go without quotes
        tree = ast.copy_location(ast.Constant(tree.id), tree)
    written = Typer(Names(scope.library, scope.report), snippet).infer(tree)
    default = _converted(written, param, snippet, tree)
    if isinstance(written, ir.Const) and written.value is not None:
        _check_constant(written, param, snippet, tree)
    return replace(param, default=default, default_text=_schema_literal(written))


def _converted(value: ir.Expr, param: Input, snippet: syntax.Snippet, tree: ast.expr) -> ir.Expr:
    wanted = param.type
    if wanted.length and value.type == types.INT:  # as ATen reads `int[2] stride=1`
        value = ir.ListOf(types.INTS, (value,) * wanted.length, span=value.span)
    default = convert(value, wanted.rule_type)
    items = value.items if isinstance(value, ir.ListOf) else (value,)
    if default is None or not all(isinstance(item, ir.Const) for item in items):
        advice = f"write a literal of type {wanted}"
        if value.type == types.NONE:
            advice = f"make the type optional: `{wanted}?`"
        raise snippet.fault("bad-default", f"`{snippet.code}` is not a default for {wanted}", tree, advice)
    if wanted.base is BaseType.BOOL and len(items) != (wanted.length or 1):
        message = f"the default must have {wanted.length} items"
        raise snippet.fault("bad-default", message, tree, f"write a literal of type {wanted}")
    return default


def _check_constant(default: ir.Const, param: Input, snippet: syntax.Snippet, tree: ast.expr) -> None:
    value = default.value
    if param.values and value not in param.values:
        advice = suggest(str(value), map(str, param.values))
        raise snippet.fault("bad-default", "the default is not one of `values`", tree, advice)
    if default.type == types.DTYPE and value not in _DEFAULT_DTYPES:
        message = "PyTorch's schemas cannot have this dtype as a default"
        raise snippet.fault("bad-default", message, tree, "use `ScalarType? = None` and `value_or`")
    if isinstance(value, str) and not (value.isascii() and value.isprintable()):
        message = "a schema's default must be printable ASCII"
        raise snippet.fault("bad-default", message, tree, "use `str? = None` and `value_or`")


def _schema_literal(value: ir.Expr) -> str:
    if isinstance(value, ir.ListOf):
        return f"[{','.join(map(_schema_literal, value.items))}]"
    assert isinstance(value, ir.Const)
    if value.type == types.DTYPE:
        return _DEFAULT_DTYPES[str(value.value)]
    return json.dumps(value.value) if value.type == types.STR else repr(value.value)
