"""A team's library that `verify` compares with, in place of torch_npu. Like `results`, this does not import torch."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Against:
    library: Path
    namespace: str  # the project's, which is preferred where the library has one op's name in several
    custom_kernels: Path  # a folder for ASCEND_CUSTOM_OPP_PATH, whose library is the simulator's
    fakes: tuple[str, ...] = ()  # Python modules that register fakes, each a name or the path of a file
    module: str = ""  # its name in Python, if it is an extension module
    stand_ins: tuple[Path, ...] = ()  # to be loaded first, in place of the libraries that it needs and cannot have
    not_found: tuple[str, ...] = ()  # the libraries that it needs, and that this machine lacks
    stubs: Path | None = None  # the one of them that defines the functions which it would lack
    named_kernels: bytes = b""  # those that it may look for, which the simulator must have
    linked_kernels: frozenset[str] = frozenset()  # It cannot run without these, as it does not look them up.


class CannotCompare(Exception):
    """The library, or a module of fakes, cannot be used. Its arguments are the reason and the fix."""
