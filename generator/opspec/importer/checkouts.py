"""Finds an op table, and the C++ and derivatives that go with it."""

from dataclasses import dataclass
from pathlib import Path

from opspec.importer.cpp.sources import Program, source_files

_TABLE = "config/op_plugin_functions.yaml"
_HELPERS = ("utils",)
_ADAPTERS = ("ops/opapi", "ops/aclops")


@dataclass(frozen=True)
class Checkout:
    table: Path
    root: Path | None  # the folder `op_plugin`, unless the table stands alone
    has_adapters: bool  # whether the hand-written entries are imported too

    @property
    def derivatives(self) -> Path | None:
        beside = (self.table.with_name(f"{self.table.stem}_derivatives.yaml"), self.table.with_name("derivatives.yaml"))
        return next((path for path in beside if path.is_file()), None)

    def program(self) -> Program:
        program = Program()
        if self.root is not None:
            program.read(source_files(self.root, (*_HELPERS, *(_ADAPTERS if self.has_adapters else ()))))
        return program


def is_checkout(folder: Path) -> bool:
    return any((root / _TABLE).is_file() for root in (folder / "op_plugin", folder))


def find_checkout(path: Path) -> Checkout:
    """A folder stands for all its entries, and a table for those with a gen_opapi."""
    if path.is_file():
        root = path.parent / ".."
        return Checkout(
            path, root if path.resolve() == (root / _TABLE).resolve() and (root / "utils").is_dir() else None, False
        )
    root = path / "op_plugin" if (path / "op_plugin" / _TABLE).is_file() else path
    return Checkout(root / _TABLE, root, has_adapters=True)
