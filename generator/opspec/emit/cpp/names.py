"""Names for the variables that generated C++ needs beyond the spec's own."""

from __future__ import annotations

import re
from collections.abc import Container

from opspec.lang.check.names import why_not

_MAX_STEM = 80  # leaves room for a suffix within the limit on a name's length


def unused_name(wanted: str, taken: Container[str], suffix: str = "_arg") -> str:
    """`wanted` if it is free and C++ allows it, and otherwise that name with the suffix and perhaps a number."""
    if wanted not in taken and not why_not(wanted):
        return wanted
    stem = re.sub(r"_+", "_", wanted.lower()[:_MAX_STEM] + suffix).lstrip("_")
    if stem.startswith(("aclnn", "aclop_")):  # kernels have those names
        stem = f"is_{stem}"
    name, number = stem, 1
    while name in taken or why_not(name):
        number += 1
        name = f"{stem}{number}"
    return name


def camel_case(name: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in name.split("_"))
