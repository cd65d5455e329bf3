"""`opspec audit`: whether a checkout would still link, by its sources and, if asked, by the generators and compiler."""

from __future__ import annotations

import re
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from opspec.build.extension import toolchain
from opspec.diagnostics import counted
from opspec.errors import UserError
from opspec.landing import generators, git, symbols
from opspec.landing.compiling import Objects, compile_sources
from opspec.landing.releases import Releases, parse_release
from opspec.landing.symbols import Problem, Site
from opspec.landing.tree import TABLE, Symbol, Tree, is_read
from opspec.runtime.extension.project import EXTERNAL_FOLDER
from opspec.runtime.extension.steps import Progress, workspace

_INCLUDE = re.compile(r'#\s*include\s*["<](op_plugin/[^">]+)')


@dataclass
class Audit:
    passed: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # what was skipped, or was wrong before
    errors: list[str] = field(default_factory=list)


def audit(root: Path, since: str, *, build: bool, progress: Progress) -> Audit:
    """Only what is wrong now and was not at the revision `since` is an error."""
    after = Tree.read(root)
    files = git.committed(root, since, is_read)
    if TABLE not in files:
        raise UserError(f"the revision {since} has no {TABLE}", "name another with --since")
    before = Tree(files)
    known = after.table.known
    result = Audit()
    sites = symbols.sites_in(after)
    problems = symbols.new_problems(before, after)
    result.errors += [problem.words(known) for problem in problems]
    old = [each for each in symbols.miscounted(after, sites) if each not in problems]
    result.remarks += [f"already at {since}: {problem.words(known)}" for problem in old]
    result.remarks += [f"skipped: {cause}" for cause in after.unreadable.values()]
    if not problems:
        count = len(set(map(str, symbols.required(after))) - {problem.subject for problem in old})
        releases = counted(len(known), "torch release")
        result.passed.append(f"sources: {count} declared functions are defined once, for {releases}; none is lost")
    if build:
        _build(root, before, after, result, progress)
    else:
        result.remarks.append("skipped: the generators and the compiler, which --build runs")
    return result


def _build(root: Path, before: Tree, after: Tree, result: Audit, progress: Progress) -> None:
    tools = toolchain()
    release = frozenset({parse_release("v" + ".".join(tools.version.split(".")[:2]))})
    if not release <= after.table.known:
        raise UserError(f"the table's `all_version` lacks torch {tools.version}", "install a torch that it lists")
    with tempfile.TemporaryDirectory() as scratch, workspace(Path(scratch, "audit"), progress) as work:
        try:
            generators.run_vendor_generator(tools, root, work.folder)
            result.passed.append(f"tables: torchnpugen accepts them for torch {tools.version}")
            count = generators.run_autograd_generator(tools, work.folder)
            result.passed.append(f"derivatives: PyTorch's generator accepts those of {counted(count, 'custom op')}")
        except generators.Refused as refusal:
            result.errors.append(str(refusal))
            return
        paths = _touched(before, after)
        if not paths:
            result.remarks.append("skipped: the compiler, since no source differs; name an older revision with --since")
            return
        objects = compile_sources(tools, work, root, after, paths, progress)
    result.errors += objects.errors
    result.remarks += [
        f"skipped: {path} needs {header}, which torch_npu's wheel lacks" for path, header in objects.skipped.items()
    ]
    result.passed.append(f"compiler: {len(objects.compiled)} of {counted(len(paths), 'touched source')} compile")
    problems = _link_problems(before, after, objects, release)
    result.errors += [f"by the objects, {problem.words(after.table.known)}" for problem in problems]
    if not problems:
        counts = f"define {counted(len(objects.defined), 'function')} and call {len(objects.needed)}"
        result.passed.append(f"objects: they {counts} of op_api and acl_op, and each has one definition")


def _touched(before: Tree, after: Tree) -> list[str]:
    """The sources that have changed, or include a header that has."""
    includers = defaultdict(list)
    for path in after.cpp_paths:
        for header in _INCLUDE.findall(after.files[path]):
            includers[header].append(path)
    paths = {*before.cpp_paths, *after.cpp_paths}
    touched = {path for path in paths if git.differing(before.files.get(path), after.files.get(path))}
    pending = list(touched)
    for path in pending:
        pending += set(includers[path]) - touched
        touched.update(includers[path])
    is_built = (path for path in touched if path.endswith(".cpp") and not path.startswith(EXTERNAL_FOLDER))
    return sorted(path for path in is_built if path in after.files)


def _link_problems(before: Tree, after: Tree, objects: Objects, release: Releases) -> list[Problem]:
    """The symbol check again, with the linker's view in place of ours for each file that was compiled."""
    compiled = set(objects.compiled)
    sites: dict[Symbol, list[Site]] = defaultdict(list)
    for symbol, in_sources in symbols.sites_in(after).items():
        for site in in_sources:
            sites[symbol].append(site._replace(releases=site.releases - release) if site.place in compiled else site)
    for symbol, unit in objects.defined:
        named_there = [each.path for each in after.definitions.get(symbol, ()) if each.path in unit]
        sites[symbol].append(Site([*named_there, *unit][0], release))
    problems = [each for each in symbols.new_problems(before, after, sites) if each.releases & release]
    for symbol in sorted(objects.needed):
        if symbol.signature in after.table.declared and not release <= symbols.defined_for(sites.get(symbol, ())):
            problems.append(Problem(str(symbol), "is called, but has no definition", release))
    return problems
