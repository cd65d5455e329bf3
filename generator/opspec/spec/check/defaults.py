"""Checks an input's default, which must be a literal that PyTorch's schemas can hold."""

from __future__ import annotations

import ast
import json
from dataclasses import replace

from opspec.diagnostics import Report, suggest
from opspec.lang import ir, types
from opspec.lang.check import syntax
from opspec.lang.check.conversions import convert
from opspec.lang.check.expressions import Typer
from opspec.lang.check.scopes import Names
from opspec.lang.text import Text
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.tensors import Input
from opspec.target.dtypes import DTYPE_OF_CODE, DTYPES

_REDUCTIONS = {"Mean": 1, "Sum": 2}  # named defaults in ATen's schemas
# The dtypes that PyTorch's schema parser has a name for. A schema gives any other default by its number.
_DEFAULT_DTYPES = {"float32": "float", "int64": "long", "complex64": "complex"}


class _NoFunctions:
    """A default is a literal, so it calls nothing."""

    def function(self, name: str) -> ir.Function | None:
        return None

    def function_names(self) -> list[str]:
        return []


def with_default(param: Input, text: Text, start: int) -> Input:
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
    written = Typer(Names(_NoFunctions(), Report()), snippet).infer(tree)
    if param.type.base is BaseType.SCALAR_TYPE and isinstance(written, ir.Const) and written.type == types.INT:
        written = _dtype_of_code(written, snippet, tree)
    default = _converted(written, param, snippet, tree)
    if isinstance(written, ir.Const) and written.value is not None:
        _check_constant(written, param, snippet, tree)
    return replace(param, default=default, default_text=_schema_literal(written))


def _dtype_of_code(code: ir.Const, snippet: syntax.Snippet, tree: ast.expr) -> ir.Const:
    """`ScalarType dtype=5`."""
    if not isinstance(code.value, int) or code.value not in DTYPE_OF_CODE:
        raise snippet.fault("bad-default", f"no dtype has the number {code.value}", tree, "write the dtype's name")
    return ir.Const(types.DTYPE, DTYPE_OF_CODE[code.value], span=code.span)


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
    if wanted.base is BaseType.BOOL and value.type != types.NONE and len(items) != (wanted.length or 1):
        message = f"the default must have {wanted.length} items"
        raise snippet.fault("bad-default", message, tree, f"write a literal of type {wanted}")
    return default


def _check_constant(default: ir.Const, param: Input, snippet: syntax.Snippet, tree: ast.expr) -> None:
    value = default.value
    if param.values and value not in param.values:
        advice = suggest(str(value), map(str, param.values))
        raise snippet.fault("bad-default", "the default is not one of `values`", tree, advice)
    if default.type == types.MEMORY_FORMAT and value != "contiguous_format":
        message = "PyTorch's schemas cannot have this memory format as a default"
        raise snippet.fault("bad-default", message, tree, "use `MemoryFormat? = None` and `value_or`")
    if default.type == types.LAYOUT and value != "strided":
        message = "PyTorch's schemas cannot have this layout as a default"
        raise snippet.fault("bad-default", message, tree, "use `Layout? = None` and `value_or`")
    if isinstance(value, str) and not (value.isascii() and value.isprintable()):
        message = "a schema's default must be printable ASCII"
        raise snippet.fault("bad-default", message, tree, "use `str? = None` and `value_or`")


def _schema_literal(value: ir.Expr) -> str:
    if isinstance(value, ir.ListOf):
        return f"[{','.join(map(_schema_literal, value.items))}]"
    assert isinstance(value, ir.Const)
    if value.type == types.DTYPE:
        return _DEFAULT_DTYPES.get(str(value.value)) or str(DTYPES[str(value.value)].torch_code)
    if value.type in (types.MEMORY_FORMAT, types.LAYOUT):
        return str(value.value)
    return json.dumps(value.value) if value.type == types.STR else repr(value.value)
