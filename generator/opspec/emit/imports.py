"""The import lines that a generated Python module needs, and no others."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from opspec.emit.text import INDENT, WIDTH

_NOT_A_NAME = re.compile(r'""".*?"""|"(?:[^"\\\n]|\\.)*"|#[^\n]*|\.\w+', re.DOTALL)


def names_in(code: Iterable[str]) -> set[str]:
    return set(re.findall(r"[A-Za-z_]\w*", _NOT_A_NAME.sub(" ", "\n".join(code))))


def from_import(module: str, names: Iterable[str]) -> list[str]:
    ordered = sorted(names, key=lambda name: (not name.isupper(), not name[0].isupper(), name.lower()))
    line = f"from {module} import {', '.join(ordered)}"
    if len(line) > WIDTH:
        return [f"from {module} import (", *(f"{INDENT}{name}," for name in ordered), ")"]
    return [line] if ordered else []


def contract_imports(used: set[str], functions: Iterable[str], parent: str, folder: str) -> list[str]:
    """`parent` leads to the contracts package, and `folder` to its functions."""
    provided: Mapping[str, set[str]] = {
        "_contract": {"HAND_WRITTEN", "Contract", "Difference", "Input", "Kernel", "Output", "Param", "Pick", "Run"},
        "_env": {"Env"},
        "_tensor": {"Number", "Tensor"},
    }
    lines = [f"from {parent.rstrip('.') if parent.strip('.') else parent} import _rules as rules"] * ("rules" in used)
    for module, names in provided.items():
        lines += from_import(parent + module, names & used)
    return lines + [f"from {folder}{name} import {name}" for name in sorted(used.intersection(functions))]


def torch_imports(reads: Iterable[str]) -> list[list[str]]:
    """For a spec's own Python: the standard library's group, then torch's."""
    lines = {"math": "import math", "torch": "import torch", "F": "import torch.nn.functional as F"}
    used = [line for name, line in lines.items() if name in reads]
    return [[line for line in used if "torch" not in line], [line for line in used if "torch" in line]]


def grouped(*groups: list[str]) -> str:
    return "\n\n".join("\n".join(group) for group in groups if group)
