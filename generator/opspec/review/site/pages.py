"""Makes the site's pages, and writes them."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from opspec.analysis import routes
from opspec.analysis.lints import lint
from opspec.analysis.support import MEANINGS, SETTING, legend
from opspec.diagnostics import Finding, ordered
from opspec.emit.cpp import layout
from opspec.emit.docs.description import describe
from opspec.emit.docs.relations import relations
from opspec.emit.docs.tables import Line, prose
from opspec.emit.docs.uses import uses_of
from opspec.emit.render import Renderer
from opspec.emit.units import Emitter
from opspec.errors import UserError
from opspec.host.cores import map_on_cores
from opspec.project import Project
from opspec.review.site import markup, matrix
from opspec.spec.model.op import Op
from opspec.target.socs import FAMILIES
from opspec.write import changes, manifest

_ASSETS = ("site.css", "site.js", "matrix.js", "source.js")
_OPS_WORTH_A_PROCESS = 12


class _SourceFile(NamedTuple):
    anchor: str
    path: str
    text: str


class _Pane(NamedTuple):
    key: str
    title: str
    comment: str  # what starts one in its language
    files: list[_SourceFile]


class _Warning(NamedTuple):
    rule: str
    message: Line
    line: int | None  # in the op's own spec


def _warning(finding: Finding, op: Op) -> _Warning:
    span = finding.span
    line = span.line if span and span.source.path == op.span.source.path else None
    return _Warning(finding.rule, prose(finding.message), line)


class _Pages:
    def __init__(self, project: Project, ops: Mapping[str, Op]) -> None:
        self._ops = ops
        self._names = sorted(ops)
        self._stems = layout.stems(self._names)
        self._related = relations({name: uses_of(op) for name, op in ops.items()})
        self._package = project.settings.package
        self._namespace_of = project.settings.namespace_of
        self._emitter = Emitter(Renderer(project.settings, project.overrides))
        self._jinja = markup.environment()
        self._jinja.globals |= {
            "package": self._package,
            "families": FAMILIES,
            "meanings": MEANINGS,
            "setting": SETTING,
        }

    def files(self) -> dict[str, str]:
        texts = {name: (markup.FOLDER / name).read_text("utf-8") for name in _ASSETS}
        pages = map_on_cores(self._page, range(len(self._names)), _OPS_WORTH_A_PROCESS, "Making pages")
        texts |= {f"ops/{name}.html": page for name, (page, _) in zip(self._names, pages, strict=True)}
        rows = [row for _, own in pages for row in own]
        texts["index.html"] = self._jinja.get_template("index.html.j2").render(
            root="",
            rows=rows,
            ops=len(self._ops),
            dtypes=matrix.offered_dtypes(rows),
            vocabulary=json.dumps(matrix.vocabulary()),
        )
        return texts

    def _page(self, position: int) -> tuple[str, list[matrix.MatrixRow]]:
        """An op's page, and its rows on the front page."""
        op = self._ops[self._names[position]]
        routings = routes.routings(op)
        description = describe(op, routings)
        page = self._jinja.get_template("op.html.j2").render(
            root="../",
            op=description,
            namespace=self._namespace_of(op.name),
            legend=legend(cell for cells in description.matrix.values() for cell in cells.values()),
            related=self._related[op.name],
            warnings=[_warning(finding, op) for finding in ordered(lint(op, routings))],
            panes=self._panes(op),
            previous=self._names[position - 1] if position else None,
            next=self._names[position + 1] if position + 1 < len(self._names) else None,
        )
        return page, matrix.matrix_rows(op, description)

    def _panes(self, op: Op) -> list[_Pane]:
        spec = _SourceFile("spec", op.span.source.path, op.span.source.text)
        adapters = self._emitter.cpp.in_op_plugin(op, self._stems[op.name])
        # A route's folder names its adapter. A shared function's header goes by its own name.
        cpp = [
            _SourceFile(Path(path).parent.name if path.endswith(".cpp") else Path(path).name, path, text)
            for path, text in adapters.items()
        ]
        modules = self._emitter.python.contract_files(op) | self._emitter.python.torch_files(op)
        paths = {"op": f"{self._package}/ops/{op.name}.py", "contract": f"{self._package}/contracts/{op.name}.py"}
        python = [_SourceFile(f"{anchor}.py", path, modules[path]) for anchor, path in paths.items()]
        return [
            _Pane("spec", "Spec", "#", [spec]),
            _Pane("cpp", "C++", "//", cpp),
            _Pane("python", "Python", "#", python),
        ]


def write(project: Project, ops: Mapping[str, Op], folder: Path) -> None:
    """Replaces an earlier site, and no file that opspec did not write as part of one."""
    folder = folder.resolve()
    holds_only_a_site = all(name.endswith(".html") or name in _ASSETS for name in manifest.load(folder))
    if folder == project.generated or not holds_only_a_site:
        raise UserError(f"{folder} is for the output of `opspec generate`", "pick another folder for the site")
    planned = changes.compare(changes.Folder(folder), _Pages(project, ops).files(), {}, lambda name: True)
    if planned.conflicts:
        name, why = next(iter(planned.conflicts.items()))
        raise UserError(f"{folder / name} is in the way: {why}", "move it, or pick another folder; nothing was written")
    if not planned.is_empty:
        changes.apply(folder, planned)
