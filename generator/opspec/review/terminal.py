"""Contracts as plain text."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence

from opspec.analysis import routes
from opspec.analysis.support import SETTING, Cell, cell_text, legend
from opspec.analysis.table import Routing, by_family, table_on
from opspec.emit.docs.description import describe
from opspec.emit.docs.markdown import one_line
from opspec.emit.docs.relations import relations, relations_table
from opspec.emit.docs.tables import Line, TextTable
from opspec.emit.docs.uses import uses_of
from opspec.host.cores import map_on_cores
from opspec.spec.model.op import Op
from opspec.target.socs import FAMILIES, Soc

_OPS_WORTH_A_PROCESS = 24
_GAP = "  "
_UNLIMITED_WIDTH = 1000
_NARROWEST = 18  # a column is not squeezed below this, even if the table then overflows


def columns(rows: Sequence[Sequence[str]], width: int) -> Iterator[str]:
    """Aligned rows. The widest columns wrap until the table fits."""
    rows = [[one_line(cell) for cell in row] for row in rows]
    sizes = [max(1, *map(len, column)) for column in zip(*rows, strict=True)]
    limit = min(max(sizes), max(width, _NARROWEST))
    while limit > _NARROWEST and sum(min(size, limit) + len(_GAP) for size in sizes) > width:
        limit -= 1
    cells = [[_wrapped(cell, limit) for cell in row] for row in rows]
    sizes = [max(len(line) for cell in column for line in cell) for column in zip(*cells, strict=True)]
    for row in cells:
        for index in range(max(map(len, row))):
            lines = (cell[index] if index < len(cell) else "" for cell in row)
            yield _GAP.join(line.ljust(size) for line, size in zip(lines, sizes, strict=True)).rstrip()


def _wrapped(text: str, width: int) -> list[str]:
    if len(text) <= width:
        return [text]
    return _lines(text, width, " ") or [""]


def _routings(op: Op, only: Soc | None) -> dict[str, Routing]:
    found = routes.routings(op)
    return {form: {(only,): table_on(each, only)} for form, each in found.items()} if only else found


def _matrix(forms: Mapping[str, Mapping[str, Cell]], only: Soc | None) -> Iterator[str]:
    header = ["op", only.name] if only else ["op", *FAMILIES]
    rows = [[form, *(cell_text(cell) for cell in cells.values() if cell)] for form, cells in forms.items()]
    return columns([header, *rows], _UNLIMITED_WIDTH)


def _legend(forms: Mapping[str, Mapping[str, Cell]], width: int) -> list[str]:
    meanings = legend(cell for cells in forms.values() for cell in cells.values())
    return ["", *columns(list(meanings.items()), width), *textwrap.wrap(SETTING, width)]


def listing(ops: Iterable[Op], only: Soc | None, width: int) -> str:
    def cells(op: Op) -> dict[str, dict[str, Cell]]:
        return {form: by_family(routing) for form, routing in _routings(op, only).items()}

    planned = map_on_cores(cells, list(ops), _OPS_WORTH_A_PROCESS, "Planning routes")
    forms = {form: by_soc for own in planned for form, by_soc in own.items()}
    if not forms:
        return "there are no ops yet; add one with `opspec new NAME`"
    return "\n".join([*_matrix(forms, only), *_legend(forms, width), "For all of an op's routes, run: opspec show OP"])


def _section(title: str, lines: Iterable[str]) -> list[str]:
    return ["", title, *(f"{_GAP}{line}".rstrip() for line in lines)]


def _table(table: TextTable, width: int) -> list[str]:
    rows = [["".join(line) for line in row] for row in table.rows]
    if len(table.header) > 1:
        rows.insert(0, [name.lower() for name in table.header])
    return _section(table.title, columns(rows, width - len(_GAP)))


def _prose(paragraphs: Iterable[Line], width: int) -> list[str]:
    return [line for paragraph in paragraphs for line in _lines(one_line("".join(paragraph)), width)]


def _lines(text: str, width: int, indent: str = "") -> list[str]:
    """A name is never broken."""
    return textwrap.wrap(text, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def contract(op: Op, ops: Mapping[str, Op], only: Soc | None, width: int) -> str:
    description = describe(op, _routings(op, only))
    lines = [one_line(f"{op.name} ({description.spec})"), *_prose(description.doc, width)]
    matrix = description.matrix
    lines += _section("Where it runs", [*_matrix(matrix, only), *_legend(matrix, width - len(_GAP))])
    if related := relations({name: uses_of(each) for name, each in ops.items()})[op.name]:
        lines += _table(relations_table(related), width)
    for part in description.parts:
        lines += ["", *map(one_line, part.schemas.values()), *_prose(part.doc, width)]
        for table in (*part.tables, *(each.table() for each in part.routes)):
            lines += _table(table, width)
        code = [line if line.isprintable() else ascii(line) for line in part.reference.expandtabs(4).splitlines()]
        lines += _section("Reference", code or ["none"])
    for table in description.tables:
        lines += _table(table, width)
    return "\n".join(lines)
