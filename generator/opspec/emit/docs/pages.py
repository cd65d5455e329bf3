"""The contract pages under `generated/docs/`."""

from __future__ import annotations

from urllib.parse import quote

from opspec.emit.docs import markdown
from opspec.emit.docs.description import Description
from opspec.emit.docs.tables import Line, Mono, TextTable
from opspec.emit.render import Renderer
from opspec.emit.summary import Summaries
from opspec.target.socs import FAMILIES


def _cell(line: Line) -> str:
    return "".join(
        [markdown.code(word).replace("|", "\\|") if type(word) is Mono else markdown.words(word) for word in line]
    )


def _table(table: TextTable) -> tuple[str, str]:
    rows = [table.header, ["---"] * len(table.header), *([_cell(line) for line in row] for row in table.rows)]
    return markdown.words(table.title), "\n".join([f"| {' | '.join(row)} |" for row in rows])


def page(renderer: Renderer, op: Description) -> dict[str, str]:
    parts = [
        (
            markdown.words(part.title),
            markdown.paragraphs(part.doc),
            markdown.block("\n".join(part.schemas)),
            [_table(table) for table in (*part.tables, *(each.table() for each in part.routes))],
            markdown.block(part.reference, "python") if part.reference else "",
        )
        for part in op.parts
    ]
    text = renderer.render(
        "docs/op.md.j2",
        name=markdown.words(op.name),
        doc=markdown.paragraphs(op.doc),
        spec_link=f"[{markdown.words(op.spec)}](../../{quote(op.spec, errors='replace')})",
        parts=parts,
        tables=[_table(table) for table in op.tables],
    )
    return {f"docs/{op.name}.md": text}


def index(renderer: Renderer, ops: Summaries) -> dict[str, str]:
    rows = []
    for name, summary in ops.items():
        for position, (form, routes) in enumerate(summary.routes.items()):
            doc = markdown.words(summary.doc) if position == 0 else ""
            rows.append((f"[{markdown.words(form)}]({name}.md)", *routes, doc))
    return {
        "docs/README.md": renderer.render(
            "docs/README.md.j2", namespace=renderer.settings.namespace, families=list(FAMILIES), rows=rows
        )
    }
