"""Finds what compiling for the device needs: a compiler and torch_npu. Nothing here imports torch."""

import functools
import importlib.util
import mmap
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from locket import lock_file

from opspec.errors import Unavailable
from opspec.host.cache import cache_dir, writable

CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def compiler() -> str:
    """The path of the C++ compiler: `CXX`, or else g++."""
    _require_linux()
    name = os.environ.get("CXX") or "g++"
    path = shutil.which(name)
    if path is None:
        raise Unavailable(
            f"the C++ compiler `{name}` was not found",
            "run `sudo apt-get install g++` (or `sudo dnf install gcc-c++`), or set CXX to the path of a g++",
        )
    return path


def locate() -> Path:
    """The folder that holds the `torch_npu` package: the installed one, or else one fetched into the cache."""
    _require_linux()
    release = torch_release()
    installed = _package_folder("torch_npu")
    if installed is None:
        return _fetched(release)
    found = _release(_version_module(installed))
    if _series(found) != _series(release):
        raise Unavailable(
            f"torch_npu {found} in {installed.parent} does not match torch {release}",
            f"run `{_pip('install', '--no-deps', f'torch_npu=={_series(release)}.*')}`",
        )
    return installed.parent


def torch_folder() -> Path:
    folder = _package_folder("torch")
    if folder is None:
        raise Unavailable("torch is not installed", f"run `{_pip('install', 'torch', '--index-url', CPU_INDEX)}`")
    return folder


def torch_release() -> str:
    """The installed torch's release, such as `2.13.0`, provided that torch_npu can load beside it."""
    version = _version_module(torch_folder())
    release = _release(version)
    for key, name in (("cuda", "CUDA"), ("hip", "ROCm"), ("xpu", "XPU")):
        if version.get(key):
            raise Unavailable(
                f"torch {version['__version__']} is a {name} build, and torch_npu loads only beside the CPU build",
                f"run `{_pip('install', '--force-reinstall', f'torch=={release}', '--index-url', CPU_INDEX)}`",
            )
    return release


@functools.cache
def warn_of_unlike_builds(packages: Path) -> None:
    """torch_npu dies of a segmentation fault, with no message, beside a torch that was built with another pybind11."""
    ours = _pybind_abis((packages / "torch_npu").glob("_C.*.so"))
    torchs = _pybind_abis((torch_folder() / "lib").glob("libtorch_python.so"))
    if ours and torchs and ours != torchs:
        print(
            f"warning: torch_npu may crash as it loads: its pybind11 is {ours[0]}, and torch's is {torchs[0]}\n"
            f"   help: torch_npu is made for the build of torch at {CPU_INDEX}",
            file=sys.stderr,
        )


def _pybind_abis(libraries: Iterable[Path]) -> list[str]:
    found = []
    for library in libraries:
        with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if match := re.search(rb"__pybind11_internals_(\w+?)__", content):
                found.append(match[1].decode())
    return found


def _fetched(release: str) -> Path:
    # Kept off the default path: torch loads any torch_npu that it can see, which fails without CANN.
    target = cache_dir() / "vendor" / f"torch_npu-{release}-{sysconfig.get_config_var('SOABI')}"
    if os.path.isdir(target):
        return target
    writable(target.parent)
    with lock_file(f"{target}.lock"):
        if target.is_dir():
            return target
        partial = Path(f"{target}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        print(f"Fetching torch_npu {release} into {target.parent} (once)", file=sys.stderr)
        _install_wheel(release, partial)
        partial.rename(target)
    return target


def _install_wheel(release: str, folder: Path) -> None:
    """The newest post-release for this torch. Not each of torch's patch releases has a torch_npu of its own."""
    pip = [sys.executable, "-m", "pip", "install", "--disable-pip-version-check"]
    pip += ["--target", str(folder), "--no-deps", "--only-binary=:all:"]
    for wanted in (release, _series(release)):
        done = subprocess.run([*pip, f"torch_npu=={wanted}.*"], capture_output=True, text=True)
        if not done.returncode:
            return
    _, _, last_line = done.stderr.strip().rpartition("\n")
    raise Unavailable(
        f"could not fetch a torch_npu wheel for torch {release} on this Python and platform: {last_line}",
        f"run `{_pip('index', 'versions', 'torch_npu')}` and install the CPU build of a torch that it lists",
    )


def _require_linux() -> None:
    if sys.platform != "linux":
        raise Unavailable(
            f"torch_npu runs only on Linux, and this is {sys.platform}",
            'use WSL, or a container: `docker run -it -v "$PWD":/project -w /project python:3.11 bash`',
        )


def _package_folder(name: str) -> Path | None:
    spec = importlib.util.find_spec(name)
    return Path(spec.origin).parent if spec and spec.origin else None


def _version_module(package: Path) -> dict[str, object]:
    """The names in the package's version.py, without importing the package."""
    return runpy.run_path(str(package / "version.py"))


def _release(version: dict[str, object]) -> str:
    """`2.13.0`, for a version such as `2.13.0+cpu` or `2.13.0.post1`."""
    public, _, _ = str(version["__version__"]).partition("+")
    return ".".join(public.split(".")[:3])


def _series(release: str) -> str:
    """`2.13`, for `2.13.0`."""
    return release.rpartition(".")[0]


def _pip(*arguments: str) -> str:
    """A command for the user to run."""
    return shlex.join([sys.executable, "-m", "pip", *arguments])
