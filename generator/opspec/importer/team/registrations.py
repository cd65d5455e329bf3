"""Finds a tree's `TORCH_LIBRARY` blocks, and the `def` and `impl` calls in them."""

import bisect
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tree_sitter import Node

from opspec.diagnostics import Source, Span, line_starts
from opspec.importer.cann.scanning import bracketed
from opspec.importer.cpp.sources import File, Function, Home
from opspec.importer.failure import Untranslatable
from opspec.importer.preprocessor import live_code
from opspec.importer.syntax import children, parse_file, parse_statements, part, split_name, text
from opspec.importer.team.expansion import expanded
from opspec.importer.team.files import CHOOSE_MACROS, Tree

_BLOCK = re.compile(r"TORCH_LIBRARY(?:_FRAGMENT|(?P<impl>_IMPL))?(?:_EXPAND)?")
_MACRO_CALL = re.compile(r'"(?:\\[\s\S]|[^"\\\n])*"|\b(?P<name>[A-Za-z_]\w*)\s*\(')
_BRACE = re.compile(r"\s*\{")
_SCOPE_MARK = re.compile(r""""(?:\\[\s\S]|[^"\\\n])*"|'\\?.'|\bnamespace\s*(?P<name>[\w:]*)\s*\{|[{}]""")
_MAX_HELPERS = 8  # functions that are handed the library, one inside another


@dataclass(frozen=True, kw_only=True)
class Call:
    """A `def` or an `impl`."""

    method: str
    arguments: Sequence[Node]
    namespace: str
    key: str  # the dispatch key of its block, if that has one
    home: Home
    span: Span
    problem: str = ""  # why its arguments are not certain


@dataclass(frozen=True)
class _Block:
    namespace: str
    key: str
    library: str  # the variable whose methods register
    depth: int = 0


def registration_calls(tree: Tree) -> list[Call]:
    files = _Files(tree)
    spellings = re.compile(r"TORCH_LIBRARY" + "".join(rf"|\b{name}\b" for name in files.block_macros))
    return [call for file, code in tree.code.items() if spellings.search(code) for call in files[file].calls()]


def _block_macros(tree: Tree) -> set[str]:
    """The tree's own names for a block."""
    defined = r"#\s*define\s+(\w+)(?:\\\n|.)*?TORCH_LIBRARY"
    return {name for code in tree.code.values() if "TORCH_LIBRARY" in code for name in re.findall(defined, code)}


def with_macros_expanded(code: str, tree: Tree, home: Home) -> str:
    def lookup(name: str) -> tuple[Sequence[str] | None, str] | None:
        if (given := tree.macros.get(name)) is not None:
            return None, given
        found = tree.program.macros.visible(name, "", home)
        return (found[0].parameters, re.sub(r"//[^\"\n]*$", "", found[0].body)) if found else None

    return expanded(code, lookup)


class _Files(dict[File, "_File"]):
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.block_macros = _block_macros(tree)

    def __missing__(self, file: File) -> "_File":
        self[file] = _File(file, self)
        return self[file]


class _File:
    def __init__(self, file: File, files: _Files) -> None:
        self.file, self.files, self.tree = file, files, files.tree
        code = self.tree.code[file]
        live = live_code(Source(file.source.path, code))
        self.starts = line_starts(code)
        lines = zip(self.starts, code.split("\n"), strict=True)
        self.code = "\n".join(live.text[start : start + len(line)] for start, line in lines)  # with its lines kept
        self.undecided_rows = [self._row(position) for position in live.undecided]
        self.namespaces = _namespaces_in(self.code)

    def _row(self, position: int) -> int:
        return bisect.bisect(self.starts, position) - 1

    def calls(self) -> Iterator[Call]:
        for match in _MACRO_CALL.finditer(self.code):
            if not match["name"] or not (_BLOCK.fullmatch(match["name"]) or match["name"] in self.files.block_macros):
                continue
            _, end = bracketed(self.code, match.end() - 1)
            home = Home(self.file, self._namespaces(match.start()))
            head = with_macros_expanded(self.code[match.start() : end], self.tree, home)
            brace = _BRACE.match(self.code, end)
            if brace and (block := _block(head)):
                yield from self._body(brace.end() - 1, block, home)
            elif not brace:
                yield from self._written_by_macro(head, home, self._line(self._row(match.start())))

    def _written_by_macro(self, code: str, home: Home, span: Span) -> Iterator[Call]:
        """A macro may give whole blocks."""
        for match in _BLOCK.finditer(code):
            opening = code.find("{", match.end())
            if opening >= 0 and (block := _block(code[match.start() : opening])):
                statements = parse_statements(code[opening : bracketed(code, opening)[1]])
                yield from self._calls_in(statements, block, home, span)

    def _line(self, row: int) -> Span:
        start = line_starts(self.file.source.text)[row]
        return Span(self.file.source, start, start)

    def _namespaces(self, position: int) -> tuple[str, ...]:
        around = [name for name, start, end in self.namespaces if start < position < end]
        return tuple(name for nested in around for name in nested.split("::"))

    def _body(self, opening: int, block: _Block, home: Home) -> Iterator[Call]:
        row = self._row(opening)
        padding = "\n" * row + " " * (opening - self.starts[row])
        root = parse_file(f"void f(){padding}{self.code[opening : bracketed(self.code, opening)[1]]}")
        return self._calls_in(children(root), block, home, None)

    def _calls_in(self, nodes: Sequence[Node], block: _Block, home: Home, span: Span | None) -> Iterator[Call]:
        """`span` is that of the macro which gave the nodes."""
        pending = list(reversed(nodes))
        while pending:
            node = pending.pop()
            if node.type == "call_expression":
                yield from self._call(node, block, home, span)
            else:
                pending += reversed(children(node))

    def _call(self, node: Node, block: _Block, home: Home, span: Span | None) -> Iterator[Call]:
        function = part(node, "function")
        if function.type != "field_expression":
            yield from self._helper(node, block, home, span)
            return
        chain = []  # as in `m.def(...).def(...)`
        while node.type == "call_expression" and (function := part(node, "function")).type == "field_expression":
            chain.append((part(function, "field"), part(node, "arguments")))
            node = part(function, "argument")
        for method, arguments in reversed(chain):
            if text(node) == block.library and text(method) in ("def", "impl"):
                yield Call(
                    method=text(method),
                    arguments=children(arguments),
                    namespace=block.namespace,
                    key=block.key,
                    home=home,
                    span=span or self.file.span(method),
                    problem="" if span else self._problem(arguments),
                )

    def _problem(self, arguments: Node) -> str:
        if any(arguments.start_point.row < row < arguments.end_point.row for row in self.undecided_rows):
            return f"an `#if` stands inside the call; {CHOOSE_MACROS}"
        return "this is not C++ that can be parsed" if arguments.has_error else ""

    def _helper(self, call: Node, block: _Block, home: Home, span: Span | None) -> Iterator[Call]:
        """A macro that registers, or a function that is handed the library."""
        name = split_name(part(call, "function"))
        if block.depth == _MAX_HELPERS:
            return
        inner = replace(block, depth=block.depth + 1)
        if self.tree.program.macros.visible(name.last, "", home):
            try:
                statements = parse_statements(with_macros_expanded(text(call), self.tree, home) + ";")
            except Untranslatable as error:
                raise Untranslatable(str(error), span or self.file.span(call)) from None
            yield from self._calls_in(statements, inner, home, span or self.file.span(call))
        elif block.library in (passed := [text(each) for each in children(part(call, "arguments"))]):
            for function in self.tree.program.functions.visible(name.last, name.scope, home):
                if function.body is not None and len(function.parameters) == len(passed):
                    library = "".join(function.parameters[passed.index(block.library)].names)
                    yield from self.files[function.home.file].function_body(function, replace(inner, library=library))
                    return

    def function_body(self, function: Function, block: _Block) -> Iterator[Call]:
        assert function.body is not None
        return self._body(self.code.index("{", self.starts[function.body.start_point.row]), block, function.home)


def _namespaces_in(code: str) -> list[tuple[str, int, int]]:
    """The name, start and end of each, the outer ones first."""
    found, opened = [], []
    for mark in _SCOPE_MARK.finditer(code):
        if mark[0].endswith("{"):
            opened.append(mark)
        elif mark[0] == "}" and opened and (opening := opened.pop())["name"] is not None:
            found.append((opening["name"], opening.start(), mark.end()))
    return found[::-1]


def _block(head: str) -> _Block | None:
    name, bracket, _ = head.partition("(")
    kind = _BLOCK.fullmatch(name.strip())
    arguments, _ = bracketed(head, len(name)) if bracket else ([], 0)
    if kind is None or len(arguments) != (3 if kind["impl"] else 2):
        return None
    return _Block(arguments[0], arguments[1] if kind["impl"] else "", arguments[-1])
