"""What to tell a team when its sources do not build, or build only in part."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from opspec.build.adapters.sources import Chosen, Unit
from opspec.build.adapters.stand_ins import unreplaced
from opspec.build.stubs import without_parameters
from opspec.diagnostics import counted, printable
from opspec.errors import UserError

_REGISTRATION = re.compile(r"^[ \t]*(?:\w*TORCH_LIBRARY\w*|PYBIND11_MODULE)\s*\(|\bRegisterOperators\b", re.MULTILINE)
_ERROR = re.compile(r"^.*:\d+:\d+: (?:fatal )?error: .*", re.MULTILINE)
_INSTALLED_INCLUDER = re.compile(r"(?:In file included| +) from /.*/(?:torch|torch_npu|usr)/include/")
_MOST_LISTED = 8
_MOST_LINES = 30  # of what the compiler or the linker printed
_FLAGS = "pass `-I FOLDER` and `-D NAME[=VALUE]` as your own build does, or name only the sources to compile"


def check_choice(chosen: Chosen, paths: Sequence[Path]) -> None:
    if not chosen.adapters:
        raise UserError(
            f"no C++ source in {_listed(map(str, paths))} includes a header of torch",
            "name the folder that has your adapters and their TORCH_LIBRARY",
        )
    for unit in chosen.adapters:
        for name, folders in unit.rivals.items():
            raise UserError(
                f"{_shown(unit.source)} needs {printable(name)}, which differs in {_listed(map(_shown, folders))}",
                "choose one with `-I FOLDER`",
            )


def left_out(chosen: Chosen, failures: Mapping[Path, str]) -> list[str]:
    """A note on each source that the library can do without. Any other failure is an error."""
    notes = []
    for unit in chosen.adapters:
        if (printed := failures.get(unit.source)) is not None:
            # With no error of its own, the compiler may have been killed, and succeed another time.
            if not unreplaced(unit) or not _ERROR.search(printed):
                raise _compile_error(unit, printed)
            notes.append(
                f"{_shown(unit.source)} is left out: it lacks {_listed(unreplaced(unit))}\n  {_first(printed)}"
            )
    for unit in chosen.helpers:
        if (printed := failures.get(unit.source)) is not None:
            if not _ERROR.search(printed):
                raise _compile_error(unit, printed)
            notes.append(f"{_shown(unit.source)} is left out: it does not compile\n  {_first(printed)}")
    registering = [unit for unit in chosen.adapters if unit.mentions(_REGISTRATION)] or chosen.adapters
    if all(unit.source in failures for unit in registering):
        raise _compile_error(registering[0], failures[registering[0].source])
    return notes


def stubbed(names: Iterable[str]) -> list[str]:
    functions = sorted({without_parameters(name) for name in names})
    if not functions:
        return []
    count = counted(len(functions), "function")
    return [f"an op raises if it calls what no source here defines ({count}): {_listed(functions)}"]


def link_error(printed: str, objects: Mapping[Path, Path]) -> UserError:
    for source, product in objects.items():
        printed = printed.replace(str(product), str(source))
    return UserError(
        f"the sources do not link:\n{_excerpt(printed)}",
        "if they belong to several libraries, or to builds for different SoCs, name only those of one",
    )


def _compile_error(unit: Unit, printed: str) -> UserError:
    reason = f"{_shown(unit.source)} does not compile:\n{_excerpt(printed)}"
    if missing := unreplaced(unit):
        return UserError(reason, f"it includes {_listed(missing)}, which the named paths do not have; {_FLAGS}")
    return UserError(reason, _FLAGS)


def _excerpt(printed: str) -> str:
    lines = [line for line in _from_here(printed).strip().splitlines() if not _INSTALLED_INCLUDER.match(line)]
    return "\n".join(f"  {printable(line.expandtabs())}" for line in lines[:_MOST_LINES])


def _first(printed: str) -> str:
    return printable(_from_here(_ERROR.findall(printed)[0]))


def _shown(path: Path) -> str:
    return printable(_from_here(str(path)))


def _from_here(text: str) -> str:
    """With the paths under the current folder made relative to it."""
    return re.sub(rf"(?<!\S){re.escape(os.getcwd())}/", "", text)


def _listed(names: Iterable[str]) -> str:
    names = list(names)
    text = printable(", ".join(names[:_MOST_LISTED]))
    return text if len(names) <= _MOST_LISTED else f"{text} and {len(names) - _MOST_LISTED} more"
