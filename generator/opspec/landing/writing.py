"""Makes a plan's changes: all of them, or none."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from opspec.errors import UserError
from opspec.landing import git
from opspec.landing.text import encoded
from opspec.landing.tree import Edits, Tree
from opspec.write.files import remove_if_empty, require_plain_folder, write_together

_FILES_SHOWN = 10


def require_committed(root: Path, tree: Tree, edits: Edits) -> None:
    """So git can always give back what landing replaces."""
    head = git.committed(root, "HEAD", edits.__contains__)
    paths = [
        path
        for path in edits
        if git.differing(head.get(path), tree.files.get(path))
        or (root / path).is_symlink()
        or (path not in tree.files and os.path.lexists(root / path))
    ]
    if paths:
        listed = "".join(f"\n  {path}" for path in paths[:_FILES_SHOWN])
        more = f"\n  and {len(paths) - _FILES_SHOWN} more" if len(paths) > _FILES_SHOWN else ""
        message = f"nothing was written, because these files in {root} have uncommitted changes:{listed}{more}"
        raise UserError(message, "commit or stash them")


def apply(root: Path, tree: Tree, edits: Edits) -> None:
    """`tree` is the checkout as it was read."""
    for path in edits:
        require_plain_folder(root, path.rpartition("/")[0])
    try:
        write_together(root, {path: encoded(text) for path, text in edits.items() if text is not None})
        for path, text in edits.items():
            if text is None:
                (root / path).unlink()
    except BaseException:
        _restore(root, tree, edits)
        raise
    finally:
        for folder in sorted({folder for path in edits for folder in Path(path).parents[:-1]}, reverse=True):
            remove_if_empty(root / folder)


def _restore(root: Path, tree: Tree, edits: Edits) -> None:
    originals = {}
    for path in edits:
        if path not in tree.files:
            with contextlib.suppress(FileNotFoundError):
                (root / path).unlink()
        elif not (root / path).exists() or (root / path).read_bytes() != encoded(tree.files[path]):
            originals[path] = encoded(tree.files[path])
    write_together(root, originals)
