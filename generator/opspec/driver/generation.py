"""Specs to the text of `generated/`, for all the specs or for those that an edit reaches."""

from __future__ import annotations

import contextlib
import functools
import pickle
import re
from collections.abc import Mapping, Sequence

from opspec.diagnostics import Finding, Findings, Report, Source
from opspec.discovery import is_table
from opspec.driver.memo import Checksums, Memo, RememberedOp, RememberedSpec, cache_folder, digest
from opspec.emit.cpp import layout
from opspec.emit.render import Renderer
from opspec.emit.units import Emitter, Unit
from opspec.host.cores import map_batches
from opspec.lang.records import record
from opspec.project import Project
from opspec.spec.check.catalog import Catalog
from opspec.spec.check.project import check_ops, standard_sources
from opspec.spec.model.op import Op
from opspec.spec.read.sources import decode
from opspec.write.manifest import checksum

_OPS_WORTH_A_PROCESS = 12
_OP_LINE = re.compile(rb"^op: +(\w+)\r?$", re.MULTILINE)  # A spec that has this key can define nothing else.


@record
class Generated:
    """What one run made, and what the next may rely on."""

    texts: dict[str, str]  # the files that were made again, by their paths under generated/
    memo: Memo


class _ReachesFurther(Exception):
    """The edit concerns more than the specs that were read again."""


class _SeemsFaulty(Exception):
    """Only a check of all the specs together can tell, since a finding may be for want of one that was not read."""


def generate(project: Project, specs: Mapping[str, bytes], known: Memo, last: Memo, only_cpp: bool) -> Generated:
    """`known` is the part of the `last` run's memo that still holds. Only the rest is made again, if that will do."""
    no_specs = Memo(shared=known.shared)
    try:
        with contextlib.suppress(_ReachesFurther):
            return _generate(project, specs, known, last, only_cpp)
        return _generate(project, specs, no_specs, last, only_cpp)
    except _SeemsFaulty:
        return _generate(project, specs, no_specs, last, only_cpp, check_first=True)


def _generate(
    project: Project, specs: Mapping[str, bytes], known: Memo, last: Memo, only_cpp: bool, *, check_first: bool = False
) -> Generated:
    catalog, due, stems = _read(specs, known, last, at_once=check_first)
    if check_first:
        catalog.check_libraries()
        check_ops(catalog).or_raise()
    elif catalog.report:
        raise _SeemsFaulty
    renderer = Renderer(project.settings, project.overrides, cache_folder(project))
    emitter = Emitter(renderer)

    @functools.cache
    def checked(path: str) -> RememberedSpec:
        return _checked(catalog, specs, path)

    def check_and_emit(paths: Sequence[str]) -> list[tuple[dict[str, str], dict[str, RememberedSpec]]]:
        """For each op, its files, and what to remember of its spec and of the changed libraries that it uses."""
        for path in paths:
            catalog.read_op(due[path])
            if catalog.defined.get(path) != due[path]:
                raise _SeemsFaulty
        uses = [checked(path).uses for path in paths]
        ops = catalog.ops.sound([due[path] for path in paths])
        made = []
        for path, used, op, unit in zip(paths, uses, ops, emitter.units(ops, stems, only_cpp=only_cpp), strict=True):
            own = {each: checked(each) for each in used if each not in catalog.defined and each not in known.specs}
            own[path] = checked(path)._replace(op=_remembered_op(op, stems[op.name], unit))
            made.append((unit.files, own))
        return made

    done = dict(known.specs)
    texts: dict[str, str] = {}
    for own_texts, own_specs in map_batches(check_and_emit, list(due), _OPS_WORTH_A_PROCESS, "Generating"):
        texts |= own_texts
        done |= own_specs
    remembered = {path: done.get(path) or checked(path) for path in specs}
    memo = Memo(remembered, known.shared)
    if not check_first and _claims_disagree(memo):
        raise _SeemsFaulty
    if not only_cpp and (outdated := _link_pages(remembered, texts)):
        still_true = {path: spec for path, spec in known.specs.items() if path not in outdated}
        return _generate(project, specs, Memo(still_true, known.shared), last, only_cpp)
    if known.shared and memo.has_summaries_of(last):
        return Generated(texts, memo)

    from opspec.emit import shared

    summaries = memo.summaries()
    files = shared.cpp_files(renderer, summaries)
    if not only_cpp:
        files |= shared.other_files(renderer, summaries)
    for other in memo.ops():
        if clash := files.keys() & other.files.keys():
            catalog.read_op(other.name)
            message = f"this op's file would replace {min(clash)}"
            raise Findings([Finding("bad-name", message, catalog.ops.places[other.name](), "rename the op")])
    return Generated(texts | files, Memo(remembered, _checksums(files)))


def _checked(catalog: Catalog, specs: Mapping[str, bytes], path: str) -> RememberedSpec:
    """Checks a spec that was read, and gives what to remember of it, but for its op."""
    if is_table(path):
        return RememberedSpec(digest(specs[path]), defines=[], uses=[])
    catalog.check_file(path)
    if catalog.report:
        raise _SeemsFaulty
    uses = sorted(used for used in catalog.usage.files_used_by(path) if used in specs)
    return RememberedSpec(digest(specs[path]), catalog.usage.definitions[path], uses)


def _link_pages(remembered: dict[str, RememberedSpec], texts: dict[str, str]) -> set[str]:
    """Adds the related ops to the pages that were just made. Gives the specs whose older pages name the wrong ones."""
    from opspec.emit.docs.index import page_path, with_relations
    from opspec.emit.docs.relations import relations

    related = relations({spec.op.name: spec.op.uses for spec in remembered.values() if spec.op})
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


def _read(
    specs: Mapping[str, bytes], known: Memo, last: Memo, *, at_once: bool
) -> tuple[Catalog, dict[str, str], dict[str, str]]:
    """The changed specs, the names of their ops by path, and the stem of every op's C++ files.

    Any other spec is read only if one of those uses it. Unless all are read `at_once`, so is a spec that plainly names
    its op. That leaves the work to the process which checks the op.
    """
    report = Report()
    sources: list[Source] = []
    due: dict[str, str] = {}
    for path, data in specs.items():
        if path in known.specs and not is_table(path):
            continue
        if not at_once and not is_table(path) and (line := _OP_LINE.search(data)):
            due[path] = line[1].decode()
            continue
        with report:
            sources.append(decode(data, path))
    paths = {definition: path for path, spec in known.specs.items() for definition in spec.defines}
    paths |= {("op", name): path for path, name in due.items()}
    deferred = {definition: functools.partial(decode, specs[path], path) for definition, path in paths.items()}
    catalog = Catalog(sources, standard_sources(), deferred)
    catalog.report.extend(report)
    due |= {path: name for path, name in catalog.defined.items() if path not in known.specs}
    names = [*(op.name for op in known.ops()), *due.values()]
    stems = layout.stems(names)
    if len(stems) != len(names) and not at_once:
        raise _SeemsFaulty
    if known.specs:
        libraries = [source.path for source in sources if source.path not in catalog.defined]
        renames_files = any(op.stem != stems.get(op.name) for op in known.ops())
        if renames_files or any(_defines_more(catalog, path, last) for path in libraries):
            raise _ReachesFurther
    return catalog, due, stems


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
        uses=unit.summary.uses,
        has_externals=bool(unit.summary.externals),
        pickled_summary=pickle.dumps(unit.summary),
        files=_checksums(unit.files),
        related={},
    )


def _claims_disagree(memo: Memo) -> bool:
    """Checking the specs together would report it, so this is how an edit is found to clash with an unread spec."""
    first: dict[str, str] = {}
    return any(first.setdefault(subject, claim) != claim for op in memo.ops() for subject, claim in op.claims.items())


def _checksums(files: Mapping[str, str]) -> Checksums:
    return {name: checksum(text.encode(errors="replace")) for name, text in files.items()}
