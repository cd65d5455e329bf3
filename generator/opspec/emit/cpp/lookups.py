"""A look-up in constants as C++: a call of a helper for a mapping, and a function of its own for an enum input."""

from __future__ import annotations

import re

from opspec.emit.cpp import spelling
from opspec.emit.cpp.names import camel_case
from opspec.emit.cpp.needs import Needs
from opspec.lang import ir
from opspec.lang.builtins import Builtin, Lookup
from opspec.lang.source_text import INDENT


def entries(builtin: Builtin, lookup: Lookup) -> list[tuple[str, str]]:
    """Each key with its value."""
    return [
        (spelling.constant(ir.Const(builtin.params[0], key)), spelling.constant(ir.Const(builtin.result, value)))
        for key, value in zip(lookup.keys, lookup.values, strict=True)
    ]


def mapping_call(builtin: Builtin, lookup: Lookup, args: str) -> str:
    pairs = ", ".join(f"{{{key}, {value}}}" for key, value in entries(builtin, lookup))
    key_type, value_type = spelling.parameter_type(builtin.params[0]), spelling.parameter_type(builtin.result)
    return f"opspec::lookup<{key_type}, {value_type}>({{{pairs}}}, {args})"


def enum_function(builtin: Builtin, lookup: Lookup, needs: Needs) -> str:
    """Adds the function that gives an enum's numbers to the file, and gives its name."""
    body = "\n".join(INDENT + line if line else line for line in _enum_body(builtin, lookup))
    parameter = f"{spelling.parameter_type(builtin.params[0])} {lookup.enum}"
    if len(lookup.keys) == 1:
        parameter = f"[[maybe_unused]] {parameter}"
    stem = f"{needs.op}_{lookup.enum}_number".replace("__", "_")
    name, number = stem, 1
    while True:
        definition = f"inline int64_t {name}({parameter})\n{{\n{body}\n}}"
        if needs.helpers.setdefault(name, definition) == definition:
            return name
        number += 1  # another overload numbers its input differently
        name = f"{stem}{number}"


def _enum_body(builtin: Builtin, lookup: Lookup) -> list[str]:
    names: list[str] = []
    for key in lookup.keys:
        name = "k" + camel_case(re.sub(r"[^A-Za-z0-9]+", "_", f"{lookup.enum}_{key}"))
        names.append(name if name not in (*names, lookup.enum) else f"{name}_{len(names)}")
    pairs = entries(builtin, lookup)
    lines = [f"constexpr int64_t {name} = {value};" for name, (_, value) in zip(names, pairs, strict=True)]
    lines.append("")
    for name, (key, _) in zip(names[:-1], pairs, strict=False):
        lines += [f"if ({lookup.enum} == {key}) {{", f"{INDENT}return {name};", "}"]
    return [*lines, f"return {names[-1]}; // the op's checks refuse any other value"]
