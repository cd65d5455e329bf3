"""Where imported specs go in a project, and checking them beside the specs that are there."""

import functools
import itertools
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

from opspec.diagnostics import Fault, Finding, Source
from opspec.discovery import TABLE_SUFFIX
from opspec.lang import ir
from opspec.project import Project
from opspec.spec.check.catalog import Catalog
from opspec.spec.check.project import Checked, check_sources, open_catalog
from opspec.spec.model.kernel import Kernel
from opspec.spec.model.op import Op
from opspec.spec.read.composer import parse
from opspec.spec.read.nodes import Table
from opspec.spec.read.sources import read_source
from opspec.write.files import write_together


@dataclass
class ImportResult:
    """What an import would write, and what it has to tell the user."""

    files: dict[str, str] = field(default_factory=dict)  # text by path, relative to the project
    findings: list[Finding] = field(default_factory=list)
    imported: list[str] = field(default_factory=list)
    total: int = 0
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Obstacle:
    """Why a file may not be written."""

    reason: str
    fix: str


class _ContentKind(Enum):
    """Each with the words that a message has for it."""

    OP = "the op"
    KERNEL = "the kernel"
    FUNCTION = "the function"
    UNREADABLE = "YAML that cannot be read"
    NOT_A_SPEC = "text that is not a spec"
    NO_OP = "YAML that names no op"


@dataclass(frozen=True)
class _Content:
    """Something that a file holds."""

    kind: _ContentKind
    name: str = ""

    def __str__(self) -> str:
        return f"{self.kind.value} `{self.name}`" if self.name else self.kind.value


def _contents(source: Source) -> list[_Content]:
    if source.path.lower().endswith(TABLE_SUFFIX):
        return [_Content(_ContentKind.NOT_A_SPEC)]
    try:
        root = parse(source, [])
    except Fault:
        # A spec with broken YAML can still be told by its `op` line.
        named = re.findall(r"^op: *(\w+) *$", source.text, re.MULTILINE)
        return [_Content(_ContentKind.OP, name) for name in named] or [_Content(_ContentKind.UNREADABLE)]
    if not isinstance(root, Table):
        return [_Content(_ContentKind.NOT_A_SPEC)]
    found = [_Content(_ContentKind.KERNEL, name) for name in root.table("kernels").keys]
    if "op" in root.entries:
        found.append(_Content(_ContentKind.OP, root.string("op")))
    if "functions" in root.entries:
        names = re.findall(r"^(?:def )?(\w+)(?:\(| *=)", root.string("functions"), re.MULTILINE)
        found += [_Content(_ContentKind.FUNCTION, name) for name in names or [""]]
    if root.entries and not found:
        return [_Content(_ContentKind.NO_OP)]
    return found


def first_errors(sources: Sequence[Source]) -> dict[str, Finding]:
    """The first error that `check` finds in each file, by path."""
    return _first_errors(check_sources(sources))


def _first_errors(checked: Checked) -> dict[str, Finding]:
    errors: dict[str, Finding] = {}
    for finding in checked.findings:
        if finding.is_error and finding.span is not None:
            errors.setdefault(finding.span.source.path, finding)
    return errors


class Destination:
    def __init__(self, project: Project, force: bool) -> None:
        self.root = project.root
        self.force = force
        self.checked_ops: dict[str, Op] = {}  # as `faults` last saw each
        self._real_paths = project.spec_files() if project.specs.is_dir() else {}
        self._existing = {name: read_source(path, name) for name, path in self._real_paths.items()}
        self._contents = {name: _contents(source) for name, source in self._existing.items()}
        self._homes = {content: name for name, contents in self._contents.items() for content in contents}

    def op_path(self, name: str) -> str:
        """The spec of this op, wherever the project keeps it, or else a new one."""
        return self._homes.get(_Content(_ContentKind.OP, name), f"specs/{name}.yaml")

    def kernel_path(self, name: str) -> str:
        return self._homes.get(_Content(_ContentKind.KERNEL, name), f"specs/kernels/{name}.yaml")

    def function_path(self, name: str) -> str:
        return self._homes.get(_Content(_ContentKind.FUNCTION, name), f"specs/functions/{name}.yaml")

    def op_names(self) -> set[str]:
        return {content.name for content in self._homes if content.kind is _ContentKind.OP}

    def declares(self, kernel: str) -> bool:
        return _Content(_ContentKind.KERNEL, kernel) in self._homes

    def free_path(self, wanted: str) -> str:
        stem, suffix = os.path.splitext(wanted)
        paths = (wanted if number == 1 else f"{stem}_{number}{suffix}" for number in itertools.count(1))
        return next(path for path in paths if not os.path.lexists(self.root / path))

    @functools.cached_property
    def _catalog(self) -> Catalog:
        return open_catalog(list(self._existing.values()))

    def kernel(self, name: str) -> Kernel | None:
        """As the project declares it, or a table lists it."""
        try:
            return self._catalog.kernel(name)
        except Fault:
            return None  # its declaration is faulty, which `check` reports

    def constants(self) -> dict[str, ir.Const]:
        functions = self._catalog.functions
        return {each.name: each.constant for each in functions.sound(functions.own) if each.constant}

    def obstacle(self, path: str, text: str) -> Obstacle | None:
        """Why the text may not be written there. `--force` replaces only an earlier form of the same thing."""
        if path not in self._existing:
            return Obstacle(f"{path} is in the way", "move it") if os.path.lexists(self.root / path) else None
        if self._existing[path].text == text:
            return None
        replaced = _contents(Source(path, text))
        if lost := [content for content in self._contents[path] if content not in replaced]:
            is_shared = len(lost) < len(self._contents[path])
            fix = f"remove {replaced[0]} from it, or edit it by hand" if is_shared else "rename that file"
            return Obstacle(f"{path} holds {lost[0]}, which would be lost", fix)
        if self._real_paths[path] != self.root / path:
            return Obstacle(f"{path} differs, and is reached through a symbolic link", "edit it where it is kept")
        return None if self.force else Obstacle(f"{path} exists, and differs", "pass --force to replace it")

    def faults(self, files: Mapping[str, str]) -> dict[str, Finding]:
        """The first error in each of the files, were they in the project."""
        kept = [source for path, source in self._existing.items() if path not in files]
        checked = check_sources([*kept, *(Source(path, text) for path, text in files.items())])
        self.checked_ops |= checked.ops
        return {path: finding for path, finding in _first_errors(checked).items() if path in files}

    def write(self, files: Mapping[str, str]) -> None:
        changed = {name: text for name, text in files.items() if self._existing.get(name) != Source(name, text)}
        write_together(self.root, {name: text.encode() for name, text in changed.items()})
