"""Every file that one op's spec gives, and what the project-wide files need to know of it.

Each stage takes all the ops of a batch in turn. Its code then stays in the processor's caches, which saves a sixth.
A stage is imported when it is used: `--only cpp` needs few, and the pages may be made in another process.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from opspec.emit import externals
from opspec.emit.docs.uses import uses_of
from opspec.emit.render import Renderer
from opspec.emit.summary import OpSummary
from opspec.host.cores import together
from opspec.lang.records import record
from opspec.lower.backends import form_statements
from opspec.spec.model.op import Op

if TYPE_CHECKING:
    from opspec.emit.cpp.files import CppFiles
    from opspec.emit.python.files import PythonFiles

_Files = dict[str, str]
_Routes = dict[str, list[str]]  # as in `OpSummary`


@record
class Unit:
    """One op's files, by their paths under generated/."""

    files: _Files
    summary: OpSummary


class Emitter:
    def __init__(self, renderer: Renderer) -> None:
        self.renderer = renderer

    @functools.cached_property
    def cpp(self) -> CppFiles:
        from opspec.emit.cpp.files import CppFiles

        return CppFiles(self.renderer)

    @functools.cached_property
    def python(self) -> PythonFiles:
        from opspec.emit.python.files import PythonFiles

        return PythonFiles(self.renderer)

    def units(self, ops: Sequence[Op], stems: Mapping[str, str], *, only_cpp: bool) -> list[Unit]:
        for op in ops:
            for overload, form in op.forms():
                form_statements(op, overload, form)  # The op remembers them.
        if only_cpp:
            return self._adapters(ops, stems)
        code, pages = together(lambda: self._code(ops, stems), lambda: self._pages(ops))
        return [
            Unit(unit.files | page, unit.summary._replace(routes=routes))
            for unit, (page, routes) in zip(code, pages, strict=True)
        ]

    def _adapters(self, ops: Sequence[Op], stems: Mapping[str, str]) -> list[Unit]:
        made = [self.cpp.in_op_plugin(op, stems[op.name]) for op in ops]
        return [Unit(files, _summary(op, files)) for op, files in zip(ops, made, strict=True)]

    def _code(self, ops: Sequence[Op], stems: Mapping[str, str]) -> list[Unit]:
        units = self._adapters(ops, stems)
        for emit in (self.cpp.in_extension, self.python.contract_files, self.python.torch_files):
            for unit, op in zip(units, ops, strict=True):
                unit.files.update(emit(op))
        return units

    def _pages(self, ops: Sequence[Op]) -> list[tuple[_Files, _Routes]]:
        from opspec.analysis.routes import routings
        from opspec.analysis.support import cell_text
        from opspec.emit.docs.description import describe
        from opspec.emit.docs.pages import page

        planned = [routings(op) for op in ops]
        pages = []
        for description in list(map(describe, ops, planned)):
            routes = {form: list(map(cell_text, cells.values())) for form, cells in description.matrix.items()}
            pages.append((page(self.renderer, description), routes))
        return pages


def _summary(op: Op, adapters: Iterable[str]) -> OpSummary:
    """Without its routes."""
    from opspec.emit.cpp import tables

    return OpSummary(
        spec=op.span.source.path,
        aten=op.aten,
        doc=op.doc.partition("\n")[0],
        sources=[path for path in adapters if path.endswith(".cpp")],
        needs=sorted(op.callees),
        uses=uses_of(op),
        externals=externals.files_of(op),
        table_entries=tables.table_entries(op),
        symint_entries=tables.symint_entries(op),
        derivative_entries=tables.derivative_entries(op),
        routes={},
    )
