"""What every result depends on outside the project: Python, its packages, the compiler and the environment."""

from __future__ import annotations

import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from opspec.build import extension
from opspec.host import vendor
from opspec.testing.inputs.files import Unkeyable, digest, stamp

# torch, torch_npu and CANN read hundreds of variables, so all count but those that only describe a shell or a desktop.
_SESSION_VARIABLES = re.compile(
    r"_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|PS\d|DISPLAY|WINDOWID|STY|WINDOW|COLORTERM|LS_COLORS|GPG_TTY|PYTEST_CURRENT_TEST"
    r"|(TERM|TMUX|SSH_|XDG_SESSION_|DBUS_|VSCODE_|ITERM_|KITTY_|KONSOLE_|GNOME_|WT_|WSL_INTEROP).*"
)
_RUN_AT_START = re.compile(r".*\.pth|(site|user)customize\.py")


def python_folders() -> list[str]:
    """Where a worker may look for a module."""
    chosen = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    return list(dict.fromkeys(os.path.abspath(folder) for folder in (*chosen, *sys.path) if folder))


def cpu_key() -> str:
    """Raises `Unavailable` if there is no torch."""
    python = (sys.version, stamp(sys.executable), tuple(platform.uname()), platform.libc_ver())
    return digest(python, list(_installed()), list(_code_under(vendor.torch_folder())), list(_variables()))


def simulator_key() -> str:
    """What the simulator adds to `cpu_key`. Raises `Unavailable` if it cannot run here."""
    tools = extension.toolchain()
    return digest(tools.identity(), stamp(tools.compiler), list(_code_under(tools.torch_npu)))


def needed_libraries(library: Path) -> list[tuple[object, ...]]:
    """A stamp of each library that the loader would bring in with this one."""
    try:
        listed = subprocess.run(["ldd", library.absolute()], capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        raise Unkeyable(f"`ldd` cannot list the libraries that {library} needs") from None
    return [stamp(path) for path in re.findall(r"(/.*) \(0x", listed)]


def _variables() -> Iterator[object]:
    """One may name files, as LD_PRELOAD and OPSPEC_KERNEL_TABLE do."""
    for name, value in sorted(os.environ.items()):
        if not _SESSION_VARIABLES.fullmatch(name):
            paths = dict.fromkeys([value, *value.split(os.pathsep), *value.split()])
            yield name, value, [stamp(path) for path in paths if os.path.isfile(path)]


def _installed() -> Iterator[object]:
    """The name and version of every package, since torch calls on some, and the files that Python runs as it starts."""
    for folder in filter(os.path.isdir, python_folders()):
        for name in sorted(os.listdir(folder)):
            if name.endswith(".dist-info") or _RUN_AT_START.fullmatch(name):
                yield stamp(os.path.join(folder, name))


def _code_under(package: Path) -> Iterator[object]:
    """A package that was patched or built again may have kept its version."""
    for parent, folders, names in os.walk(package):
        folders[:] = sorted(set(folders) - {"__pycache__", "include"})
        yield from (stamp(os.path.join(parent, name)) for name in sorted(names))
