"""The first files of a project, and of an op."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from string import Template

from opspec.driver import pipeline
from opspec.emit.cpp.layout import stems
from opspec.emit.json_schema import schema_file
from opspec.errors import UserError
from opspec.lang.check.names import why_not_an_op
from opspec.project import SETTINGS_FILE, STANDARD, Project, Settings
from opspec.write import changes, manifest
from opspec.write.files import write_together

_STARTERS = STANDARD / "starters"


def start_project(folder: Path, names: Mapping[str, str]) -> list[Path]:
    """`names` has the settings that are not left at their defaults."""
    if (folder / "specs").is_dir() and any((folder / "specs").iterdir()):
        raise UserError(f"{folder / 'specs'} already holds files", "add an op to it with `opspec new NAME`")
    files = {}
    for starter in sorted((_STARTERS / "project").rglob("*.in")):
        name = starter.relative_to(_STARTERS / "project").with_suffix("").as_posix()
        if not os.path.lexists(folder / name):
            files[name] = starter.read_text("utf-8").encode()
    Settings.from_table(names, "opspec init")
    if SETTINGS_FILE in files:
        files[SETTINGS_FILE] = _with_names(files[SETTINGS_FILE].decode(), names).encode()
    elif names:
        _require_names(folder / SETTINGS_FILE, names)
    files |= _schema_files(folder.resolve())
    write_together(folder.resolve(), files)
    return [folder / name for name in files if not name.endswith(manifest.NAME)]


def _with_names(starter: str, names: Mapping[str, str]) -> str:
    for key, value in names.items():
        starter = re.sub(rf"(?m)^{key} = .*$", f'{key} = "{value}"', starter)
    return starter


def _require_names(path: Path, names: Mapping[str, str]) -> None:
    settings = Settings.parse(path.read_bytes())
    if lines := [f'`{key} = "{value}"`' for key, value in names.items() if getattr(settings, key) != value]:
        raise UserError(
            f"{path} exists, and `opspec init` changes no file",
            f"put {' and '.join(lines)} under [tool.opspec] there, and run `opspec init` again",
        )


def _schema_files(root: Path) -> dict[str, bytes]:
    """The specs point at the schema, so an editor completes them before the first `generate`."""
    planned = changes.compare(changes.Folder(root / "generated"), schema_file(), {}, lambda name: False)
    if not planned.write or any(os.path.lexists(root / "generated" / name) for name in planned.write):
        return {}
    files = {manifest.NAME: manifest.dumped(planned.after), **planned.write}
    return {f"generated/{name}": data for name, data in files.items()}


def add_op(project: Project, name: str, schema: str | None) -> Path:
    if reason := why_not_an_op(name):
        raise UserError(f"`{name}` cannot be an op's name: {reason}")
    path = project.specs / f"{name}.yaml"
    defined = {op.lower(): spec for spec, op in pipeline.check(project).catalog.defined.items()}
    if name.lower() in defined or os.path.lexists(path):
        existing = defined.get(name.lower()) or path.relative_to(project.root)
        raise UserError(f"{existing} already exists", "pick another name")
    if schema is not None:
        from opspec.importer.schema import spec_from_schema

        text = spec_from_schema(name, schema)
    else:
        skeleton = Template((_STARTERS / "op.yaml.in").read_text("utf-8"))
        text = skeleton.safe_substitute(op=name, kernel=f"aclnn{stems([name])[name]}")
    write_together(project.root, {f"specs/{path.name}": text.encode()})
    return path
