"""Tells what kind of thing `opspec import` is given."""

import re
from enum import Enum
from pathlib import Path

from opspec.errors import UserError
from opspec.importer.cann.definitions import DEFINED_OP
from opspec.importer.checkouts import is_checkout
from opspec.importer.headers import HEADER_SUFFIXES
from opspec.importer.team.files import CPP_SUFFIXES

_TAKEN = "it takes a folder of C++, an op-plugin table, a kernel's *_def.cpp, msopgen's JSON or an aclnn header"
_OTHER_KINDS = {
    "Python": (".py", ".pyi", ".ipynb"),
    "a page of text": (".md", ".rst", ".html", ".pdf", ".docx"),
    "C or CUDA": (".c", ".cu", ".cuh", ".cce"),
    "compiled code": (".so", ".a", ".o", ".om", ".pyc"),
    "an archive": (".zip", ".whl", ".tar", ".gz", ".tgz", ".xz", ".run"),
    "a build script": (".cmake", ".sh"),
    "a file of settings": (".ini", ".toml", ".cfg"),
    "a table of kernels, which works as it is under specs/": (".kernels",),
}
_TABLE_SECTION = re.compile(r"^(?:official|custom|autograd)[ \t]*:", re.MULTILINE)
_SNIFFED = 4 << 20


class InputKind(Enum):
    """Each with the words that a message has for it."""

    OP_PLUGIN = "op-plugin's table"
    TREE = "a folder of C++"
    HEADER = "a header"
    DEFINITION = "a kernel's definition"
    MSOPGEN = "msopgen's JSON"


def kind_of(path: Path) -> InputKind:
    if path.is_dir():
        return InputKind.OP_PLUGIN if is_checkout(path) else InputKind.TREE
    suffix = path.suffix.lower()
    if suffix in (".yaml", ".yml"):
        return InputKind.OP_PLUGIN
    if suffix == ".json":
        return InputKind.MSOPGEN
    for kind, suffixes in _OTHER_KINDS.items():
        if suffix in suffixes:
            raise UserError(f"{path} is {kind}, and `import` does not take that", _TAKEN)
    text = _start_of(path)
    if suffix in CPP_SUFFIXES:
        return _kind_of_cpp(path, text)
    if _TABLE_SECTION.search(text):
        return InputKind.OP_PLUGIN
    raise UserError(f"{path} is not a kind of file that `import` takes", _TAKEN)


def _start_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return file.read(_SNIFFED).decode("utf-8-sig", "replace")
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}") from None


def _kind_of_cpp(path: Path, text: str) -> InputKind:
    is_header = path.suffix.lower() in HEADER_SUFFIXES
    if DEFINED_OP.search(text) or ("\0" in text and not is_header):
        return InputKind.DEFINITION
    if re.search(r"TORCH_LIBRARY|\bat::Tensor\b|\btorch::Tensor\b", text) and not (
        is_header and "aclOpExecutor" in text
    ):
        advice = "name the folder that holds it, so that schemas, adapters and kernels are all found"
        raise UserError(f"{path} is C++ for torch, which is imported with the rest of its tree", advice)
    if is_header:
        return InputKind.HEADER
    raise UserError(f"{path} is C++ that defines no op: it has no class that derives from OpDef", _TAKEN)
