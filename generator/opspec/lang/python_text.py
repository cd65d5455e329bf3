"""Pieces of Python source: literals, definitions, and the names of rule functions."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Mapping, Sequence

from opspec.lang import ir
from opspec.lang.source_text import INDENT, WIDTH, docstring, python_string, wrapped

Literal = ir.Value | Sequence["Literal"] | Mapping[str, "Literal"]

# What the modules that call rule functions import in lower case, beside names that `check` refuses.
_IMPORTED = ("annotations", "assigning", "aten_reference", "only_reads", "whole_op")


def private_name(function: str) -> str:
    """No name in a spec holds `__`, so nothing can hide this one."""
    return f"{function}__"


def function_name(name: str) -> str:
    """What a rule function is defined as in Python: not a name that a module might have for itself."""
    is_free = name[0].islower() and name not in _IMPORTED and name not in vars(builtins)
    return name if is_free else private_name(name)


def tuple_of(items: Sequence[str]) -> str:
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"


def dict_of(items: Mapping[str, str]) -> str:
    """The keys are text, and the values are code."""
    return "{" + ", ".join(f"{python_string(key)}: {value}" for key, value in items.items()) + "}"


def literal(value: Literal) -> str:
    """Every sequence becomes a tuple."""
    if isinstance(value, str):
        return python_string(str(value))
    if value is None or isinstance(value, int | float):
        return repr(value)
    if isinstance(value, Mapping):
        return dict_of({key: literal(item) for key, item in value.items()})
    return tuple_of([literal(item) for item in value])


def definition(name: str, params: Sequence[str], result: str, body: Iterable[str], doc: str = "") -> str:
    lines = [f"def {name}({', '.join(params)}) -> {result}:"]
    if len(lines[0]) > WIDTH:
        lines = [f"def {name}(", *(f"{INDENT}{param}," for param in params)]
        lines += wrapped(f") -> {result}:", inside_brackets=True)
    if doc:
        lines.append(docstring(doc, INDENT))
    return "\n".join([*lines, *body])
