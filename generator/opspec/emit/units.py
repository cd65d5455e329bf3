"""Every file that one op's spec gives, and what the project-wide files need to know of it.

The emitters of Python and pages are imported when they are used, so that `--only cpp` starts sooner.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from opspec.emit import externals
from opspec.emit.cpp import tables
from opspec.emit.cpp.files import CppFiles
from opspec.emit.docs.uses import uses_of
from opspec.emit.render import Renderer
from opspec.emit.summary import OpSummary
from opspec.lang.records import record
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

    def unit(self, op: Op, stem: str, *, only_cpp: bool) -> Unit:
        files = self.cpp.in_op_plugin(op, stem)
        sources = [path for path in files if path.endswith(".cpp")]
        usual_routes = {}
        if not only_cpp:
            from opspec.analysis import routes
            from opspec.analysis.support import cell_text
            from opspec.emit.docs import pages
            from opspec.emit.docs.description import describe

            files |= self.python.contract_files(op) | self.python.torch_files(op) | self.cpp.in_extension(op)
            description = describe(op, routes.routings(op))
            files |= pages.page(self.renderer, description)
            usual_routes = {form: list(map(cell_text, cells.values())) for form, cells in description.matrix.items()}
        summary = OpSummary(
            spec=op.span.source.path,
            aten=op.aten,
            doc=op.doc.partition("\n")[0],
            sources=sources,
            needs=sorted(op.callees),
            uses=uses_of(op),
            externals=externals.files_of(op),
            table_entries=tables.table_entries(op),
            symint_entries=tables.symint_entries(op),
            derivative_entries=tables.derivative_entries(op),
            routes=usual_routes,
        )
        return Unit(files, summary)
