"""What the project-wide files need to know of one op. It is remembered between runs, so it holds only plain data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from opspec.diagnostics import Span


class ExternalFiles(NamedTuple):
    """The project's own C++ for one external function. The paths are from the project's folder."""

    files: tuple[str, ...]  # its header, and then its sources
    needs_device: bool  # a build for the simulator leaves them out
    span: Span


class Uses(NamedTuple):
    """The other ops that an op calls."""

    in_steps: list[str]
    in_gradients: list[str]


Relations = dict[str, list[str]]  # the ops that one op's page links to, by what they are to it


class OpSummary(NamedTuple):
    spec: str  # the path of its file
    aten: bool
    doc: str  # the first line
    sources: list[str]  # its adapters, under generated/
    needs: list[str]  # the ops that it calls
    uses: Uses
    externals: list[ExternalFiles]
    table_entries: list[dict[str, str]]
    symint_entries: list[dict[str, str]]
    derivative_entries: list[dict[str, str]]
    routes: dict[str, list[str]]  # by form, its cell of the matrix for each SoC family


Summaries = Mapping[str, OpSummary]
