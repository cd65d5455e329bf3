"""The record of what opspec wrote in `generated/`, by which it tells its own files from a user's."""

from __future__ import annotations

import hashlib
import itertools
import json
import re
from pathlib import Path

from opspec.errors import UserError

NAME = ".opspec-manifest.json"
FORMAT = 1
_PATH = re.compile(r"(?:[\w-][\w.-]*/)*[\w-][\w.-]*", re.ASCII)  # relative, and never through `..`

# For each path, the checksum that counts as opspec's own. While a run is under way there are two, with a space between.
Manifest = dict[str, str]


def checksum(data: bytes) -> str:
    """Line ends do not count, because git may convert them on checkout."""
    if b"\r" in data:  # This search is much quicker than that of `replace`.
        data = data.replace(b"\r\n", b"\n")
    return hashlib.sha256(data).hexdigest()[:16]


def load(folder: Path) -> Manifest:
    path = folder / NAME
    if not path.exists():
        return {}
    fix = "restore it, or delete it and run `opspec generate --force`"
    try:
        stored = json.loads(path.read_text("utf-8-sig"))
        if stored["format"] != FORMAT:
            raise UserError(f"{path} has format {stored['format']}, but this opspec reads {FORMAT}", "upgrade opspec")
        manifest = {name: sums.strip() for name, sums in stored["files"].items()}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(f"{path} is damaged: {error!r}", fix) from None
    for name in itertools.filterfalse(_PATH.fullmatch, manifest):
        raise UserError(f"{path} lists {name!r}, which is not a path inside {folder.name}/", fix)
    return manifest


def dumped(manifest: Manifest) -> bytes:
    files = json.dumps(manifest, sort_keys=True, separators=(",\n", ": "))
    return f'{{"format": {FORMAT},\n"files": {files}}}\n'.encode()
