"""The keys of a project's ops and kernels. Each stands for its own code and for all the code that it can reach."""

from __future__ import annotations

import ast
import functools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from opspec.runtime.extension.project import EXTERNAL_FOLDER
from opspec.testing.inputs import machine
from opspec.testing.inputs.files import Files, Unkeyable, digest
from opspec.testing.inputs.kernel_table import KernelModule
from opspec.testing.inputs.python_code import Reach, module_files, reach_of
from opspec.testing.inputs.sources import OpFiles, Sources


class ProjectKeys:
    """Each method raises `Unkeyable` for code that can read what no key holds."""

    def __init__(self, sources: Sources, generated: Path, package: str, files: Files) -> None:
        self._sources = sources
        self._generated = generated
        self._package = package
        self._files = files
        self._folders = [str(generated / "tests"), str(generated), *machine.python_folders()]
        self._folders.append(os.getcwd())  # `verify --fakes` looks there too.
        self._owners: dict[str, list[str]] = {}
        for op, own in sources.ops.items():
            for function in own.functions:
                self._owners.setdefault(function, []).append(op)
        self._reach_of_file = functools.cache(self._read_reach)
        self._key_of_file = functools.cache(files.key)

    def op(self, name: str) -> str:
        return self._key(Reach(), ops=[name])

    def kernel(self, name: str, module: KernelModule) -> str:
        code = module.code(name)
        try:
            reach = reach_of(code, self._package)
        except Unkeyable as cause:
            raise Unkeyable(f"the model of {name} {cause}") from None
        reach.functions.update(form.replace(".", "_") for form in module.modelling_forms(name))
        return digest(list(map(module.text, code)), self._key(reach))

    def module(self, name_or_file: str) -> str:
        if name_or_file.endswith(".py"):
            return self._key(Reach(), files=[Path(name_or_file).absolute()])
        return self._key(Reach(modules={name_or_file.partition(".")[0]}))

    def _key(self, start: Reach, *, ops: Iterable[str] = (), files: Iterable[Path] = ()) -> str:
        found: set[Path] = set()
        followed: set[str] = set()  # ops
        pending = [*files, *self._files_in_reach(start, ops, followed)]
        while pending:
            path = pending.pop()
            if path not in found:
                found.add(path)
                if path.suffix == ".py":
                    pending += self._files_in_reach(self._reach_of_file(path), (), followed)
        return digest(sorted(map(self._key_of_file, found)))

    def _files_in_reach(self, reach: Reach, ops: Iterable[str], followed: set[str]) -> list[Path]:
        """It passes over the ops in `followed`, and adds the others to it."""
        named = [*ops, *(op for function in reach.functions for op in self._owners.get(function, ()))]
        paths: list[Path] = []
        for op in self._sources.ops if reach.any_op else named:
            for callee in [] if op in followed else self._sources.with_callees(op):
                followed.add(callee)
                paths += self._files_of(self._sources.ops[callee])
        for module in sorted(reach.modules):
            try:
                paths += module_files(module, self._folders)
            except Unkeyable as cause:
                raise Unkeyable(f"its Python {cause}") from None
        return paths

    def _files_of(self, op: OpFiles) -> Sequence[Path]:
        paths = [self._generated / name for name in op.files]
        if op.has_externals:
            if flags := [name for name in ("CPPFLAGS", "LDFLAGS") if os.environ.get(name)]:
                raise Unkeyable(f"its external C++ may use headers or libraries that {flags[0]} leads to")
            paths += [path for path in (self._generated / EXTERNAL_FOLDER).rglob("*") if path.is_file()]
        return paths

    def _read_reach(self, path: Path) -> Reach:
        source = self._files.read(path)
        shown = path.relative_to(self._generated.parent) if path.is_relative_to(self._generated.parent) else path
        try:
            return reach_of([ast.parse(source)], self._package)
        except (SyntaxError, ValueError, RecursionError):
            raise Unkeyable(f"{shown} cannot be parsed") from None
        except Unkeyable as cause:
            raise Unkeyable(f"{shown} {cause}") from None
