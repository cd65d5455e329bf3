"""Where imported specs go in a project, and checking them beside the specs that are there."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from opspec.diagnostics import Fault, Finding, Source
from opspec.project import Project
from opspec.spec.check.project import check_sources
from opspec.spec.read.composer import parse
from opspec.spec.read.nodes import Table
from opspec.spec.read.sources import read_source
from opspec.write.files import write_together


@dataclass
class Outcome:
    files: dict[str, str] = field(default_factory=dict)  # text by path, relative to the project
    findings: list[Finding] = field(default_factory=list)
    imported: list[str] = field(default_factory=list)
    total: int = 0
    remarks: list[str] = field(default_factory=list)


class Obstacle(NamedTuple):
    reason: str
    fix: str


def _contents(source: Source) -> list[str]:
    """What a file defines, each in the words of a message."""
    try:
        root = parse(source, [])
    except Fault:
        # A spec with broken YAML can still be told by its `op` line.
        named = re.findall(r"^op: *(\w+) *$", source.text, re.MULTILINE)
        return [f"the op `{name}`" for name in named] or ["YAML that cannot be read"]
    if not isinstance(root, Table):
        return ["text that is not a spec"]
    found = [f"the kernel `{name}`" for name in root.table("kernels").keys]
    if "op" in root.entries:
        found.append(f"the op `{root.string('op')}`")
    if "functions" in root.entries:
        found.append("rule functions")
    if root.entries and not found:
        return ["YAML that names no op"]
    return found


class Destination:
    def __init__(self, project: Project, force: bool) -> None:
        self.root, self.force = project.root, force
        self._real_paths = project.spec_files()
        self.existing = {name: read_source(path, name) for name, path in self._real_paths.items()}
        self._contents = {name: _contents(source) for name, source in self.existing.items()}
        self._homes = {each: name for name, contents in self._contents.items() for each in contents}

    def op_path(self, name: str) -> str:
        """The spec of this op, wherever the project keeps it, or else a new one."""
        return self._homes.get(f"the op `{name}`", f"specs/{name}.yaml")

    def kernel_path(self, name: str) -> str:
        return self._homes.get(f"the kernel `{name}`", f"specs/kernels/{name}.yaml")

    def obstacle(self, path: str, text: str) -> Obstacle | None:
        """Why the text may not be written there. `--force` replaces only an earlier form of the same thing."""
        if path not in self.existing:
            return Obstacle(f"{path} is in the way", "move it") if os.path.lexists(self.root / path) else None
        if self.existing[path].text == text:
            return None
        replaced = _contents(Source(path, text))
        if lost := [each for each in self._contents[path] if each not in replaced]:
            is_shared = len(lost) < len(self._contents[path])
            fix = f"remove {replaced[0]} from it, or edit it by hand" if is_shared else "rename that file"
            return Obstacle(f"{path} holds {lost[0]}, which would be lost", fix)
        if self._real_paths[path] != self.root / path:
            return Obstacle(f"{path} differs, and is reached through a symbolic link", "edit it where it is kept")
        return None if self.force else Obstacle(f"{path} exists, and differs", "pass --force to replace it")

    def faults(self, files: Mapping[str, str]) -> dict[str, Finding]:
        """The first error in each of the files, were they in the project."""
        kept = [source for path, source in self.existing.items() if path not in files]
        findings = check_sources([*kept, *(Source(path, text) for path, text in files.items())]).findings
        errors = [(f.span.source.path, f) for f in reversed(findings) if f.is_error and f.span]
        return {path: finding for path, finding in errors if path in files}

    def write(self, files: Mapping[str, str]) -> None:
        changed = {name: text for name, text in files.items() if self.existing.get(name) != Source(name, text)}
        write_together(self.root, {name: text.encode() for name, text in changed.items()})
