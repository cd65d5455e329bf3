"""Loads a team's own extension beside our ops, which have moved to another namespace, and pairs the two."""

from __future__ import annotations

import ctypes
import importlib
import importlib.machinery
import importlib.util
import os
import runpy
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import torch

from ..against import Against, CannotCompare
from ..common.compare import first_line
from ..common.form import FormUnderTest, find_overload
from .schemas import Counterpart, counterpart_in


class TheirLibrary:
    def __init__(self, against: Against) -> None:
        self.against = against
        self.is_loaded = False
        self.ops: set[str] = set()  # the overloads that it defines, such as `_C::scale.out`
        self._module: ModuleType | None = None
        self._fakes: list[object] = []  # A `torch.library.Library` takes its kernels back once nothing holds it.

    def load(self) -> None:
        if self.is_loaded:
            return
        before = set(torch._C._dispatch_get_all_op_names())
        os.environ["ASCEND_CUSTOM_OPP_PATH"] = str(self.against.custom_kernels)
        self._load_library()
        for name in self.against.fakes:
            self._load_fakes(name)
        # A kernel may be registered under a name that no schema has.
        added = set(torch._C._dispatch_get_all_op_names()) - before
        self.ops = {name for name in added if find_overload(*name.split("::", 1)) is not None}
        self.is_loaded = True

    def _load_library(self) -> None:
        against = self.against
        try:
            for path in against.stand_ins:
                ctypes.CDLL(str(path), os.RTLD_GLOBAL)
            ctypes.PyDLL(str(against.library))
            if against.module:
                loader = importlib.machinery.ExtensionFileLoader(against.module, str(against.library))
                spec = importlib.util.spec_from_loader(against.module, loader)
                assert spec is not None
                self._module = importlib.util.module_from_spec(spec)
                loader.exec_module(self._module)
        except Exception as error:
            raise CannotCompare(f"{against.library} does not load: {first_line(error)}", "") from None
        if against.stubs:
            ctypes.CDLL(str(against.stubs)).opspec_library_is_loaded()

    def _load_fakes(self, name: str) -> None:
        # A package often points CANN at its real kernels as it is imported.
        variables = {key: value for key, value in os.environ.items() if key.startswith("ASCEND_")}
        sys.path.append(os.getcwd())
        try:
            self._fakes.append(runpy.run_path(name) if name.endswith(".py") else importlib.import_module(name))
        except (Exception, SystemExit) as error:
            fix = "name a module that imports here, or a .py file, which runs without its package's __init__.py"
            raise CannotCompare(f"cannot load the fakes in {name}: {first_line(error)}", fix) from None
        os.environ.update(variables)

    def counterpart(self, form: FormUnderTest) -> Counterpart | None:
        op = form.name.partition(".")[0]
        namespaces = sorted({namespace for namespace, name in self._names() if name == op})
        if self.against.namespace in namespaces:
            namespaces = [self.against.namespace]
        if len(namespaces) > 1:
            raise CannotCompare(
                f"{self.against.library} defines `{op}` in the namespaces {' and '.join(namespaces)}",
                "set `namespace` in [tool.opspec] to the one that the specs describe",
            )
        if namespaces:
            return counterpart_in(namespaces[0], form, self.against)
        function = getattr(self._module, form.name, None)
        return _ModuleFunction(form, function, self.against) if callable(function) else None

    def op_names(self) -> list[str]:
        """With their namespaces, and without their overloads."""
        return sorted({f"{namespace}::{name}" for namespace, name in self._names()})

    def _names(self) -> Iterator[tuple[str, str]]:
        for qualified in self.ops:
            namespace, _, name = qualified.partition("::")
            yield namespace, name.partition(".")[0]


class _ModuleFunction(Counterpart):
    """A function that pybind11 exposes. It has no schema and no meta, and takes our arguments in their order."""

    is_torch_op = False

    def __init__(self, form: FormUnderTest, function: Any, against: Against) -> None:
        super().__init__(form, _Positional(form, function), against)
        self._name = form.name

    @property
    def spelling(self) -> str:
        return f"library.{self._name}"

    def has_autocast(self) -> bool:
        return False


class _Positional:
    def __init__(self, form: FormUnderTest, function: Any) -> None:
        self._schema = torch._C.parse_schema(form.contract.schema)
        self._function = function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, *(kwargs[slot.name] for slot in self._schema.arguments[len(args) :]))
