"""Plain values that are written in YAML and not as rules."""

from __future__ import annotations

import re

from opspec.diagnostics import Fault, fault
from opspec.lang import types
from opspec.lang.text import Text
from opspec.spec.model.tensors import Datum
from opspec.spec.read.nodes import Items, Node
from opspec.target.dtypes import find_code, find_dtype
from opspec.target.layouts import LAYOUTS, MEMORY_FORMATS

# The limits on the digits keep an int within 64 bits, and a float finite.
_INT = re.compile(r"-?[0-9]{1,18}")
_FLOAT = re.compile(r"-?([0-9]{1,30}\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")


def literal(node: Node, wanted: types.Type) -> Datum:
    """Lists become tuples, and dtypes their names."""
    if isinstance(node, Items) and wanted.item:
        return tuple(literal(item, wanted.item_type) for item in node.items)
    if isinstance(node, Text):
        if wanted.optional and node.value in ("None", "null"):
            return None
        if (value := _scalar(node.value, wanted.required)) is not None:
            return value
    raise _not_literal(node, wanted)


def argument_literal(node: Node, wanted: types.Type) -> Datum:
    """A value of an input. torch_npu's ops take dtypes in `int` arguments, so there a dtype stands for its code."""
    if wanted.required == types.INT and isinstance(node, Text) and (code := find_code(node.value)) is not None:
        return code
    return literal(node, wanted)


def int_literal(node: Node) -> int:
    if isinstance(node, Text) and _INT.fullmatch(node.value):
        return int(node.value)
    raise _not_literal(node, types.INT)


def float_literal(node: Node) -> float:
    if isinstance(node, Text) and _FLOAT.fullmatch(node.value):
        return float(node.value)
    raise _not_literal(node, types.FLOAT)


def _scalar(text: str, wanted: types.Type) -> bool | int | float | str | None:
    """None if the text is no value of the type."""
    if wanted == types.STR and "\0" not in text:
        return text
    if wanted == types.DTYPE:
        return find_dtype(text)
    if (wanted == types.MEMORY_FORMAT and text in MEMORY_FORMATS) or (wanted == types.LAYOUT and text in LAYOUTS):
        return text
    if wanted in (types.BOOL, types.SCALAR) and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if wanted in (types.INT, types.SCALAR) and _INT.fullmatch(text):
        return int(text)
    if wanted in (types.FLOAT, types.SCALAR) and _FLOAT.fullmatch(text):
        return float(text)
    return None


def _not_literal(node: Node, wanted: types.Type) -> Fault:
    return fault("bad-value", f"this is not a literal of type {wanted}", node.span, "write a plain value, not a rule")
