"""The contracts as a static site, which opens from disk and loads nothing from elsewhere."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import jinja2

from opspec.analysis import routes
from opspec.analysis.lints import lint
from opspec.analysis.table import Routing, by_family
from opspec.diagnostics import ordered
from opspec.emit.cpp import layout
from opspec.emit.docs.description import describe
from opspec.emit.docs.tables import Mono
from opspec.emit.render import Renderer
from opspec.emit.units import Emitter
from opspec.errors import UserError
from opspec.project import TEMPLATES, Project
from opspec.spec.model.op import Op
from opspec.target.socs import FAMILIES
from opspec.write import changes, manifest

_FOLDER = TEMPLATES / "site"
_ASSETS = ("site.css", "site.js")


class _Row(NamedTuple):
    """A form's line in the matrix of routes."""

    op: str
    form: str
    doc: str
    routes: dict[str, str]
    words: str  # what a search looks through


def _rows(op: Op, routings: Mapping[str, Routing]) -> list[_Row]:
    rows: list[_Row] = []
    for form, routing in routings.items():
        doc = "" if rows else op.doc.partition("\n")[0]
        words = " ".join([op.name, form, *op.kernels, *op.doc.split()])
        rows.append(_Row(op=op.name, form=form, doc=doc, routes=by_family(routing), words=words))
    return rows


def files(project: Project, ops: Mapping[str, Op]) -> dict[str, str]:
    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    jinja.tests["mono"] = lambda word: isinstance(word, Mono)
    package = project.settings.package
    emitter = Emitter(Renderer(project.settings, project.overrides))
    names = sorted(ops)
    stems = layout.stems(names)
    texts = {name: (_FOLDER / name).read_text("utf-8") for name in _ASSETS}
    rows = []
    for index, op in enumerate(ops[name] for name in names):
        routings = routes.routings(op)
        generated = emitter.unit(op, stems[op.name], only_cpp=False).files
        python = (f"{package}/ops/{op.name}.py", f"{package}/contracts/{op.name}.py")
        own = _rows(op, routings)
        texts[f"ops/{op.name}.html"] = jinja.get_template("op.html.j2").render(
            root="../",
            package=package,
            families=FAMILIES,
            op=describe(op, routings),
            rows=own,
            warnings=ordered(lint(op, routings)),
            panes={
                "Spec": {op.span.source.path: op.span.source.text},
                "C++": {path: text for path, text in generated.items() if path.startswith("op_plugin/")},
                "Python": {path: generated[path] for path in python},
            },
            callees=list(op.callees),
            previous=names[index - 1] if index else None,
            next=names[index + 1] if index + 1 < len(names) else None,
        )
        rows += own
    texts["index.html"] = jinja.get_template("index.html.j2").render(
        root="", package=package, families=FAMILIES, rows=rows, ops=len(ops)
    )
    return texts


def write(project: Project, ops: Mapping[str, Op], folder: Path) -> None:
    """Replaces an earlier site, and no file that opspec did not write as part of one."""
    folder = folder.resolve()
    holds_only_a_site = all(name.endswith(".html") or name in _ASSETS for name in manifest.load(folder))
    if folder == project.generated or not holds_only_a_site:
        raise UserError(f"{folder} is for the output of `opspec generate`", "pick another folder for the site")
    planned = changes.compare(changes.Folder(folder), files(project, ops), {}, lambda name: True)
    if planned.conflicts:
        name, why = next(iter(planned.conflicts.items()))
        raise UserError(f"{folder / name} is in the way: {why}", "move it, or pick another folder; nothing was written")
    if not planned.is_empty:
        changes.apply(folder, planned)
