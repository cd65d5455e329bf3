"""Which generated files are whose, and which ops call which."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class OpFiles:
    files: tuple[str, ...]  # its own C++ and Python under generated/, and the shared functions that they call
    callees: tuple[str, ...]  # the ops that its steps and its backward call
    functions: frozenset[str]  # the names by which Python can call it
    has_externals: bool


@dataclass(frozen=True, kw_only=True)
class Sources:
    """What `generate` knows of a project."""

    fingerprint: str  # of opspec itself, the templates and the settings
    ops: Mapping[str, OpFiles]
    replaces_python_templates: bool

    def with_callees(self, op: str) -> list[str]:
        found = [op]
        for caller in found:  # which grows
            found += [callee for callee in self.ops[caller].callees if callee not in found]
        return found

    def python_files(self, op: str) -> list[str]:
        """Those of the op and its callees."""
        return sorted({name for each in self.with_callees(op) for name in self.ops[each].files if name.endswith(".py")})
