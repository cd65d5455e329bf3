"""The import lines that a generated Python module needs, and no others. The printers record which names it uses."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from opspec.lang.python_text import function_name, private_name
from opspec.lang.source_text import INDENT, WIDTH

_RUNTIME_NAMES = {
    "runtime.contracts": {"rules"},
    "runtime.contracts.contract": {"HAND_WRITTEN", "Contract", "Difference"},
    "runtime.contracts.dtype_limits": {"DtypeLimit"},
    "runtime.contracts.kernel": {"Kernel", "Param"},
    "runtime.contracts.kinds": {"FormKind", "Role", "Route"},
    "runtime.contracts.open_domain": {"OpenDomain"},
    "runtime.contracts.pick": {"Pick"},
    "runtime.contracts.run": {"Results", "Run", "hand_written_steps"},
    "runtime.contracts.signature": {"FromSteps", "Input", "Output", "OutputList", "OutputNumber"},
    "runtime.contracts.tensor": {"Number", "Tensor"},
    "target.env": {"Env"},
}


def from_import(module: str, names: Iterable[str]) -> list[str]:
    """In isort's order: constants, classes, then the rest. There is no line if there is no name."""
    ordered = sorted(names, key=lambda name: (not name.isupper(), not name[0].isupper(), name.lower()))
    if not ordered:
        return []
    line = f"from {module} import {', '.join(ordered)}"
    if len(line) > WIDTH:
        return [f"from {module} import (", *(f"{INDENT}{name}," for name in ordered), ")"]
    return [line]


def runtime_imports(uses: set[str], parent: str) -> list[str]:
    """`parent` leads to the package that holds the runtime."""
    return [line for module, names in _RUNTIME_NAMES.items() for line in from_import(parent + module, names & uses)]


def function_imports(uses: set[str], functions: Iterable[str], folder: str) -> list[str]:
    """`folder` leads to the modules of the rule functions."""
    lines = []
    for name in sorted(set(functions), key=_natural_order):
        defined = function_name(name)
        for called in sorted({defined, private_name(name)} & uses):
            alias = "" if called == defined else f" as {called}"
            lines.append(f"from {folder}{name} import {defined}{alias}")
    return lines


def _natural_order(name: str) -> str:
    """Linters sort modules with their numbers by value: `float8` before `float32`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.lower()) + " " + name


def library_imports(reads: Collection[str]) -> list[list[str]]:
    """For a spec's own Python: the standard library's group, then torch's."""
    standard = ["import math"] if "math" in reads else []
    of_torch = {"torch": "import torch", "F": "import torch.nn.functional as F"}
    return [standard, [line for name, line in of_torch.items() if name in reads]]


def grouped(*groups: list[str]) -> str:
    return "\n\n".join("\n".join(group) for group in groups if group)
