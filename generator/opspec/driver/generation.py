"""Specs to the text of `generated/`, for all the specs or for those that an edit reaches."""

from __future__ import annotations

import functools
from collections.abc import Mapping

from opspec.diagnostics import Finding, Findings, Report, Source
from opspec.discovery import is_table
from opspec.driver.memo import Checksums, Memo, RememberedOp, RememberedSpec, cache_folder, digest
from opspec.emit import shared
from opspec.emit.cpp import layout
from opspec.emit.render import Renderer
from opspec.emit.units import Emitter, Unit
from opspec.host.cores import map_on_cores
from opspec.lang.records import record
from opspec.project import Project
from opspec.spec.check.catalog import Catalog
from opspec.spec.check.project import check_ops, open_catalog
from opspec.spec.model.op import Op
from opspec.spec.read.sources import decode
from opspec.write.manifest import checksum

_OPS_WORTH_A_PROCESS = 12


@record
class Generated:
    """What one run made, and what the next may rely on."""

    texts: dict[str, str]  # the files that were made again, by their paths under generated/
    memo: Memo


class _ReachesFurther(Exception):
    """The edit concerns more than the specs that were read again."""


def generate(project: Project, specs: Mapping[str, bytes], known: Memo, last: Memo, only_cpp: bool) -> Generated:
    """`known` is the part of the `last` run's memo that still holds. Only the rest is made again, if that will do."""
    try:
        return _generate(project, specs, known, last, only_cpp)
    except _ReachesFurther:
        return _generate(project, specs, Memo(shared=known.shared), last, only_cpp)


def _generate(project: Project, specs: Mapping[str, bytes], known: Memo, last: Memo, only_cpp: bool) -> Generated:
    catalog, stems = _read(specs, known, last)
    renderer = Renderer(project.settings, project.overrides, cache_folder(project))
    emitter = Emitter(renderer)

    def remember(path: str, op: RememberedOp | None = None) -> RememberedSpec:
        uses = sorted(catalog.usage.files_used_by(path) & specs.keys())
        return RememberedSpec(digest(specs[path]), catalog.usage.definitions[path], uses, op)

    def check_and_emit(path: str) -> tuple[dict[str, str], RememberedSpec] | None:
        """None if this spec, or one before it, has a fault."""
        sound = catalog.ops.sound([catalog.defined[path]])
        if catalog.report:
            return None
        (op,) = sound
        unit = emitter.unit(op, stems[op.name], only_cpp=only_cpp)
        return unit.files, remember(path, _remembered_op(op, stems[op.name], unit))

    due = [path for path in catalog.defined if path not in known.specs]
    emitted = dict(zip(due, map_on_cores(check_and_emit, due, _OPS_WORTH_A_PROCESS, "Generating"), strict=True))
    remembered: dict[str, RememberedSpec] = {}
    texts: dict[str, str] = {}
    for path in specs:
        if result := emitted.get(path):
            texts |= result[0]
            remembered[path] = result[1]
        elif path in known.specs:
            remembered[path] = known.specs[path]
        elif path in catalog.usage.definitions:
            remembered[path] = remember(path)
        else:
            remembered[path] = RememberedSpec(digest(specs[path]), defines=[], uses=[])
    memo = Memo(remembered, known.shared)
    if catalog.report or None in emitted.values() or _claims_disagree(memo):
        if known.specs:
            raise _ReachesFurther  # Even a finding may be only for want of a spec that was not read.
        check_ops(catalog).or_raise()
    if not only_cpp and (outdated := _link_pages(remembered, texts)):
        still_true = {path: spec for path, spec in known.specs.items() if path not in outdated}
        return _generate(project, specs, Memo(still_true, known.shared), last, only_cpp)
    if known.shared and memo.summaries() == last.summaries():
        return Generated(texts, memo)

    files = shared.cpp_files(renderer, memo.summaries())
    if not only_cpp:
        files |= shared.other_files(renderer, memo.summaries())
    for other in memo.ops():
        if other.name in catalog.ops.places and (clash := files.keys() & other.files.keys()):
            message = f"this op's file would replace {min(clash)}"
            raise Findings([Finding("bad-name", message, catalog.ops.places[other.name](), "rename the op")])
    return Generated(texts | files, Memo(remembered, _checksums(files)))


def _link_pages(remembered: dict[str, RememberedSpec], texts: dict[str, str]) -> set[str]:
    """Adds the related ops to the pages that were just made. Gives the specs whose older pages name the wrong ones."""
    from opspec.emit.docs.index import page_path, with_relations
    from opspec.emit.docs.relations import relations

    related = relations({spec.op.name: spec.op.summary.uses for spec in remembered.values() if spec.op})
    outdated = set()
    for path, spec in remembered.items():
        op = spec.op
        if op is None or op.related == related[op.name]:
            continue
        page = page_path(op.name)
        if page in texts:
            texts[page] = with_relations(texts[page], related[op.name])
            linked = op._replace(files=op.files | _checksums({page: texts[page]}), related=related[op.name])
            remembered[path] = spec._replace(op=linked)
        else:
            outdated.add(path)
    return outdated


def _read(specs: Mapping[str, bytes], known: Memo, last: Memo) -> tuple[Catalog, dict[str, str]]:
    """The changed specs, and the stem of every op's C++ files. Any other spec is read only if one of those uses it."""
    report = Report()
    sources: list[Source] = []
    for path, data in specs.items():
        if path not in known.specs or is_table(path):
            with report:
                sources.append(decode(data, path))
    deferred = {
        definition: functools.partial(decode, specs[path], path)
        for path, spec in known.specs.items()
        for definition in spec.defines
    }
    catalog = open_catalog(sources, deferred=deferred)
    catalog.report.extend(report)
    names = [op.name for op in known.ops()] + [
        name for path, name in catalog.defined.items() if path not in known.specs
    ]
    stems = layout.stems(names)
    if known.specs:
        libraries = [source.path for source in sources if source.path not in catalog.defined]
        has_duplicate = len(stems) != len(names)
        renames_files = any(op.stem != stems.get(op.name) for op in known.ops())
        if has_duplicate or renames_files or any(_defines_more(catalog, path, last) for path in libraries):
            raise _ReachesFurther
    return catalog, stems


def _defines_more(catalog: Catalog, library: str, last: Memo) -> bool:
    """A new name may hide one of the standard library's, or declare a kernel that any op launches."""
    before = last.specs[library].defines if library in last.specs else []
    return not set(catalog.usage.definitions.get(library, [])) <= set(before)


def _remembered_op(op: Op, stem: str, unit: Unit) -> RememberedOp:
    claims = dict.fromkeys(op.function_names(), op.name)
    for kernel in op.kernels.values():
        if not kernel.declared:
            claims[f"kernel {kernel.name}"] = " ".join(param.type for param in kernel.params)
    return RememberedOp(
        name=op.name,
        stem=stem,
        claims=claims,
        summary=unit.summary,
        files=_checksums(unit.files),
        related={},
    )


def _claims_disagree(memo: Memo) -> bool:
    """Checking the specs together would report it, so this is how an edit is found to clash with an unread spec."""
    first: dict[str, str] = {}
    return any(first.setdefault(subject, claim) != claim for op in memo.ops() for subject, claim in op.claims.items())


def _checksums(files: Mapping[str, str]) -> Checksums:
    return {name: checksum(text.encode(errors="replace")) for name, text in files.items()}
