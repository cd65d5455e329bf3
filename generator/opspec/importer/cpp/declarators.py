"""Reads C++'s types and declarators."""

import functools
import re
from dataclasses import dataclass, replace

from tree_sitter import Node

from opspec.importer.failure import Untranslatable
from opspec.importer.syntax import children, text

_QUALIFIERS = re.compile(r"\b(?:const|constexpr|static|inline|volatile|struct|enum|typename|[A-Z_]+_API)\b|\w*\s*::")
_TOKEN = re.compile(r"[<>,*&]|[^<>,*&]+")
_WRAPPING = ("pointer_declarator", "reference_declarator", "array_declarator", "init_declarator")


@dataclass(frozen=True)
class CppType:
    """A type without its namespaces: `c10::optional<at::Tensor>` has the name `optional` and one argument."""

    name: str
    arguments: tuple["CppType", ...] = ()
    is_pointer: bool = False
    is_writable_reference: bool = False

    def __str__(self) -> str:
        arguments = f"<{', '.join(map(str, self.arguments))}>" if self.arguments else ""
        return f"{self.name}{arguments}{'*' if self.is_pointer else ''}"


AUTO = CppType("auto")
VOID = CppType("void")


@functools.cache
def parse_type(spelling: str) -> CppType:
    tokens = [token.strip() for token in _TOKEN.findall(_QUALIFIERS.sub(" ", spelling)) if token.strip()]
    parsed = _take_type(tokens[::-1])
    is_const = re.search(r"\bconst\b", re.sub(r"<.*>", "", spelling, flags=re.DOTALL))
    return replace(parsed, is_writable_reference=False) if is_const else parsed


def _take_type(tokens: list[str]) -> CppType:
    """Takes one type from the end of the reversed tokens."""
    name = " ".join(tokens.pop().split()) if tokens else ""
    arguments = []
    if tokens and tokens[-1] == "<":
        while tokens and tokens.pop() != ">":
            if tokens and tokens[-1] != ">":
                arguments.append(_take_type(tokens))
    marks = ""
    while tokens and tokens[-1] in "*&":
        marks += tokens.pop()
    return CppType(name, tuple(arguments), is_pointer="*" in marks, is_writable_reference=marks == "&")


@dataclass(frozen=True)
class Declared:
    """One name of a declaration, a parameter or a field."""

    type: CppType
    names: tuple[str, ...]  # several for `auto [a, b]`, and none for a parameter with no name
    value: Node | None  # what follows `=`, or the brackets or braces of a constructor
    inner: Node | None  # the declarator within its `*`, `&` and `[]`
    array_size: Node | None = None


def declared_by(declaration: Node) -> list[Declared]:
    base = declaration.child_by_field_name("type")
    if base is None:
        raise Untranslatable("a declaration with no type has no translation")
    is_const = any(child.type == "type_qualifier" for child in declaration.children)
    spelling = f"const {text(base)}" if is_const else text(base)
    default = declaration.child_by_field_name("default_value")
    declarators = declaration.children_by_field_name("declarator")
    return [_declared(spelling, each, default) for each in declarators] or [_declared(spelling, None, default)]


def _declared(spelling: str, declarator: Node | None, value: Node | None) -> Declared:
    is_array, size = False, None
    while declarator is not None and declarator.type.removeprefix("abstract_") in _WRAPPING:
        kind = declarator.type.removeprefix("abstract_")
        if kind == "init_declarator":
            value = declarator.child_by_field_name("value")
        elif kind == "array_declarator":
            is_array, size = True, declarator.child_by_field_name("size")
        else:
            spelling += text(declarator.children[0])
        inside = [child for child in children(declarator) if child.type != "type_qualifier"]
        declarator = declarator.child_by_field_name("declarator") or next(iter(inside), None)
    declared = parse_type(spelling)
    if is_array:
        declared = CppType("array", (declared,))
    return Declared(declared, _names(declarator), value, declarator, size)


def _names(declarator: Node | None) -> tuple[str, ...]:
    if declarator is None:
        return ()
    if declarator.type == "structured_binding_declarator":
        return tuple(text(child) for child in children(declarator))
    return (text(declarator.child_by_field_name("declarator") or declarator),)


def parameters_of(function: Node) -> tuple[Declared, ...]:
    """Those of a function's or a lambda's declarator."""
    listed = function.child_by_field_name("parameters")
    nodes = children(listed) if listed is not None else []
    parameters = tuple(declared_by(node)[0] for node in nodes if node.child_by_field_name("type") is not None)
    return () if [each.type for each in parameters] == [VOID] else parameters
