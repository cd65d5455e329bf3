"""Declares an op's inputs: their names, types, defaults and allowed values. Their rules are checked in `domain`."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from dataclasses import replace

from opspec.diagnostics import fault, suggest
from opspec.lang import ir, types
from opspec.lang.check.names import check_name, name_in_rules
from opspec.lang.check.scopes import Names
from opspec.lang.records import record
from opspec.lang.text import Text
from opspec.runtime.backports import assert_never
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.check.defaults import with_default
from opspec.spec.check.literals import argument_literal, int_literal
from opspec.spec.model.schema import BASES, SchemaType
from opspec.spec.model.tensors import Input
from opspec.spec.read.nodes import Items, Node, Table

# What users write for a type, coming from C++ or from rules.
_TYPE_SPELLINGS = {"double": "float", "string": "str", "dtype": "ScalarType", "int64_t": "int", "long": "int"}
_TENSOR_KEYS = ("shape", "broadcasts_to", "dtype", "like", "mutated", "cpu_scalar", "on_device", "differentiable")
_parsed_type = functools.lru_cache(maxsize=256)(SchemaType.parse)


@record
class InputEntry:
    """An input as the spec lists it."""

    name: Text
    fields: Table
    keyword: bool
    schema_name: str


def input_entries(overload: Table) -> list[InputEntry]:
    entries = []
    for key in ("inputs", "keyword_inputs"):
        inputs = overload.table(key)
        for name, node in inputs.entries.items():
            fields = node if isinstance(node, Table) else Table({"type": node}, {}, node.span)
            is_keyword = key == "keyword_inputs"
            # PyTorch passes a keyword input to Python by its name, so that one cannot be respelled.
            in_rules = inputs.keys[name] if is_keyword else Text(name_in_rules(name), inputs.keys[name].span)
            entries.append(InputEntry(in_rules, fields, keyword=is_keyword, schema_name=name))
    return entries


def declare_inputs(entries: Sequence[InputEntry], scope: Names) -> list[Input]:
    """Those whose type is known, each added to the scope."""
    inputs: list[Input] = []
    for entry in entries:
        name, span = entry.name.value, entry.name.span
        with scope.report:
            if name in scope.variables:
                raise fault("duplicate-key", f"`{name}` is an input twice", span, "keep one")
            scope.variables[name] = None  # it stays so if the type is faulty
            param = _input(entry, scope)
            follows_default = bool(inputs) and inputs[-1].default is not None
            inputs.append(param)
            scope.declare(name, param.type.rule_type)
            scope.enums[name] = param.values
            check_name(name, span)
            if follows_default and not param.keyword and param.default is None:
                advice = "give it a default, move it up, or put it under `keyword_inputs`"
                raise fault("bad-default", f"`{name}` has no default, but follows an input with one", span, advice)
    return inputs


def _input(entry: InputEntry, scope: Names) -> Input:
    fields = entry.fields
    text = fields.text("type") or Text("Tensor", fields.span)
    spelled, equals_sign, _ = text.value.partition("=")
    param = Input(
        name=entry.name.value,
        type=_schema_type(spelled, text),
        span=entry.name.span,
        keyword=entry.keyword,
        respelled=entry.schema_name if entry.schema_name != entry.name.value else None,
        doc=fields.string("doc"),
        cpu_scalar=fields.flag("cpu_scalar") or fields.flag("takes_number"),
        takes_number=fields.flag("takes_number"),
        on_host=fields.flag("on_host"),
        differentiable=fields.flag("differentiable", default=True),
    )
    _refuse_foreign_keys(fields, param.type, scope)
    if "values" in fields.entries:
        with scope.report:
            param = replace(param, values=_values(fields.entries["values"], param.type.rule_type.required))
    if samples := fields.nodes("samples"):
        with scope.report:
            param = replace(param, samples=tuple(argument_literal(node, param.type.rule_type) for node in samples))
    if equals_sign:
        with scope.report:
            return with_default(param, text, len(spelled) + 1)
        return replace(param, default=ir.Const(types.NONE, None))  # a faulty default still counts as one
    return param


def _schema_type(spelled: str, text: Text) -> SchemaType:
    """`spelled` is the start of the text."""
    try:
        return _parsed_type(spelled.strip())
    except ValueError as error:
        base, *_ = re.split(r"\W", spelled.strip())
        advice = "see docs/spec-language.md for the types"
        if base not in BASES:
            advice = suggest(_TYPE_SPELLINGS.get(base, base), BASES)
        raise fault("bad-type", str(error), text.within(0, len(spelled.rstrip())), advice) from None


def _keys_for(schema_type: SchemaType) -> tuple[str, ...]:
    """The keys that an input of this type may have, beside `type` and `doc`."""
    keys = _keys_for_base(schema_type)
    return (*keys, "length") if schema_type.is_list else keys


def _keys_for_base(schema_type: SchemaType) -> tuple[str, ...]:
    match schema_type.base:
        case BaseType.TENSOR if schema_type.is_list:
            return (*_TENSOR_KEYS, "min", "max", "each_like")
        case BaseType.TENSOR if schema_type.annotated:
            return (*_TENSOR_KEYS, "min", "max")
        case BaseType.TENSOR:
            return (*_TENSOR_KEYS, "min", "max", "takes_number", "on_host")
        case BaseType.INT | BaseType.SYM_INT:
            return ("samples", "min", "max") if schema_type.is_list else ("samples", "min", "max", "values")
        case BaseType.FLOAT | BaseType.SCALAR:
            return ("samples", "min", "max")
        case BaseType.STR:
            return ("values", "samples")
        case BaseType.BOOL | BaseType.SCALAR_TYPE | BaseType.MEMORY_FORMAT | BaseType.LAYOUT:
            return ("samples",)
        case BaseType.GENERATOR | BaseType.DEVICE:
            return ()
        case _:
            assert_never(schema_type.base)


def _refuse_foreign_keys(fields: Table, schema_type: SchemaType, scope: Names) -> None:
    allowed = _keys_for(schema_type)
    for key in fields.entries.keys() - {"type", "doc", *allowed}:
        with scope.report:
            listed = ", ".join(f"`{each}`" for each in ("doc", *allowed))
            advice = f"it may have {listed}; set `type`, or put a rule under `where`"
            raise fault("unknown-key", f"an input of type {schema_type} has no `{key}`", fields.keys[key].span, advice)


def _values(node: Node, value_type: types.Type) -> dict[ir.Value, int | None]:
    """The allowed values, each with its number if they are written as a mapping."""
    numbered: list[tuple[Node, Node | None]] = []
    if isinstance(node, Table):
        numbered = [(node.keys[key], number) for key, number in node.entries.items()]
    elif isinstance(node, Items):
        numbered = [(item, None) for item in node.items]
    values: dict[ir.Value, int | None] = {}
    for written, number in numbered:
        value = argument_literal(written, value_type)
        assert not isinstance(value, tuple), "the reader lets only text through"
        values[value] = None if number is None else int_literal(number)
    return values
