"""Reads what a checkout has committed. Only git's own objects are read, so none of its hooks or filters runs."""

from __future__ import annotations

import io
import subprocess
from collections.abc import Callable
from pathlib import Path

from opspec.errors import UserError
from opspec.landing.text import decoded


def _git(root: Path, *arguments: str, given: bytes = b"") -> bytes:
    try:
        done = subprocess.run(["git", *arguments], cwd=root, input=given, capture_output=True)
    except FileNotFoundError:
        raise UserError("git was not found", "install it") from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ").partition("\n")[0]
        raise UserError(f"cannot read the history of {root}: {cause}", "the checkout must be in git, with a commit")
    return done.stdout


def committed(root: Path, revision: str, is_wanted: Callable[[str], bool]) -> dict[str, str]:
    """The texts of the files under op_plugin/ at the revision, by their paths from `root`."""
    blobs = {}
    for line in _git(root, "ls-tree", "-rz", "--end-of-options", revision, "op_plugin").split(b"\0")[:-1]:
        about, _, path = decoded(line).partition("\t")
        _, kind, blob = about.split()
        if kind == "blob" and is_wanted(path):
            blobs[path] = blob
    stream = io.BytesIO(
        _git(root, "cat-file", "--batch", given="".join(f"{each}\n" for each in blobs.values()).encode())
    )
    files = {}
    for path in blobs:
        size = int(stream.readline().split()[-1])
        files[path] = decoded(stream.read(size + 1)[:-1])
    return files


def differing(a: str | None, b: str | None) -> bool:
    """git may change line ends when it checks a file out."""
    return (a and a.replace("\r\n", "\n")) != (b and b.replace("\r\n", "\n"))
