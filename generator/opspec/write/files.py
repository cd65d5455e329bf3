"""The one way in which opspec writes among a user's files: whole, together, and never through a link."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path

from opspec.errors import UserError

_SCRATCH = ".opspec-writing"


def require_plain_folder(root: Path, folder: str) -> None:
    """Neither `root`, nor any folder from there down to `folder`, may be a link. They need not exist."""
    relative = Path(folder)
    if relative.is_absolute() or ".." in relative.parts:
        raise UserError(f"{folder} is not a folder inside {root}")
    for depth in range(len(relative.parts) + 1):
        if os.path.islink(os.sep.join([str(root), *relative.parts[:depth]])):
            raise UserError(f"{root / folder} leads through a symbolic link", "make it a plain folder")


def write_together(root: Path, files: Mapping[str, bytes]) -> None:
    """Writes the files, whose names are relative to `root`. After a failure, those that exist are as they were.

    Each is first written beside its place. Only when all have been are they renamed, which needs no more room.
    """
    folders = sorted({name.rpartition("/")[0] for name in files})
    for folder in folders:
        require_plain_folder(root, folder)
    # Paths are strings here, since making `Path`s would cost as much as the writing.
    target = prefix = os.path.join(root, "")
    scratch_name = f"{_SCRATCH}-{os.getpid()}"
    try:
        with contextlib.ExitStack() as undo:
            new_folders = set()
            for folder in folders:
                target = str(root / folder)
                if not os.path.isdir(target):
                    new_folders.add(folder)
                    _make_folder(root / folder, undo)
            staged: dict[str, str] = {}
            undo.callback(_remove, staged.values())
            for number, (name, data) in enumerate(files.items()):
                folder, slash, _ = name.rpartition("/")
                target = prefix + name
                staged[target] = f"{prefix}{folder}{slash}{scratch_name}-{number}"
                _create(staged[target], data)
                if folder not in new_folders:
                    _prepare_to_replace(staged[target], target)
            for target, scratch in staged.items():
                os.replace(scratch, target)
            undo.pop_all()
    except OSError as error:
        raise UserError(f"cannot write {target}: {error.strerror}", "put that right and run it again") from None


def _make_folder(folder: Path, undo: contextlib.ExitStack) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent, undo)
        folder.mkdir(exist_ok=True)
        undo.callback(remove_if_empty, folder)


def _create(path: str, data: bytes) -> None:
    with open(path, "xb", buffering=0) as file:  # A buffer would cost two more system calls.
        while data:
            data = data[file.write(data) :]


def _prepare_to_replace(scratch: str, target: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        mode = os.lstat(target).st_mode
        if stat.S_ISDIR(mode):
            raise UserError(f"cannot write {target}: a folder has that name", "move it")
        if stat.S_ISREG(mode):
            os.chmod(scratch, stat.S_IMODE(mode))


def _remove(scratches: Iterable[str | Path]) -> None:
    for scratch in scratches:
        with contextlib.suppress(OSError):  # it was never made, or has been renamed
            os.unlink(scratch)


def remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def remove_scratch(root: Path, folders: Iterable[str]) -> None:
    """Clears away what a run that was killed left in these folders."""
    for folder in folders:
        require_plain_folder(root, folder)
        if (root / folder).is_dir():
            _remove([root / folder / name for name in os.listdir(root / folder) if name.startswith(_SCRATCH)])
