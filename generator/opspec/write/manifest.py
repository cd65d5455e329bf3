"""The record of what opspec wrote in `generated/`, by which it tells its own files from a user's."""

from __future__ import annotations

import hashlib
import json
import re
from pathlib import Path

from opspec.errors import UserError

NAME = ".opspec-manifest.json"
FORMAT = 1
_PATH = re.compile(r"(?:[\w-][\w.-]*/)*[\w-][\w.-]*", re.ASCII)  # relative, and never through `..`

# For each path, the checksums that count as opspec's own. There are two while a run is under way.
Manifest = dict[str, list[str]]


def checksum(data: bytes) -> str:
    """Line ends do not count, because git may convert them on checkout."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()[:16]


def load(folder: Path) -> Manifest:
    path = folder / NAME
    if not path.exists():
        return {}
    fix = "restore it, or delete it and run `opspec generate --force`"
    try:
        stored = json.loads(path.read_text("utf-8-sig"))
        if stored["format"] != FORMAT:
            raise UserError(f"{path} has format {stored['format']}, but this opspec reads {FORMAT}", "upgrade opspec")
        manifest = {name: sums.split() for name, sums in stored["files"].items()}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(f"{path} is damaged: {error!r}", fix) from None
    for name in manifest:
        if not _PATH.fullmatch(name):
            raise UserError(f"{path} lists {name!r}, which is not a path inside {folder.name}/", fix)
    return manifest


def dumped(manifest: Manifest) -> bytes:
    files = {name: " ".join(manifest[name]) for name in sorted(manifest)}
    return json.dumps({"format": FORMAT, "files": files}, separators=(",\n", ": ")).encode() + b"\n"
