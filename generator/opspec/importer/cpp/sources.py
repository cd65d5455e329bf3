"""What a tree of C++ files defines at its top level: functions, constants, macros and types.

Includes are not followed. A name is looked for in its own file first, and then in the headers and the other files.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Generic, TypeVar

from tree_sitter import Node

from opspec.diagnostics import Source, Span, fault, line_starts
from opspec.host.progress import counting
from opspec.importer.cpp.declarators import CppType, Declared, declared_by, parameters_of, parse_type
from opspec.importer.cpp.guards import ALL_RELEASES, CONDITIONALS, Releases, branches
from opspec.importer.syntax import children, parse_file, text
from opspec.spec.read.sources import read_source

MAX_BYTES = 4 << 20
SUFFIXES = (".cpp", ".cc", ".h", ".hpp")
# The parser would take such a macro for the result's type.
_EXPORT_MACRO = re.compile(r"^[ \t]*[A-Z_]+_(?:API|HIDDEN|EXPORT)\b(?=[ \t]+\w)", re.MULTILINE)
_CHECK_TOKEN = re.compile(r"""(?P<check>\bTORCH_CHECK\w*\s*\()|[()]|"(?:\\.|[^"\\\n])*"|'\\?.'|//.*""")
_SEMICOLON = re.compile(r"\s*;")


@dataclass(frozen=True, eq=False)
class File:
    source: Source

    @property
    def is_header(self) -> bool:
        return self.source.path.lower().endswith((".h", ".hpp"))

    def span(self, node: Node) -> Span:
        """The node's first line."""
        row, column = node.start_point
        start = line_starts(self.source.text)[row]
        end = self.source.text.find("\n", start)
        end = len(self.source.text) if end < 0 else end
        return Span(self.source, min(start + column, end), end)


NO_FILE = File(Source("", ""))


@dataclass(frozen=True)
class Home:
    """Where something is defined."""

    file: File = NO_FILE
    namespaces: tuple[str, ...] = ()  # "" for an unnamed one
    releases: Releases = ALL_RELEASES
    is_static: bool = False

    @property
    def is_shared(self) -> bool:
        """Whether other files can see it."""
        return self.file.is_header or not (self.is_static or "" in self.namespaces)


@dataclass(frozen=True, eq=False, kw_only=True)
class Definition:
    name: str
    home: Home
    node: Node


@dataclass(frozen=True, eq=False, kw_only=True)
class Function(Definition):
    parameters: tuple[Declared, ...]
    result: CppType
    body: Node | None  # None if this only declares it
    type_parameters: tuple[str, ...] = ()

    @property
    def span(self) -> Span:
        return self.home.file.span(self.node)


@dataclass(frozen=True, eq=False, kw_only=True)
class Constant(Definition):
    type: CppType
    value: Node | None
    added: int = 0  # an enumerator with no value of its own is this many after the last that has one


@dataclass(frozen=True, eq=False, kw_only=True)
class Macro(Definition):
    parameters: tuple[str, ...] | None  # None if it takes no brackets
    body: str


@dataclass(frozen=True, eq=False, kw_only=True)
class TypeName(Definition):
    """An alias, an enum, which is an alias of an int, or a struct."""

    alias: CppType | None = None
    fields: tuple[Declared, ...] = ()


_Found = TypeVar("_Found", bound=Definition)


class Index(Generic[_Found]):
    def __init__(self) -> None:
        self._by_name: dict[str, list[_Found]] = defaultdict(list)

    def add(self, definition: _Found) -> None:
        self._by_name[definition.name].append(definition)

    def named(self, name: str) -> Sequence[_Found]:
        return self._by_name.get(name, ())

    def visible(self, name: str, scope: str, viewer: Home) -> list[_Found]:
        """What `scope::name` may mean there, the nearest first."""
        found = [each for each in self.named(name) if each.home.file is viewer.file or each.home.is_shared]
        if scope:
            found = [each for each in found if scope in each.home.namespaces]
        return sorted(found, key=lambda each: distance(each.home, viewer))


def distance(home: Home, viewer: Home) -> tuple[bool, bool]:
    named = tuple(filter(None, home.namespaces))
    encloses = tuple(filter(None, viewer.namespaces))[: len(named)] == named
    return home.file is not viewer.file, not encloses


@dataclass
class Program:
    functions: Index[Function] = field(default_factory=Index)
    constants: Index[Constant] = field(default_factory=Index)
    macros: Index[Macro] = field(default_factory=Index)
    types: Index[TypeName] = field(default_factory=Index)

    def read(self, files: Mapping[str, Path]) -> None:
        """The files are given by the paths that findings show."""
        for shown, path in counting(files.items(), "Reading C++ files"):
            file = File(read_source(path, shown, MAX_BYTES, errors="replace"))
            self.add_file(file, file.source.text)

    def add_file(self, file: File, code: str) -> None:
        """`code` has the file's lines."""
        code = _EXPORT_MACRO.sub(lambda macro: " " * len(macro[0]), code)
        try:
            self.add(children(parse_file(_with_semicolons(code))), Home(file))
        except RecursionError:
            raise fault("limit", "the file's declarations are nested too deep", Span(file.source, 0, 0)) from None

    def add(self, nodes: Iterable[Node], home: Home, type_parameters: tuple[str, ...] = ()) -> None:
        for node in nodes:
            match node.type:
                case "namespace_definition":
                    name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
                    inner = re.split(r"\s*::\s*", text(name)) if name else [""]
                    self.add(children(body) if body else (), replace(home, namespaces=(*home.namespaces, *inner)))
                case kind if kind in CONDITIONALS:
                    for branch in branches(node):
                        releases = home.releases if branch.releases is None else home.releases & branch.releases
                        self.add(branch.nodes, replace(home, releases=releases))
                case "linkage_specification" | "declaration_list" | "ERROR":
                    self.add(children(node), home)
                case "template_declaration":
                    listed, *rest = children(node)
                    self.add(rest, home, tuple(text(children(each)[-1]) for each in children(listed) if children(each)))
                case "function_definition" | "declaration" if node.child_by_field_name("type"):
                    self._add_declaration(node, home, type_parameters)
                case "preproc_def" | "preproc_function_def":
                    self._add_macro(node, home)
                case _:
                    self.add_type(node, home)

    def _add_declaration(self, node: Node, home: Home, type_parameters: tuple[str, ...]) -> None:
        words = {text(child) for child in node.children if child.type in ("storage_class_specifier", "type_qualifier")}
        for declared in declared_by(node):
            if declared.inner is None or len(declared.names) != 1:
                continue
            *scopes, name = declared.names[0].split("::")
            own = replace(home, namespaces=(*home.namespaces, *scopes), is_static="static" in words)
            if declared.inner.type == "function_declarator":
                function = Function(
                    name=name,
                    home=own,
                    node=node,
                    parameters=parameters_of(declared.inner),
                    result=declared.type,
                    body=node.child_by_field_name("body"),
                    type_parameters=type_parameters,
                )
                self.functions.add(function)
            elif declared.value is not None and (words & {"const", "constexpr"} or _is_set_once(name, home.file)):
                own = replace(own, is_static=True)
                self.constants.add(Constant(name=name, home=own, node=node, type=declared.type, value=declared.value))

    def _add_macro(self, node: Node, home: Home) -> None:
        name, listed, body = (node.child_by_field_name(each) for each in ("name", "parameters", "value"))
        if name is not None and body is not None:
            parameters = None if listed is None else tuple(re.findall(r"\w+|\.\.\.", text(listed)))
            code = text(body).replace("\\\n", "\n")
            own = replace(home, is_static=True)
            self.macros.add(Macro(name=text(name), home=own, node=node, parameters=parameters, body=code))

    def add_type(self, node: Node, home: Home, name: Node | None = None) -> None:
        name = name or node.child_by_field_name("name") or node.child_by_field_name("declarator")
        inner, body = node.child_by_field_name("type"), node.child_by_field_name("body")
        home = replace(home, is_static=True)
        if node.type == "type_definition" and inner is not None and inner.child_by_field_name("body"):
            self.add_type(inner, home, name)
        elif node.type in ("alias_declaration", "type_definition") and name and inner:
            self.types.add(TypeName(name=text(name), home=home, node=node, alias=parse_type(text(inner))))
        elif node.type == "struct_specifier" and name and body:
            members = [each for each in children(body) if each.type == "field_declaration"]
            fields = tuple(declared for each in members for declared in declared_by(each) if declared.names)
            if all(each.type != "function_definition" for each in children(body)):
                self.types.add(TypeName(name=text(name), home=home, node=node, fields=fields))
        elif node.type == "enum_specifier" and body:
            self._add_enum(text(name) if name else "", body, home)

    def _add_enum(self, name: str, body: Node, home: Home) -> None:
        as_int = CppType("int")
        self.types.add(TypeName(name=name, home=home, node=body, alias=as_int))
        inside = replace(home, namespaces=(*home.namespaces, name))
        value, added = None, 0
        for node in children(body):
            if node.type == "enumerator":
                if own := node.child_by_field_name("value"):
                    value, added = own, 0
                member = text(children(node)[0])
                self.constants.add(Constant(name=member, home=inside, node=node, type=as_int, value=value, added=added))
                added += 1


def _with_semicolons(code: str) -> str:
    """TORCH_CHECK ends in a brace, so it compiles with no semicolon after it. The parser needs one."""
    pieces, copied, depth = [], 0, 0
    for token in _CHECK_TOKEN.finditer(code):
        if token["check"] or (depth and token[0] == "("):
            depth += 1
        elif depth and token[0] == ")":
            depth -= 1
            if depth == 0 and not _SEMICOLON.match(code, token.end()):
                pieces += [code[copied : token.end()], ";"]
                copied = token.end()
    return "".join(pieces) + code[copied:]


def _is_set_once(name: str, file: File) -> bool:
    """Whether a variable that is not `const` is never assigned again, nor has a method called that changes it."""
    changes = rf"\b{name}\s*(?:[-+*/|&]?=(?!=)|\+\+|--|\.(?:push|emplace|insert|erase|clear|resize))"
    return len(re.findall(changes, file.source.text)) <= 1


def source_files(root: Path, folders: Iterable[str]) -> dict[str, Path]:
    """The C++ files under these folders of the root."""
    found = (path for folder in folders for path in sorted((root / folder).rglob("*")))
    return {str(path): path for path in found if path.suffix.lower() in SUFFIXES and path.is_file()}
