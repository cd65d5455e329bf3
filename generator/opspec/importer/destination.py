"""Where imported specs go in a project, and checking them beside the specs that are there."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from opspec.diagnostics import Finding, Source
from opspec.pipeline import check_sources
from opspec.project import Project
from opspec.read.nodes import read_source


@dataclass
class Outcome:
    files: dict[str, str] = field(default_factory=dict)  # text by path, relative to the project
    findings: list[Finding] = field(default_factory=list)
    imported: list[str] = field(default_factory=list)
    total: int = 0
    remarks: list[str] = field(default_factory=list)


class Destination:
    def __init__(self, project: Project, force: bool) -> None:
        self.root, self.force = project.root, force
        self.specs = project.specs.relative_to(project.root)
        self.existing = {name: read_source(path, name) for name, path in project.spec_files().items()}
        self._by_stem = {Path(name).stem: name for name in self.existing}

    def path(self, name: str, folder: str = "") -> str:
        """The spec of this name, wherever the project keeps it, or else a new one."""
        return self._by_stem.get(name) or (self.specs / folder / f"{name}.yaml").as_posix()

    def protects(self, path: str, text: str) -> bool:
        return not self.force and path in self.existing and self.existing[path].text != text

    def faults(self, files: Mapping[str, str]) -> dict[str, Finding]:
        """The first error in each of the files, were they in the project."""
        kept = [source for path, source in self.existing.items() if path not in files]
        findings = check_sources([*kept, *(Source(path, text) for path, text in files.items())])
        errors = [(f.span.source.path, f) for f in reversed(findings) if f.severity == "error" and f.span]
        return {path: finding for path, finding in errors if path in files}

    def write(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            path = self.root / name
            if name in self.existing and self.existing[name].text == text:
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("w" if name in self.existing else "x", encoding="utf-8", newline="\n") as file:
                file.write(text)
