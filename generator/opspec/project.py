"""A project on disk: its folders, its settings and its spec files."""

from __future__ import annotations

import keyword
import os
import re
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

import opspec.std
import opspec.templates
from opspec.diagnostics import suggest
from opspec.discovery import Disk, find_specs
from opspec.errors import UserError
from opspec.runtime.backports import parse_toml

TEMPLATES = Path(opspec.templates.__file__).resolve().parent
STANDARD = Path(opspec.std.__file__).resolve().parent
SETTINGS_FILE = "pyproject.toml"
MAX_SPEC_BYTES = 1 << 20
_TAKEN_PACKAGES = {"npu", "aten", "prim", "prims", "torch", "torch_npu", "opspec", "numpy", "pytest", "setup"}
_TAKEN_PACKAGES |= {"op_plugin", "extension", "tests", "docs", "conftest", "quantized", "c10d"}
# PyTorch's own, and the attributes of `torch.ops`. torch_npu's `npu` is free: extensions do add ops to it.
_TAKEN_NAMESPACES = {"aten", "prim", "prims", "quantized", "c10d"}
_TAKEN_NAMESPACES |= {"higher_order", "import_module", "load_library", "loaded_libraries", "_dir"}


def why_not_a_namespace(name: str) -> str | None:
    if not re.fullmatch(r"_?[A-Za-z][A-Za-z0-9_]{0,59}", name) or keyword.iskeyword(name):
        return "give the NAME of `torch.ops.NAME`: letters, digits and `_`, such as `_C_ascend`, and no Python keyword"
    if name in _TAKEN_NAMESPACES:
        return "PyTorch uses that name; pick another"
    return None


@dataclass(frozen=True)
class Settings:
    """The `[tool.opspec]` table of the project's pyproject.toml."""

    package: str = "npu_ops"
    namespace: str = ""  # in `torch.ops`. It is the package's name unless it is given.
    moved: tuple[str, ...] | None = None  # the only ops that go in that namespace. The others are in the package's.
    library: str = ""  # the project's own extension module, if the ops are linked into that
    header: str = ""  # a licence, put at the top of each generated file
    templates: str = ""  # a folder of overrides

    def __post_init__(self) -> None:
        if not self.namespace:
            object.__setattr__(self, "namespace", self.package)

    def has_moved(self, op: str) -> bool:
        return self.moved is None or op in self.moved

    def namespace_of(self, op: str) -> str:
        return self.namespace if self.has_moved(op) else self.package

    def check_moved(self, ops: Collection[str]) -> None:
        """`ops` are the names of the project's ops."""
        for name in self.moved or ():
            if name not in ops:
                message = f"{SETTINGS_FILE}: `moved` in [tool.opspec] has `{name}`, which no spec defines"
                raise UserError(message, suggest(name, ops))

    @staticmethod
    def parse(data: bytes) -> Settings:
        try:
            table = parse_toml(data.decode("utf-8-sig")).get("tool", {}).get("opspec", {})
            table = dict(table.items())
        except (ValueError, AttributeError, RecursionError) as error:
            raise UserError(f"{SETTINGS_FILE}: {error}", "it must be UTF-8 TOML, and [tool.opspec] a table") from None
        return Settings.from_table(table, SETTINGS_FILE)

    @staticmethod
    def from_table(table: Mapping[str, Any], place: str) -> Settings:
        keys = [field.name for field in fields(Settings)]
        for key, value in table.items():
            if key not in keys:
                raise UserError(f"{place}: [tool.opspec] has no key `{key}`", suggest(key, keys))
            if key == "moved":
                if not (isinstance(value, list) and all(isinstance(name, str) for name in value)):
                    raise UserError(f"{place}: `moved` in [tool.opspec] must be a list of names", 'as in ["my_op"]')
            elif not isinstance(value, str):
                raise UserError(f"{place}: `{key}` in [tool.opspec] must be a string", "quote it")
        settings = Settings(**{**table, "moved": tuple(table["moved"]) if "moved" in table else None})
        settings._check_package(place)
        if table.get("namespace") and (reason := why_not_a_namespace(settings.namespace)):
            raise UserError(f"{place}: `{settings.namespace}` cannot be the namespace", reason)
        if settings.moved is not None and settings.namespace == settings.package:
            raise UserError(
                f"{place}: `moved` needs a `namespace` that is not the package's name",
                "the ops that it does not list stay in the package's own namespace",
            )
        if settings.library and not all(part.isascii() and part.isidentifier() for part in settings.library.split(".")):
            raise UserError(
                f"{place}: `{settings.library}` cannot be the library",
                "give the extension's name as a module, such as `my_package._C`, and not its file",
            )
        return settings

    def _check_package(self, place: str) -> None:
        name = self.package
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,59}", name) or keyword.iskeyword(name):
            raise UserError(f"{place}: `{name}` cannot be the package", "use lower-case letters, digits and `_`")
        if name in _TAKEN_PACKAGES or name in sys.stdlib_module_names:
            raise UserError(f"{place}: the package name `{name}` is taken", "pick another")


def spec_files(folder: Path, shown: str, skip: Path | None = None) -> dict[str, Path]:
    """By the path that findings show."""
    return find_specs(Disk(), folder, shown, skip)


class Project(NamedTuple):
    root: Path
    settings: Settings

    @staticmethod
    def open(root: Path | None = None, *, may_be_new: bool = False) -> Project:
        root = (root or Path.cwd()).resolve()
        if not (root / "specs").is_dir() and not (may_be_new and not os.path.lexists(root / "specs")):
            raise UserError(
                f"{root} has no specs/ folder", "run this in a project's folder, or make one with `opspec init`"
            )
        path = root / SETTINGS_FILE
        return Project(root, Settings.parse(path.read_bytes()) if path.is_file() else Settings())

    @property
    def specs(self) -> Path:
        return self.root / "specs"

    @property
    def generated(self) -> Path:
        return self.root / "generated"

    @property
    def overrides(self) -> Path | None:
        if not self.settings.templates:
            return None
        folder = (self.root / self.settings.templates).resolve()
        if not (folder.is_dir() and folder.is_relative_to(self.root)):
            raise UserError(
                f"{SETTINGS_FILE}: `templates` must name a folder inside the project, not {self.settings.templates}"
            )
        return folder

    def spec_files(self) -> dict[str, Path]:
        """`specs/std` in opspec's own repository is the standard library, and not part of the project."""
        is_own_repository = (self.specs / "std" / "__init__.py").is_file()
        return spec_files(self.specs, "specs", (self.specs / "std").resolve() if is_own_repository else None)

    def is_source(self, path: Path) -> bool:
        """Whether the path leads to one of the project's specs, settings or template overrides."""
        real = Path(os.path.realpath(path))
        if self.overrides and real.is_relative_to(self.overrides) and real.suffix == ".j2":
            return True
        return real == (self.root / SETTINGS_FILE).resolve() or real in self.spec_files().values()
