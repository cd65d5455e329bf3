"""Compiles some of a checkout's sources against torch_npu's wheel, and reads what the objects define and need."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from opspec.landing.cpp_items import Kind
from opspec.landing.signatures import cpp_signature
from opspec.landing.tree import Symbol, Tree
from opspec.runtime.extension.steps import BuildStep, Progress, StepFailed, Workspace
from opspec.runtime.extension.toolchain import Toolchain

_FILES_PER_UNIT = 120
_PRELUDE = ("OpApiInterface.h", "AclOpsInterface.h", "utils/OpAdapter.h")
_ERROR = re.compile(r"^(\S[^:\n]*):\d+:\d+: (?:fatal )?error: .*", re.MULTILINE)
_MISSING_HEADER = re.compile(r"fatal error: ((?!op_plugin/)\S+): No such file")
_SYMBOL = re.compile(r"^\w*\s+([TU]) (op_api|acl_op)::(\w+)(?:\[abi:\w+\])?\((.*)\)$", re.MULTILINE)


@dataclass
class Objects:
    compiled: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # by path, the header that the wheel lacks
    defined: list[tuple[Symbol, Sequence[str]]] = field(default_factory=list)  # each with the files of its object
    needed: set[Symbol] = field(default_factory=set)


def compile_sources(
    tools: Toolchain, work: Workspace, root: Path, tree: Tree, paths: Sequence[str], progress: Progress
) -> Objects:
    """The generated headers must be in the workspace. Files are compiled together, and apart only if that fails."""
    (work.folder / "prelude.h").write_text("".join(f'#include "op_plugin/{header}"\n' for header in _PRELUDE))
    compiler = [tools.compiler, "-I.", f"-I{root}", *tools.header_flags(), *tools.external_flags(), "-O0", "-w"]
    objects = Objects()
    try:
        work.run([BuildStep("the headers", [[*compiler, "-x", "c++-header", "prelude.h"]])], progress)
    except StepFailed as failed:
        objects.errors.append(str(failed))
        return objects
    pending, number = _units(tree, paths), 0
    while pending:
        units = {f"unit{number + index}": unit for index, unit in enumerate(pending)}
        number += len(units)
        steps = []
        for name, unit in units.items():
            (work.folder / f"{name}.cpp").write_text("".join(f'#include "{path}"\n' for path in unit), "utf-8")
            command = [*compiler, "-include", "prelude.h", "-c", f"{name}.cpp"]
            logged = ["sh", "-c", f'"$@" 2>{name}.log || true', "sh", *command]
            steps.append(BuildStep(unit[0] if len(unit) == 1 else f"{len(unit)} files", [logged]))
        work.run(steps, progress)
        pending = [again for name, unit in units.items() for again in _collect(work.folder / name, root, unit, objects)]
    return objects


def _units(tree: Tree, paths: Sequence[str]) -> list[list[str]]:
    """Groups of files in which no two have a helper of the same name."""
    units: list[tuple[list[str], set[str]]] = []
    for path in paths:
        items = tree.items(path) if path in tree.files else []
        own = (item for item in items if item.kind is not Kind.USING and item.signature not in tree.table.declared)
        names = {name for item in own for name in item.names}
        unit = next((each for each in units if len(each[0]) < _FILES_PER_UNIT and each[1].isdisjoint(names)), None)
        if unit is None:
            units.append(unit := ([], set()))
        unit[0].append(path)
        unit[1].update(names)
    return [files for files, _ in units]


def _collect(stem: Path, root: Path, unit: list[str], objects: Objects) -> list[list[str]]:
    """Notes what a unit gave. If it failed, gives the smaller units to try."""
    if stem.with_suffix(".o").exists():
        objects.compiled += unit
        listing = subprocess.run(
            ["nm", "-C", stem.with_suffix(".o")], capture_output=True, text=True, check=True
        ).stdout
        for kind, namespace, name, params in _SYMBOL.findall(listing):
            symbol = Symbol(namespace, cpp_signature(name, params))
            if kind == "T":
                objects.defined.append((symbol, unit))
            else:
                objects.needed.add(symbol)
        return []
    log = stem.with_suffix(".log").read_text(errors="replace").replace(f"{root}/", "")
    if len(unit) > 1:
        blamed = [
            path for path in unit if re.search(rf"{re.escape(path)}:\d+(?::\d+: (?:fatal )?error|[,:]$)", log, re.M)
        ]
        rest = [path for path in unit if path not in blamed]
        if not blamed:
            return [unit[: len(unit) // 2], unit[len(unit) // 2 :]]
        return [[path] for path in blamed] + ([rest] if rest else [])
    if missing := _MISSING_HEADER.search(log):
        objects.skipped[unit[0]] = missing[1]
    else:
        first = _ERROR.search(log)
        objects.errors.append(f"{unit[0]} does not compile: {first[0] if first else log.strip()}")
    return []
