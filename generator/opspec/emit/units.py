"""Every file that one op's spec gives, and what the project-wide files need to know of it.

The emitters of Python and pages are imported when they are used, so that `--only cpp` starts sooner.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from opspec.emit import externals
from opspec.emit.cpp import tables
from opspec.emit.cpp.files import CppFiles
from opspec.emit.docs.uses import uses_of
from opspec.emit.render import Renderer
from opspec.emit.summary import OpSummary
from opspec.lang.records import record
from opspec.lower.backends import form_statements
from opspec.spec.model.op import Op

if TYPE_CHECKING:
    from opspec.emit.python.files import PythonFiles


@record
class Unit:
    """One op's files, by their paths under generated/."""

    files: dict[str, str]
    summary: OpSummary


class Emitter:
    def __init__(self, renderer: Renderer) -> None:
        self.renderer = renderer
        self.cpp = CppFiles(renderer)

    @functools.cached_property
    def python(self) -> PythonFiles:
        from opspec.emit.python.files import PythonFiles

        return PythonFiles(self.renderer)

    def units(self, ops: Sequence[Op], stems: Mapping[str, str], *, only_cpp: bool) -> list[Unit]:
        """Each stage takes all the ops in turn. Its code then stays in the processor's caches, which saves a sixth."""
        for op in ops:
            for overload, form in op.forms():
                form_statements(op, overload, form)  # The op remembers them.
        adapters = [self.cpp.in_op_plugin(op, stems[op.name]) for op in ops]
        files = [dict(each) for each in adapters]
        routes: list[dict[str, list[str]]] = [{} for _ in ops]
        if not only_cpp:
            from opspec.analysis.routes import routings
            from opspec.analysis.support import cell_text
            from opspec.emit.docs.description import describe
            from opspec.emit.docs.pages import page

            for emit in (self.python.contract_files, self.python.torch_files, self.cpp.in_extension):
                for own, op in zip(files, ops, strict=True):
                    own |= emit(op)
            descriptions = list(map(describe, ops, [routings(op) for op in ops]))
            for own, usual_routes, description in zip(files, routes, descriptions, strict=True):
                own |= page(self.renderer, description)
                for form, cells in description.matrix.items():
                    usual_routes[form] = list(map(cell_text, cells.values()))
        return list(map(Unit, files, map(_summary, ops, adapters, routes)))


def _summary(op: Op, adapters: Iterable[str], routes: dict[str, list[str]]) -> OpSummary:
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
        routes=routes,
    )
