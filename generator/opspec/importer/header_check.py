"""Holds a project's kernel declarations against the headers of an installed CANN."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from opspec.diagnostics import Finding, Severity
from opspec.errors import UserError
from opspec.importer.headers import HEADER_SUFFIXES, Prototype, read_header
from opspec.kernel_table.names import plain_name
from opspec.runtime.contracts.kinds import Role
from opspec.spec.model.kernel import CType, Kernel, Param


def read_headers(folder: Path, kernels: Collection[str]) -> tuple[list[Prototype], set[str]]:
    """The prototypes of these kernels under `folder`, and the name of every kernel that has one there."""
    prototypes: list[Prototype] = []
    names: set[str] = set()
    for path in files_under(folder):
        if not path.name.lower().endswith(HEADER_SUFFIXES):
            continue
        mentioned = {name.decode() for name in re.findall(rb"\b(aclnn\w+)GetWorkspaceSize", path.read_bytes())}
        if not mentioned.isdisjoint(kernels):
            declared = read_header(path)
            prototypes += [prototype for prototype in declared if prototype.name in kernels]
            mentioned = {prototype.name for prototype in declared}
        names |= mentioned
    if not prototypes:
        raise UserError(f"no header under {folder} declares any of the project's kernels", "name CANN's include folder")
    return prototypes, names


def files_under(folder: Path, skipped_folders: re.Pattern[str] | None = None) -> list[Path]:
    """Through links, of which an installed CANN has many."""
    found: list[Path] = []
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not (skipped_folders and skipped_folders.fullmatch(name)))
        found += [Path(parent, name) for name in sorted(names)]
    return [path for path in found if path.is_file()]


def compare(kernels: Mapping[str, Kernel], prototypes: Iterable[Prototype]) -> list[Finding]:
    return [finding for prototype in prototypes for finding in _differences(kernels[prototype.name], prototype)]


def _differences(kernel: Kernel, header: Prototype) -> Iterator[Finding]:
    where = f"see {header.span}"
    if header.problem:
        message = f"{kernel.name}: the header cannot be compared, as {header.problem}"
        yield Finding("header-mismatch", message, kernel.span, where, Severity.WARNING)
        return
    for mismatch in _mismatches(kernel, header):
        yield Finding("header-mismatch", f"{kernel.name}: {mismatch}", kernel.span, where)


def _mismatches(kernel: Kernel, header: Prototype) -> Iterator[str]:
    if len(kernel.params) != len(header.params):
        names = ", ".join(param.name for param in header.params)
        yield f"it has {len(kernel.params)} parameters here, but {len(header.params)} in the header: {names}"
        return
    for position, (ours, real) in enumerate(zip(kernel.params, header.params, strict=True), start=1):
        is_dtype_as_number = kernel.listed and (ours.type, real.type) == (CType.DTYPE, CType.INT32)
        if ours.type != real.type and not is_dtype_as_number:
            yield f"`{ours.name}` is {ours.type} here, but `{real.name}` is {real.type} in the header"
        elif kernel.declared and _belongs_elsewhere(ours, real, header):
            yield f"`{ours.name}` is parameter {position} here, where the header has `{real.name}`"
        elif real.role is Role.INOUT and ours.role is Role.IN and not kernel.listed:  # pages overrule a name
            yield f"`{ours.name}` is only read here, but the kernel writes `{real.name}`"


def _belongs_elsewhere(ours: Param, real: Param, header: Prototype) -> bool:
    """Whether the header has our parameter's name in another place, for a parameter that is used alike."""
    name = plain_name(ours.name)
    if name == plain_name(real.name):
        return False
    namesake = next((param for param in header.params if plain_name(param.name) == name), None)
    return namesake is not None and (namesake.role is Role.IN) == (real.role is Role.IN)
