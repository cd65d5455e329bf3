"""Checks an op's inputs: their types, defaults and allowed values."""

from __future__ import annotations

import ast
import json
import re
from dataclasses import replace
from typing import Any

from opspec.diagnostics import Fault, fault, suggest
from opspec.lang import ir, types
from opspec.lang.check import syntax
from opspec.lang.check.conversions import convert
from opspec.lang.check.expressions import Typer
from opspec.lang.check.names import check_name
from opspec.lang.check.scopes import Names
from opspec.lang.types import Kind
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.op import Input
from opspec.spec.model.schema import BASES, SchemaType
from opspec.spec.read.nodes import Items, Node, Table, Text
from opspec.target.dtypes import find_code, find_dtype

_TYPE_SPELLINGS = {"double": "float", "string": "str", "dtype": "ScalarType", "int64_t": "int", "long": "int"}
_REDUCTIONS = {"Mean": 1, "Sum": 2}  # named defaults in ATen's schemas
# The only dtypes that PyTorch's schema parser takes as a default.
_DEFAULT_DTYPES = {"float32": "float", "int64": "long", "complex64": "complex"}
_TENSOR_FIELDS = ("shape", "broadcasts_to", "dtype", "like", "mutated", "cpu_scalar", "on_device", "differentiable")


def input_tables(table: Table) -> list[tuple[Text, Table, bool]]:
    """Each input's name and fields, and whether it is keyword-only."""
    found = []
    for key in ("inputs", "keyword_inputs"):
        inputs = table.table(key)
        for name, node in inputs.entries.items():
            fields = node if isinstance(node, Table) else Table({"type": node}, {}, node.span)
            found.append((inputs.keys[name], fields, key == "keyword_inputs"))
    return found


def declare_inputs(tables: list[tuple[Text, Table, bool]], scope: Names) -> list[Input]:
    inputs: list[Input] = []
    for name, fields, keyword in tables:
        with scope.report:
            if name.value in scope.variables:
                raise fault("duplicate-key", f"`{name.value}` is an input twice", name.span, "keep one")
            scope.variables[name.value] = None
            input = _input(name, fields, keyword, scope)
            scope.declare(input.name, input.type.rule_type)
            scope.enums[input.name] = input.values
            inputs.append(input)
            check_name(name.value, name.span)
            if not keyword and not input.default and len(inputs) > 1 and inputs[-2].default:
                help = "give it a default, move it up, or put it under `keyword_inputs`"
                raise fault(
                    "bad-default", f"`{input.name}` has no default, but follows an input with one", name.span, help
                )
    return inputs


def _input(name: Text, fields: Table, keyword: bool, scope: Names) -> Input:
    text = fields.text("type") or Text("Tensor", fields.span)
    spelled, equals, _ = text.value.partition("=")
    try:
        kind = SchemaType.parse(spelled.strip())
    except ValueError as error:
        base = re.split(r"[^\w]", spelled.strip())[0]
        help = (
            "see docs/spec-language.md for the types"
            if base in BASES
            else suggest(_TYPE_SPELLINGS.get(base, base), BASES)
        )
        raise fault("bad-type", str(error), text.within(0, len(spelled.rstrip())), help) from None
    input = Input(
        name.value,
        kind,
        name.span,
        keyword=keyword,
        doc=fields.string("doc"),
        cpu_scalar=fields.flag("cpu_scalar"),
        differentiable=fields.flag("differentiable", default=True),
    )
    allowed = {"Tensor": (*_TENSOR_FIELDS, "min", "max"), "str": ("values", "samples"), "ScalarType": ("samples",)}
    extra = (
        ("samples",)
        if kind.base is BaseType.BOOL
        else ("samples", "min", "max", *(["values"] * (kind.rule_type.kind is Kind.INT)))
    )
    keys = allowed.get(kind.base, extra)
    for key in fields.entries.keys() - {"type", "doc", *keys}:
        with scope.report:
            raise fault(
                "unknown-key",
                f"an input of type {kind} has no `{key}`",
                fields.keys[key].span,
                f"it may have {', '.join(f'`{each}`' for each in keys)}; set `type`, or put a rule under `where`",
            )
    with scope.report:
        input = replace(input, values=_values(fields.entries.get("values"), kind))
    with scope.report:
        input = replace(input, samples=tuple(_argument(node, kind.rule_type) for node in fields.nodes("samples")))
    if equals:
        input = replace(input, default=ir.Const(types.NONE, None))  # so that a faulty default still counts as one
        with scope.report:
            default, shown = _default(text, len(spelled) + 1, input, scope)
            input = replace(input, default=default, default_text=shown)
    return input


def _default(text: Text, start: int, input: Input, scope: Names) -> tuple[ir.Expr, str]:
    snippet, tree = syntax.expression(text, start)
    kind = input.type
    if kind.base is BaseType.INT and snippet.code in _REDUCTIONS:
        return ir.Const(types.INT, _REDUCTIONS[snippet.code]), snippet.code
    if kind.base is BaseType.STR and isinstance(tree, ast.Name):
        tree = ast.copy_location(ast.Constant(tree.id), tree)
    written = Typer(Names(scope.library, scope.report), snippet).infer(tree)
    value = ir.ListOf(types.INTS, (written,) * kind.length) if kind.length and written.type == types.INT else written
    default = convert(value, kind.rule_type)
    items = value.items if isinstance(value, ir.ListOf) else (value,)
    problem, help = "", f"write a literal of type {kind}"
    if default is None or not all(isinstance(item, ir.Const) for item in items):
        problem = f"`{snippet.code}` is not a default for {kind}"
        help = f"make the type optional: `{kind}?`" if value.type == types.NONE else help
    elif kind.base is BaseType.BOOL and len(items) != (kind.length or 1):
        problem = f"the default must have {kind.length} items"
    elif isinstance(value, ir.Const) and value.value is not None:
        if input.values and value.value not in input.values:
            problem, help = "the default is not one of `values`", suggest(str(value.value), map(str, input.values))
        elif value.type == types.DTYPE and value.value not in _DEFAULT_DTYPES:
            problem, help = (
                "PyTorch's schemas cannot have this dtype as a default",
                "use `ScalarType? = None` and `value_or`",
            )
        elif value.type == types.STR and not (str(value.value).isascii() and str(value.value).isprintable()):
            problem, help = "a schema's default must be printable ASCII", "use `str? = None` and `value_or`"
    if problem or default is None:
        raise snippet.fault("bad-default", problem, tree, help)
    return default, _schema_literal(written)


def _schema_literal(value: ir.Expr) -> str:
    if isinstance(value, ir.ListOf):
        return f"[{','.join(map(_schema_literal, value.items))}]"
    assert isinstance(value, ir.Const)
    if value.type == types.DTYPE:
        return _DEFAULT_DTYPES[str(value.value)]
    return json.dumps(value.value) if value.type == types.STR else repr(value.value)


def _values(node: Node | None, kind: SchemaType) -> dict[Any, int | None]:
    item = kind.rule_type.required
    if isinstance(node, Table):
        return {_argument(node.keys[key], item): literal(value, types.INT) for key, value in node.entries.items()}
    return dict.fromkeys(_argument(each, item) for each in node.items) if isinstance(node, Items) else {}


def _argument(node: Node, kind: types.Type) -> Any:
    """A value of an input. torch_npu's ops take dtypes in `int` arguments, so there a dtype stands for its code."""
    code = find_code(node.value) if kind.kind is Kind.INT and isinstance(node, Text) else None
    return literal(node, kind) if code is None else code


def literal(node: Node, kind: types.Type) -> Any:
    """A value written in YAML. Lists become tuples, and dtypes their names."""
    if isinstance(node, Items) and kind.item:
        return tuple(literal(item, kind.item_type) for item in node.items)
    text = node.value if isinstance(node, Text) else ""
    if kind.optional and text in ("None", "null"):
        return None
    value: Any = None
    if kind.kind is Kind.STR and isinstance(node, Text) and "\0" not in text:
        value = text
    elif kind.kind is Kind.DTYPE:
        value = find_dtype(text)
    elif kind.kind in ("bool", "Scalar") and text.lower() in ("true", "false"):
        value = text.lower() == "true"
    elif kind.kind in ("int", "Scalar") and re.fullmatch(r"-?[0-9]{1,18}", text):
        value = int(text)
    elif kind.kind in ("float", "Scalar") and re.fullmatch(
        r"-?([0-9]{1,30}\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?", text
    ):
        value = float(text)
    if value is None:
        raise _not_literal(node, kind)
    return value


def _not_literal(node: Node, kind: types.Type) -> Fault:
    return fault("bad-value", f"this is not a literal of type {kind}", node.span, "write a plain value, not a rule")
