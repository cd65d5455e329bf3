"""The import lines that a generated Python module needs, and no others."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterable, Mapping

from opspec.emit.text import INDENT, WIDTH

_NOT_A_NAME = re.compile(r'""".*?"""|"(?:[^"\\\n]|\\.)*"|#[^\n]*|\.\w+', re.DOTALL)
# What the modules that call rule functions import in lower case, beside names that `check` refuses.
_IMPORTED = ("annotations", "assigning", "aten_reference", "whole_op")


def private_name(function: str) -> str:
    """No name in a spec holds `__`, so nothing can hide this one."""
    return f"{function}__"


def function_name(name: str) -> str:
    """What a rule function is defined as in Python: not a name that a module might have for itself."""
    is_free = name[0].islower() and name not in _IMPORTED and name not in vars(builtins)
    return name if is_free else private_name(name)


def function_imports(used: set[str], functions: Iterable[str], folder: str) -> list[str]:
    lines = []
    for name in sorted(set(functions)):
        defined = function_name(name)
        for called in sorted({defined, private_name(name)} & used):
            lines.append(f"from {folder}{name} import {defined}{'' if called == defined else f' as {called}'}")
    return lines


def names_in(code: Iterable[str]) -> set[str]:
    return set(re.findall(r"[A-Za-z_]\w*", _NOT_A_NAME.sub(" ", "\n".join(code))))


def from_import(module: str, names: Iterable[str]) -> list[str]:
    ordered = sorted(names, key=lambda name: (not name.isupper(), not name[0].isupper(), name.lower()))
    line = f"from {module} import {', '.join(ordered)}"
    if len(line) > WIDTH:
        return [f"from {module} import (", *(f"{INDENT}{name}," for name in ordered), ")"]
    return [line] if ordered else []


def contract_imports(used: set[str], functions: Iterable[str], parent: str, folder: str) -> list[str]:
    """`parent` leads to the package that holds the runtime, and `folder` to the rule functions."""
    provided: Mapping[str, set[str]] = {
        "runtime.contracts.contract": {"HAND_WRITTEN", "Contract", "Difference"},
        "runtime.contracts.kernel": {"Kernel", "Param"},
        "runtime.contracts.pick": {"Pick"},
        "runtime.contracts.run": {"Run"},
        "runtime.contracts.signature": {"Input", "Output"},
        "runtime.contracts.tensor": {"Number", "Tensor"},
        "target.env": {"Env"},
    }
    lines = [f"from {parent}runtime.contracts import rules"] if "rules" in used else []
    for module, names in provided.items():
        lines += from_import(parent + module, names & used)
    return lines + function_imports(used, functions, folder)


def torch_imports(reads: Iterable[str]) -> list[list[str]]:
    """For a spec's own Python: the standard library's group, then torch's."""
    lines = {"math": "import math", "torch": "import torch", "F": "import torch.nn.functional as F"}
    used = [line for name, line in lines.items() if name in reads]
    return [[line for line in used if "torch" not in line], [line for line in used if "torch" in line]]


def grouped(*groups: list[str]) -> str:
    return "\n\n".join("\n".join(group) for group in groups if group)
