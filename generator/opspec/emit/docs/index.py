"""What the pages under `generated/docs/` say of the project as a whole: the list of ops, and the links among them."""

from __future__ import annotations

from opspec.analysis.support import MEANINGS, SETTING
from opspec.emit.docs import markdown
from opspec.emit.docs.relations import relations_table
from opspec.emit.docs.tables import prose
from opspec.emit.render import Renderer
from opspec.emit.summary import Relations, Summaries
from opspec.target.socs import FAMILIES


def page_path(op: str) -> str:
    return f"docs/{op}.md"


def with_relations(page: str, related: Relations) -> str:
    title, table = markdown.table(relations_table(related))
    return f"{page}\n## {title}\n\n{table}\n" if related else page


def index(renderer: Renderer, ops: Summaries) -> dict[str, str]:
    rows = []
    for name, summary in ops.items():
        for position, (form, routes) in enumerate(summary.routes.items()):
            doc = markdown.line(prose(summary.doc), in_table=True) if position == 0 else ""
            rows.append((f"[{markdown.words(form)}]({name}.md)", *routes, doc))
    text = renderer.render(
        "docs/README.md.j2",
        settings=renderer.settings,
        families=list(FAMILIES),
        rows=rows,
        legend=MEANINGS,
        setting=SETTING,
    )
    return {"docs/README.md": text}
