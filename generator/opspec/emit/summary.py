"""What the project-wide files need to know of one op. It is remembered between runs, so it holds only plain data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple


class OpSummary(NamedTuple):
    spec: str  # the path of its file
    aten: bool
    doc: str  # the first line
    sources: list[str]  # its adapters, under generated/
    needs: list[str]  # the ops that it calls
    table_entries: list[dict[str, str]]
    symint_entries: list[dict[str, str]]
    derivative_entries: list[dict[str, str]]
    routes: dict[str, list[str]]  # by form, the usual route on each SoC family


Summaries = Mapping[str, OpSummary]
