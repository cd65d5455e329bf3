"""Imports ops' contracts straight from the model. They come from the built-in templates, never from a project."""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import itertools
import os
import sys
from collections.abc import Mapping
from types import CodeType, ModuleType

from opspec.emit.python.files import PythonFiles
from opspec.emit.render import Renderer
from opspec.project import Settings
from opspec.runtime.contracts.contract import Contract
from opspec.spec.model.op import Op

_NUMBERS = itertools.count()
_RUNTIME = (
    "runtime",
    "runtime.contracts",
    "runtime.contracts.contract",
    "runtime.contracts.dtype_limits",
    "runtime.contracts.kernel",
    "runtime.contracts.kinds",
    "runtime.contracts.open_domain",
    "runtime.contracts.pick",
    "runtime.contracts.rules",
    "runtime.contracts.run",
    "runtime.contracts.signature",
    "runtime.contracts.tensor",
    "target",
    "target.env",
)


class Contracts(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):  # type: ignore[misc]
    """A package in memory, for use in a `with` block. Its runtime is opspec's own, so calls can pass between two."""

    def __init__(self, ops: Mapping[str, Op]) -> None:
        self._ops = ops
        self._root = f"opspec_contracts_{next(_NUMBERS)}"
        self._package = f"{self._root}.contracts"
        self._emitter = PythonFiles(Renderer(Settings(package=self._root)))
        self._files: dict[str, str] = {}

    def __enter__(self) -> Contracts:
        sys.meta_path.insert(0, self)
        for name in _RUNTIME:
            sys.modules[f"{self._root}.{name}"] = importlib.import_module(f"opspec.{name}")
        return self

    def __exit__(self, *error: object) -> None:
        sys.meta_path.remove(self)
        for name in [name for name in sys.modules if name.partition(".")[0] == self._root]:
            del sys.modules[name]

    def module(self, op: str) -> ModuleType:
        return importlib.import_module(f"{self._package}.{op}")

    def contract(self, op: str, form: str) -> Contract:
        contract: Contract = self.module(op).CONTRACTS[form]
        return contract

    def find_spec(self, fullname: str, path: object, target: object = None) -> importlib.machinery.ModuleSpec | None:
        if fullname.partition(".")[0] != self._root:
            return None
        if fullname in (self._root, self._package, f"{self._package}.functions"):
            return importlib.machinery.ModuleSpec(fullname, None, is_package=True)
        if op := self._ops.get(fullname.removeprefix(f"{self._package}.")):
            self._files |= self._emitter.contract_files(op)
        return importlib.util.spec_from_loader(fullname, self)

    def get_filename(self, fullname: str) -> str:
        """`inspect` prefers a file on disk to the loader's text, and none can exist under the null device."""
        return f"{os.devnull}/{fullname.replace('.', '/')}.py"

    def get_data(self, path: str) -> bytes:
        return self._files[path.removeprefix(f"{os.devnull}/")].encode(errors="replace")

    def get_source(self, fullname: str) -> str:
        return self.get_data(self.get_filename(fullname)).decode()

    def get_code(self, fullname: str) -> CodeType:
        """Compiled from text and not from bytes, so that no comment can choose how it is decoded."""
        return compile(self.get_source(fullname), self.get_filename(fullname), "exec", dont_inherit=True)
