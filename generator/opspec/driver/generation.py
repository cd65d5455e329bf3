"""Specs to the text of `generated/`, for all the specs or for those that an edit reaches."""

from __future__ import annotations

from collections.abc import Mapping

from opspec.diagnostics import Finding, Findings, Report, Source
from opspec.emit import shared
from opspec.emit.cpp import layout
from opspec.emit.render import Renderer
from opspec.emit.units import Emitter
from opspec.project import Project
from opspec.spec.check.project import check_sources
from opspec.spec.model.op import Op
from opspec.spec.read.nodes import decode
from opspec.write.manifest import checksum
from opspec.write.memo import Entry, Memo, digest, place


class Incomplete(Exception):
    """The edit reaches further than the specs that were read again."""


def generate(
    project: Project, specs: Mapping[str, bytes], known: Mapping[str, Entry], last: Memo, only_cpp: bool
) -> tuple[dict[str, str], Memo]:
    """The files of the specs that are not `known`, and the project-wide ones unless those of `last` still hold."""
    needed = _needed(known, specs)
    report = Report()
    sources: list[Source] = []
    for path, data in specs.items():
        if path not in known or path in needed:
            with report:
                sources.append(decode(data, path))
    checked = check_sources(sources)
    names = [entry.op for path, entry in known.items() if entry.op and path not in needed] + list(checked.ops)
    stems = layout.stems(names)
    is_new_library = any(source.path not in known and source.path not in checked.catalog.defined for source in sources)
    is_renamed = any(entry.op and entry.stem != stems.get(entry.op) for entry in known.values())
    if known and (report or checked.findings or len(stems) != len(names) or is_new_library or is_renamed):
        raise Incomplete
    if report or checked.findings:
        raise Findings([*report, *checked.findings])

    renderer = Renderer(project.settings, project.overrides, place(project))
    emitter = Emitter(renderer)
    entries = {path: known.get(path) or Entry(digest(data)) for path, data in specs.items()}
    texts: dict[str, str] = {}
    for op in checked.ops.values():
        if (path := op.span.source.path) not in known:
            files, summary = emitter.unit(op, stems[op.name], only_cpp=only_cpp)
            claims = {
                f"kernel {k.name}": " ".join(p.type for p in k.params) for k in op.kernels.values() if not k.declared
            }
            claims |= dict.fromkeys([*op.function_names(), f"file {op.name.lower()}"], op.name)
            entries[path] = Entry(
                entries[path].digest, op.name, stems[op.name], _callees(op), claims, summary, _sums(files)
            )
            texts |= files
    claimed = {pair for entry in entries.values() for pair in entry.claims.items()}
    if len(claimed) != len(dict(claimed)):
        raise Incomplete

    summaries = _summaries(entries)
    if last.shared and summaries == _summaries(last.entries):
        return texts, Memo(entries, last.shared)
    files = shared.cpp_files(renderer, summaries) | ({} if only_cpp else shared.other_files(renderer, summaries))
    for op in checked.ops.values():
        if clash := files.keys() & entries[op.span.source.path].files.keys():
            message = f"this op's file would replace {min(clash)}"
            raise Findings([Finding("bad-name", message, op.span, "rename the op")])
    return texts | files, Memo(entries, _sums(files))


def _summaries(entries: Mapping[str, Entry]) -> shared.Summaries:
    return dict(sorted((entry.op, entry.summary) for entry in entries.values() if entry.op))


def _needed(known: Mapping[str, Entry], specs: Mapping[str, bytes]) -> set[str]:
    """The unchanged specs that changed ones may use: the libraries, and ops that they name."""
    callers = (
        b"\n".join(data for path, data in specs.items() if path not in known and b"ops." in data) if known else b""
    )
    used = [(path, entry) for path, entry in known.items() if entry.op is None or entry.op.encode() in callers]
    return {each for path, entry in used for each in (path, *entry.callees)}


def _callees(op: Op) -> list[str]:
    return sorted(callee.span.source.path for callee in op.all_callees())


def _sums(files: Mapping[str, str]) -> dict[str, str]:
    return {name: checksum(text.encode(errors="replace")) for name, text in files.items()}
