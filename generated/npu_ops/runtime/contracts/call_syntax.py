"""The syntax of a call such as `x=f16[2, 3], dim=-1`. `calls` gives its arguments their values."""

from __future__ import annotations

import ast
import re

_STRING_OR_NO_AXES = re.compile(r"""(?P<string>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|(?<=\w)\s*\[\s*\]""")
_NO_AXES = "[()]"  # `f32[]` is not Python, but `f32[()]` is
_OPENING = "call(\n"


class CallError(ValueError):
    """A fault in the part of a call's text from `start` to `end`. `cause` is the message without any advice."""

    def __init__(self, message: str, start: int, end: int, cause: str | None = None) -> None:
        super().__init__(message)
        self.start = start
        self.end = end
        self.cause = cause or message


class WrittenCall:
    """The arguments of a call, as Python's syntax. Raises a `CallError` if the text is not a list of arguments."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._without_axes = [match for match in _STRING_OR_NO_AXES.finditer(text) if not match["string"]]
        as_python = text
        if self._without_axes:
            as_python = _STRING_OR_NO_AXES.sub(lambda match: match["string"] or _NO_AXES, text)
        self._source = f"{_OPENING}{as_python}\n)"
        call = self._parse()
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
            message = "the call's brackets do not match; write only its arguments, as in `x=f16[2, 3], dim=-1`"
            raise CallError(message, 0, len(text), "this is not a list of arguments")
        self.args = call.args
        self.keywords = call.keywords

    def range_of(self, node: ast.expr | ast.keyword) -> tuple[int, int]:
        """Where a node starts and ends in the text."""
        start = self._index(node.lineno, node.col_offset, in_bytes=True)
        return start, self._index(node.end_lineno or node.lineno, node.end_col_offset or 0, in_bytes=True)

    def error(self, message: str, node: ast.expr | ast.keyword | None = None) -> CallError:
        """A fault in one node, or in the call as a whole."""
        start, end = self.range_of(node) if node else (0, len(self.text))
        return CallError(message, start, end)

    def _parse(self) -> ast.expr:
        try:
            return ast.parse(self._source, mode="eval").body
        except SyntaxError as error:
            cause = error.msg
            start = self._index(error.lineno or 1, (error.offset or 1) - 1, in_bytes=False)
            end = start + 1
        except (ValueError, RecursionError, MemoryError):
            cause, start, end = "it is too deeply nested, or not text", 0, len(self.text)
        raise CallError(f"cannot read the call ({cause}); write it as `x=f16[2, 3], dim=-1`", start, end, cause)

    def _index(self, line_number: int, column: int, *, in_bytes: bool) -> int:
        """The index in the text of a place in the source that Python parsed."""
        *before, line = self._source.split("\n")[:line_number]
        if in_bytes:
            column = len(line.encode()[:column].decode(errors="ignore"))
        index = sum(len(each) + 1 for each in before) + column - len(_OPENING)
        for match in self._without_axes:
            if match.start() < index:
                index -= len(_NO_AXES) - len(match[0])
        return min(max(index, 0), len(self.text))
