"""The first files of a project, and of an op."""

from __future__ import annotations

from pathlib import Path
from string import Template

from opspec import pipeline
from opspec.check.names import why_not
from opspec.emit.json_schema import schema_file
from opspec.emit.layout import stems
from opspec.errors import UserError
from opspec.project import STANDARD, Project
from opspec.write import changes

_STARTERS = STANDARD / "starters"


def _create(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8", newline="\n") as file:
        file.write(text)
    return path


def start_project(folder: Path) -> list[Path]:
    if (folder / "specs").is_dir() and any((folder / "specs").iterdir()):
        raise UserError(f"{folder / 'specs'} already holds files", "add an op to it with `opspec new NAME`")
    starters = sorted((_STARTERS / "project").rglob("*.in"))
    files = {
        folder / path.relative_to(_STARTERS / "project").with_suffix(""): path.read_text("utf-8") for path in starters
    }
    created = [_create(path, text) for path, text in files.items() if not path.exists()]
    return created + _write_schema(folder)


def _write_schema(folder: Path) -> list[Path]:
    """The specs point at it, so an editor completes them before the first `generate`."""
    generated = changes.Folder(folder.resolve() / "generated")
    planned = changes.compare(generated, schema_file(), {}, lambda name: False)
    missing = [folder / "generated" / name for name in planned.write if generated.checksum(name) is None]
    if missing:
        changes.apply(generated.path, planned)
    return missing


def add_op(project: Project, name: str, schema: str | None) -> Path:
    if reason := why_not(name):
        raise UserError(f"`{name}` cannot be an op's name: {reason}")
    path = project.specs / f"{name}.yaml"
    defined = {op: spec for spec, op in pipeline.check(project).catalog.defined.items()}
    if name in defined or path.exists():
        raise UserError(f"{defined.get(name) or path.relative_to(project.root)} already exists", "pick another name")
    if schema is not None:
        from opspec.importer.schema import spec_from_schema

        return _create(path, spec_from_schema(name, schema))
    skeleton = Template((_STARTERS / "op.yaml.in").read_text("utf-8"))
    return _create(path, skeleton.safe_substitute(op=name, kernel=f"aclnn{stems([name])[name]}"))
