"""Python syntax inside YAML text, with positions that lead back to the file."""

from __future__ import annotations

import ast
import bisect
import functools
import io
import itertools
import re
import tokenize
import warnings
from collections.abc import Sequence

from opspec.diagnostics import Fault, Span, fault, suggest
from opspec.lang.text import FULL_WIDTH, Text, full_width_cause
from opspec.runtime.backports import StrEnum

MAX_DEPTH = 48
SPEC_FILE = "<spec>"
_POSITIONED = (ast.expr, ast.stmt, ast.arg, ast.keyword)

# Python's own warnings would name a place in no file.
warnings.filterwarnings("ignore", module=SPEC_FILE)


class Comparison(StrEnum):
    """Python's comparison operators. All but the last two are the names of built-ins."""

    EQUAL = "=="
    NOT_EQUAL = "!="
    LESS = "<"
    LESS_OR_EQUAL = "<="
    GREATER = ">"
    GREATER_OR_EQUAL = ">="
    IN = "in"
    NOT_IN = "not in"
    IS = "is"
    IS_NOT = "is not"


class Snippet:
    """Part of a YAML scalar that was parsed as Python. `code` starts at `offset` in the scalar."""

    def __init__(self, text: Text, code: str, offset: int = 0) -> None:
        self.text = text
        self.code = code
        self.offset = offset
        self._is_ascii = code.isascii()
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", code))] if "\n" in code else [0]

    @functools.cached_property
    def _byte_starts(self) -> list[int]:
        """Where each character of the code starts in its UTF-8."""
        sizes = (len(char.encode(errors="surrogatepass")) for char in self.code)
        return list(itertools.accumulate(sizes, initial=0))

    @functools.cached_property
    def words(self) -> frozenset[str]:
        """All that could be a name in the code. A name that opspec makes up is none of them."""
        return frozenset(re.findall(r"\w+", self.code))

    @functools.cached_property
    def comments(self) -> dict[int, str]:
        """The text of each comment, by its line. The code has been parsed, so it can be split into tokens."""
        if "#" not in self.code:
            return {}
        tokens = tokenize.generate_tokens(io.StringIO(self.code).readline)
        return {each.start[0]: each.string[1:].strip() for each in tokens if each.type == tokenize.COMMENT}

    def _line_start(self, line: int) -> int:
        return self._line_starts[min(max(line, 1), len(self._line_starts)) - 1]

    def _index(self, line: int, byte: int) -> int:
        """The index in the scalar of a position in Python's tree, whose columns count bytes."""
        start = self._line_starts[line - 1] if 0 < line <= len(self._line_starts) else self._line_start(line)
        if self._is_ascii:
            return self.offset + start + byte
        return self.offset + bisect.bisect_left(self._byte_starts, self._byte_starts[start] + byte)

    def span(self, node: ast.AST) -> Span:
        """Where the node stands in the file. Code that opspec has made up stands for all of its scalar."""
        if not isinstance(node, _POSITIONED):
            return self.text.span
        end = self._index(node.end_lineno or node.lineno, node.end_col_offset or 0)
        span = self.text.within(self._index(node.lineno, node.col_offset), end)
        return span if span.start < span.end else self.text.span

    def fault(self, rule: str, message: str, node: ast.AST, hint: str = "") -> Fault:
        return fault(rule, message, self.span(node), hint)

    def match(
        self,
        node: ast.Call,
        callee: str,
        names: Sequence[str],
        args: Sequence[ast.expr],
        keywords: Sequence[ast.keyword],
    ) -> dict[str, ast.expr]:
        """A call's arguments by parameter name."""
        if len(args) > len(names):
            message = f"`{callee}` takes {len(names)} arguments here, but is given {len(args)}"
            raise self.fault("bad-call", message, args[len(names)], f"its parameters are {', '.join(names)}")
        nodes = dict(zip(names, args, strict=False))
        for keyword in keywords:
            name = keyword.arg or "**"
            if name in nodes:
                raise self.fault("bad-call", f"`{name}` is given twice", keyword, "drop one")
            if name not in names:
                raise self.fault("bad-call", f"`{callee}` has no parameter `{name}`", keyword, suggest(name, names))
            nodes[name] = keyword.value
        return nodes

    def syntax_fault(self, error: SyntaxError) -> Fault:
        at = self.offset + self._line_start(error.lineno or 1) + max((error.offset or 1) - 1, 0)
        span = self.text.within(at, at + 1)
        if match := FULL_WIDTH.match(self.text.value, at):
            return fault("syntax", full_width_cause(match[0]), span, "retype it")
        hint = "this is Python syntax"
        if re.search(r"&&|\|\||!(?!=)", self.code):
            hint = "write `and`, `or` and `not`, as in Python"
        elif "\n" not in self.code and "\n" in self.text.span.source.text[self.text.span.start : self.text.span.end]:
            hint = "YAML joined these lines into one; put `|` after the key to keep them apart"
        return fault("syntax", error.msg, span, hint)

    def parse(self, mode: str) -> ast.AST:
        try:
            return _parsed(self.code, mode)
        except SyntaxError as error:
            raise self.syntax_fault(error) from None
        except ValueError as error:
            raise fault("syntax", str(error), self.text.span) from None
        except (RecursionError, MemoryError):
            raise too_deep(self.text.span) from None


@functools.lru_cache(maxsize=512)
def _parsed(code: str, mode: str) -> ast.AST:
    """Variants repeat their overload's steps, and many specs have the same short rules. Nothing changes a tree."""
    return ast.parse(code, SPEC_FILE, mode)


def too_deep(span: Span) -> Fault:
    return fault("limit", f"this nests more than {MAX_DEPTH} levels deep", span, "simplify it")


def at_most(limit: int, count: int, what: str, span: Span) -> None:
    if count > limit:
        raise fault("limit", f"there are more than {limit:,} {what} here", span, "split the spec up")


def expression(text: Text, start: int = 0, end: int | None = None) -> tuple[Snippet, ast.expr]:
    """Parses `text.value[start:end]` as one expression, which may run over several lines."""
    code = text.value[start:end].replace("\n", " ")
    snippet = Snippet(text, code.strip(), start + len(code) - len(code.lstrip()))
    if not snippet.code:
        raise fault("syntax", "a rule is missing here", text.span, "write an expression")
    tree = snippet.parse("eval")
    assert isinstance(tree, ast.Expression)
    return snippet, tree.body


def statements(text: Text) -> tuple[Snippet, list[ast.stmt]]:
    snippet = Snippet(text, text.value)
    tree = snippet.parse("exec")
    assert isinstance(tree, ast.Module)
    return snippet, tree.body
