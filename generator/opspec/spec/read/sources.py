"""A file's bytes as the text that positions count in."""

from __future__ import annotations

from pathlib import Path

from opspec.diagnostics import Source, Span, fault
from opspec.project import MAX_SPEC_BYTES


def read_source(path: Path, shown: str, limit: int = MAX_SPEC_BYTES, errors: str = "strict") -> Source:
    """`shown` is the path as findings give it."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise fault("unreadable", f"the file cannot be read: {error.strerror}", _whole_file(shown)) from None
    return decode(data, shown, limit, errors)


def decode(data: bytes, shown: str, limit: int = MAX_SPEC_BYTES, errors: str = "strict") -> Source:
    """The text, without a byte order mark and with every line ending as a line feed."""
    if len(data) > limit:
        raise fault("limit", f"the file is larger than {limit >> 20} MiB", _whole_file(shown), "split it")
    try:
        return Source(shown, data.decode("utf-8-sig", errors).replace("\r\n", "\n").replace("\r", "\n"))
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode()
        span = Span(Source(shown, before), len(before), len(before))
        raise fault("encoding", "the file is not UTF-8", span, "save it as UTF-8") from None


def _whole_file(shown: str) -> Span:
    return Span(Source(shown, ""), 0, 0)
