"""What tells one C++ function from its overloads, read from a schema, from C++ or from a linker's symbol."""

from __future__ import annotations

import ast
import functools
import re
from typing import NamedTuple

_ALIASES = {
    "int64_t": "long",
    "IntArrayRef": "ArrayRef<long>",
    "OptionalIntArrayRef": "OptionalArrayRef<long>",
    "SymIntArrayRef": "ArrayRef<SymInt>",
    "OptionalSymIntArrayRef": "OptionalArrayRef<SymInt>",
    "TensorList": "ArrayRef<Tensor>",
    "ITensorListRef": "IListRef<Tensor>",
    "DimnameList": "ArrayRef<Dimname>",
}
_VALUE_TYPES = {"int": "long", "float": "double", "str": "string_view", "DeviceIndex": "signed char"}
_ARGUMENT = re.compile(
    r"(?P<base>\w+)(?:\((?P<alias>[^)]*)\))?(?P<suffix>(?:\?|\[\d*\])*)(?:\((?P<list_alias>[^)]*)\))?"
    r"(?:\s+(?P<name>\w+))?(?:\s*=\s*(?P<default>.*))?",
    re.DOTALL,
)


class Signature(NamedTuple):
    name: str
    params: tuple[str, ...]  # their types, each in one spelling

    def __str__(self) -> str:
        return f"{self.name}({', '.join(self.params)})"


class Argument(NamedTuple):
    """A parameter or a result. Two are equal if they mean the same, however they were written."""

    base: str
    suffix: str  # such as `[2]?`
    is_aliased: bool
    is_written: bool
    name: str
    default: str | None
    is_keyword: bool


class Schema(NamedTuple):
    name: str  # with its overload
    params: tuple[Argument, ...]
    results: tuple[Argument, ...]


def split_list(text: str) -> list[str]:
    """At the commas that are outside brackets and strings."""
    parts, depth, start = [], 0, 0
    for token in re.finditer(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|->|[][(){}<>,]""", text):
        if token[0] in ("(", "[", "{", "<"):
            depth += 1
        elif token[0] in (")", "]", "}", ">"):
            depth -= 1
        elif token[0] == "," and depth == 0:
            parts.append(text[start : token.start()].strip())
            start = token.end()
    return [*parts, text[start:].strip()] if text.strip() else []


@functools.cache
def parse_schema(text: str) -> Schema:
    match = re.fullmatch(r"\s*([\w.]+)\((.*)\)\s*->\s*(.*?)\s*", text, re.DOTALL)
    if match is None:
        raise ValueError("a schema is written `name(parameters) -> results`")
    name, params, results = match.groups()
    return Schema(name, _arguments(params), _arguments(results[1:-1] if results.startswith("(") else results))


def _arguments(text: str) -> tuple[Argument, ...]:
    arguments = []
    is_keyword = False
    for written in split_list(text):
        if written == "*":
            is_keyword = True
            continue
        match = _ARGUMENT.fullmatch(written)
        if match is None:
            raise ValueError(f"`{written}` is not a parameter of a schema")
        alias = match["alias"] or match["list_alias"] or ""
        default = None if match["default"] is None else _meaning(match["default"], match["suffix"])
        name = match["name"] or ""
        arguments.append(Argument(match["base"], match["suffix"], bool(alias), "!" in alias, name, default, is_keyword))
    return tuple(arguments)


def _meaning(default: str, suffix: str) -> str:
    """One spelling for `1e-5` and `1e-05`, for `'a'` and `"a"`, and for an `int[2]` of `1` and of `[1, 1]`."""
    try:
        value = ast.literal_eval({"Mean": "1", "{}": "[]"}.get(default, default))
    except (ValueError, SyntaxError, RecursionError):
        return default
    if (length := re.search(r"\[(\d{1,2})\]", suffix)) and isinstance(value, int):
        value = [value] * int(length[1])
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


def declared_signature(schema: Schema, *, symint: bool, const_targets: bool) -> Signature:
    """As op-plugin's generator declares the function. The flags are what its entry in the table says."""
    name = schema.name.partition(".")[0]
    if any(param.is_keyword and param.is_written for param in schema.params):
        name += "_out"
    params = tuple(_declared_type(param, symint, const_targets) for param in schema.params)
    return Signature(f"{name}_symint" if symint else name, params)


def _declared_type(param: Argument, symint: bool, const_targets: bool) -> str:
    base = "long" if param.base == "SymInt" and not symint else _VALUE_TYPES.get(param.base, param.base)
    is_optional = param.suffix.endswith("?")
    if "[" not in param.suffix:
        kind = f"optional<{base}>" if is_optional else base
        if param.is_written and base == "Tensor" and not const_targets:
            return f"{kind}&"
        return f"{kind} const&" if base in ("Tensor", "Scalar") else kind
    if param.suffix.startswith("?"):
        return f"List<optional<{base}>> const&"
    if is_optional and base in ("long", "SymInt"):
        return f"OptionalArrayRef<{base}>"
    kind = "array<bool>" if base == "bool" else f"ArrayRef<{base}>"
    return f"optional<{kind}>" if is_optional else kind


def cpp_signature(name: str, params: str) -> Signature:
    """`params` is what stands between the brackets, with or without the parameters' names."""
    return Signature(name, tuple(_cpp_type(param) for param in split_list(params) if param != "void"))


@functools.cache
def _cpp_type(param: str) -> str:
    text = re.sub(r"\[\[.*?\]\]|=.*", "", param, flags=re.DOTALL)
    text = re.sub(r"(?:\b(?!const\b)\w+)?::", " ", text)
    text, constants = re.subn(r"\bconst\b", " ", text)
    text = re.sub(r"(?<=[\w>&*])\s*\b[A-Za-z_]\w*\s*$", "", text)  # the parameter's name
    text = re.sub(r"\w+", lambda word: _ALIASES.get(word[0], word[0]), text)
    text = re.sub(r"\s+", "", text)
    # No two overloads differ only in a mask's length, which may be a constant, or in the kind of their tensor lists.
    text = re.sub(r"array<bool,\w+>", "array<bool>", text).replace("IListRef<Tensor>&", "ArrayRef<Tensor>")
    text = re.sub(r"basic_string_view<char(?:,char_traits<char>)?>", "string_view", text)
    return f"{text[:-1]} const&" if constants and text.endswith("&") else text
