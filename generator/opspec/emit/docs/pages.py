"""An op's page under `generated/docs/`."""

from __future__ import annotations

from collections.abc import Mapping
from urllib.parse import quote

from opspec.analysis.support import SETTING, Cell, cell_text, legend
from opspec.emit.docs import markdown
from opspec.emit.docs.description import Description
from opspec.emit.docs.index import page_path
from opspec.emit.docs.tables import Line, TextTable, code, words
from opspec.emit.render import Renderer
from opspec.target.socs import FAMILIES


def _paragraphs(lines: list[Line]) -> str:
    return "\n\n".join(map(markdown.line, lines))


def _matrix(forms: Mapping[str, Mapping[str, Cell]]) -> list[TextTable]:
    rows = [(code(form), *(words(cell_text(cell)) for cell in cells.values())) for form, cells in forms.items()]
    meanings = legend(cell for cells in forms.values() for cell in cells.values())
    return [
        TextTable("Where it runs", ("Op", *FAMILIES), rows),
        TextTable("", ("Cell", "Meaning"), [(words(word), words(meaning)) for word, meaning in meanings.items()]),
    ]


def page(renderer: Renderer, op: Description) -> dict[str, str]:
    """Without its related ops, which `index.py` adds."""
    parts = [
        (
            markdown.words(part.title),
            _paragraphs(part.doc),
            markdown.block("\n".join(part.schemas.values())),
            [markdown.table(table) for table in (*part.tables, *(each.table() for each in part.routes))],
            markdown.block(part.reference, "python") if part.reference else "",
        )
        for part in op.parts
    ]
    matrix, meanings = (text for _, text in map(markdown.table, _matrix(op.matrix)))
    text = renderer.render(
        "docs/op.md.j2",
        name=markdown.words(op.name),
        doc=_paragraphs(op.doc),
        namespace=renderer.settings.namespace_of(op.name),
        spec_link=f"[{markdown.words(op.spec)}](../../{quote(op.spec, errors='replace')})",
        matrix=matrix,
        legend=meanings,
        setting=SETTING,
        parts=parts,
        tables=[markdown.table(table) for table in op.tables],
    )
    return {page_path(op.name): text}
