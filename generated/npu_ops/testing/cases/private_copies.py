"""Copies of a contract's module and of the shared functions that it calls, in which names can mean something else."""

from __future__ import annotations

import ast
import inspect
import sys
from collections.abc import Callable, Mapping
from types import FunctionType, ModuleType


class PrivateCopies:
    """`names` are put into each copy, over its own. `edit` may change a module's tree, given with its name."""

    def __init__(
        self, package: str, names: Mapping[str, object], edit: Callable[[ast.Module, str], None] | None = None
    ) -> None:
        self._shared = f"{package}.functions"
        self._names = names
        self._edit = edit
        self._copies: dict[str, ModuleType] = {}

    def of(self, name: str) -> ModuleType:
        """The copy of a module that has been imported."""
        if name in self._copies:
            return self._copies[name]
        module = sys.modules[name]
        copy = self._copies[name] = ModuleType(name)
        tree = ast.parse(inspect.getsource(module))
        if self._edit:
            self._edit(tree, name)
        names = vars(copy)
        names.update(self._names, __package__=module.__package__)
        exec(compile(ast.fix_missing_locations(tree), inspect.getfile(module), "exec"), names)
        for key, value in list(names.items()):
            if isinstance(value, FunctionType) and value.__module__.startswith(self._shared):
                names[key] = getattr(self.of(value.__module__), value.__name__)
            elif isinstance(value, ModuleType) and value.__name__.startswith(f"{self._shared}."):
                names[key] = self.of(value.__name__)
        names.update(self._names)
        return copy
