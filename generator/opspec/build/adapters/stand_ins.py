"""What takes the place of the headers that a source includes, and that a machine with no CANN lacks."""

import re
from pathlib import Path, PurePosixPath

from opspec.build.adapters.sources import Unit

SHIPPED = Path(__file__).with_name("include")  # the parts of CANN's headers that adapters use, and the wheel lacks

_ASCEND_C_HEADER = re.compile(r"aclrtlaunch_(\w+)\.h", re.ASCII)
_ACLNN_HEADER = re.compile(r"aclnn_\w+\.h")
_ACLNN_CALL = re.compile(r"\b(aclnn\w+)GetWorkspaceSize\s*\(", re.ASCII)
_ACLNN_DECLARATION = re.compile(r"\b(?:aclnnStatus|int|int32_t)\s+(aclnn\w+)GetWorkspaceSize\s*\(")
_MACROS = '#pragma once\n#include "opspec/kernel_headers.h"\n'
_ACLNN_KERNELS = "opspec/aclnn_kernels.h"


def headers_for(unit: Unit) -> dict[str, bytes]:
    """A kernel's header declares the kernel. Any other is empty, which does for a source that uses nothing of it."""
    headers = {}
    for name in unit.missing:
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts:
            continue  # It would be written outside the folder of stand-ins.
        if kernel := _ASCEND_C_HEADER.fullmatch(path.name):
            headers[name] = f"{_MACROS}OPSPEC_ASCEND_C_KERNEL({kernel[1]})\n"
        elif _ACLNN_HEADER.fullmatch(path.name):
            # One such header may declare several kernels, under names that its own does not give.
            called = set(unit.mentions(_ACLNN_CALL)) - set(unit.mentions(_ACLNN_DECLARATION))
            headers[_ACLNN_KERNELS] = _MACROS + "".join(f"OPSPEC_ACLNN_KERNEL({each})\n" for each in sorted(called))
            headers[name] = f'#include "{_ACLNN_KERNELS}"\n'
        else:
            headers[name] = ""
    return {name: text.encode() for name, text in headers.items()}


def unreplaced(unit: Unit) -> list[str]:
    """The missing headers for which there is nothing but an empty file."""
    headers = headers_for(unit)
    return [name for name in unit.missing if not headers.get(name)]
