"""What a build that runs without opspec takes from its surroundings."""

import importlib.util
import os
import shutil
from pathlib import Path

from .project import BuildError
from .toolchain import Toolchain


def installed_toolchain() -> Toolchain:
    compiler = shutil.which(os.environ.get("CXX") or "g++")
    if compiler is None:
        raise BuildError("the C++ compiler was not found", "install g++, or set CXX")
    return Toolchain(compiler, _package_folder("torch"), _package_folder("torch_npu"))


def build_cache(build_folder: Path) -> Path:
    """Where OPSPEC_CACHE is set, what `opspec build` has compiled there is reused."""
    return Path(os.environ.get("OPSPEC_CACHE") or build_folder).resolve() / "extension"


def _package_folder(name: str) -> Path:
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        raise BuildError(f"{name} was not found", "install it, and give pip `--no-build-isolation`")
    return Path(spec.origin).parent
