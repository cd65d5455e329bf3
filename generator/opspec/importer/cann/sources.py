"""Finds the files that say something of kernels in a folder, and reads them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from opspec.diagnostics import Report, Source, printable
from opspec.host.progress import counting
from opspec.importer.cann.definitions import read_definitions
from opspec.importer.cann.entry_points import read_entry_points
from opspec.importer.cann.launches import read_launches, read_table_launches
from opspec.importer.cann.pages import read_page, support_of
from opspec.importer.cann.statements import Slot, Statement
from opspec.importer.header_check import files_under
from opspec.importer.headers import HEADER_SUFFIXES, prototypes_in
from opspec.importer.roles import assign_roles
from opspec.kernel_table.facts import Origin
from opspec.spec.read.sources import read_source

# `experimental` holds contributed kernels, which reuse the names of CANN's own. The others hold no kernel's facts.
_SKIPPED = re.compile(r"\..*|tests?|examples?|experimental|op_kernel\w*|build")
_OP_TABLE = "op_plugin_functions.yaml"
_OP_PAGE = re.compile(r"torch_npu-(\w+)\.md")
_MAX_BYTES = 8 << 20


def read_folder(folder: Path, report: Report) -> list[Statement]:
    """A launch gets the SoCs that the page of its op lists."""
    statements: list[Statement] = []
    op_socs: dict[str, dict[str, bool]] = {}
    for path in counting(files_under(folder, _SKIPPED), f"Reading the files of {printable(folder.name)}"):
        with report:
            if page := _OP_PAGE.search(path.name):
                op_socs[page[1]] = support_of(_source(path).text)
            else:
                statements += _read_file(path)
    return [replace(each, socs=op_socs[each.op]) if each.op in op_socs else each for each in statements]


def _source(path: Path) -> Source:
    return read_source(path, str(path), _MAX_BYTES, errors="replace")


def _read_file(path: Path) -> Iterable[Statement]:
    if path.name == _OP_TABLE:
        return read_table_launches(path)
    is_aclnn = path.name.startswith("acl")
    if not (path.suffix == ".cpp" or (is_aclnn and path.suffix in (".md", *HEADER_SUFFIXES))):
        return ()
    source = _source(path)
    if path.suffix == ".md":
        return read_page(source)
    if path.suffix != ".cpp":
        return header_statements(source)
    if path.name.endswith("_def.cpp"):
        return [each for definition in read_definitions(source) for each in definition.statements()]
    if is_aclnn and "GetWorkspaceSize" in source.text:
        return read_entry_points(source)
    return read_launches(source) if "EXEC_" in source.text else ()


def header_statements(source: Source) -> Iterator[Statement]:
    for prototype in prototypes_in(source):
        slots = [Slot(param.name, param.type, param.role) for param in assign_roles(prototype).params]
        yield Statement(prototype.name, Origin.HEADER, prototype.span, slots, problem=prototype.problem)
