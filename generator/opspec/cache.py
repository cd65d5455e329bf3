"""Where opspec keeps what it can make again: downloads and build products. Deleting it loses only time."""

import os
from pathlib import Path


def cache_dir() -> Path:
    if chosen := os.environ.get("OPSPEC_CACHE"):
        return Path(chosen).absolute()
    import platformdirs

    return platformdirs.user_cache_path("opspec")
