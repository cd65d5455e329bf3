"""Where opspec keeps what it can make again: downloads and build products. Deleting it loses only time."""

import errno
import os
from pathlib import Path

from opspec.errors import UserError


class NoCache(UserError):
    """The cache cannot be made or written. `check` and `generate` do without it."""

    def __init__(self, folder: Path, error: OSError) -> None:
        fix = "set OPSPEC_CACHE to a folder that you can write to"
        super().__init__(f"cannot write to the cache in {folder}: {error.strerror}", fix)


def cache_dir() -> Path:
    if chosen := os.environ.get("OPSPEC_CACHE"):
        return Path(chosen).absolute()
    import platformdirs  # only when it is needed, since start-up time counts

    return platformdirs.user_cache_path("opspec").absolute()


def writable(folder: Path) -> Path:
    """Makes a folder of the cache, for a command that is about to write there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK | os.X_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    except OSError as error:
        raise NoCache(folder, error) from None
    return folder
