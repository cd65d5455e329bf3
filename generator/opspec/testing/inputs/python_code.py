"""What a piece of Python can reach, judged from its text: other ops, other modules, or the world outside."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib.machinery import PathFinder
from pathlib import Path

from opspec.testing.inputs.files import Unkeyable

# Their versions are in every key, and but for `_READERS` they compute only from their arguments.
_COMPUTING_MODULES = frozenset({
    "__future__", "abc", "bisect", "builtins", "cmath", "collections", "contextlib", "copy", "dataclasses", "decimal",
    "enum", "fractions", "functools", "heapq", "itertools", "math", "numbers", "numpy", "operator", "opspec", "re",
    "statistics", "string", "struct", "sympy", "torch", "typing", "warnings",
})  # fmt: skip
# Built-ins, and members of those modules, that read a file or run code which the text does not show.
_READERS = frozenset({
    "DataSource", "__import__", "cpp_extension", "eval", "exec", "from_file", "fromfile", "fromregex", "genfromtxt",
    "hub", "load", "load_library", "loadtxt", "memmap", "open", "open_memmap", "os", "sys",
})  # fmt: skip
_HOLDERS = ("reference", "TORCH_OPS")  # Each op is an attribute of these.
_REGISTRIES = frozenset({"OPS", "ops", "_ops", "contracts", *_HOLDERS})  # Any op can be found through these.
_PYTORCHS_NAMESPACES = ("aten", "prims")


@dataclass
class Reach:
    functions: set[str] = field(default_factory=set)  # the names by which it may call ops of the package
    any_op: bool = False  # whether it may call one that it does not name
    modules: set[str] = field(default_factory=set)  # top-level ones, whose files must be read too


def reach_of(nodes: Iterable[ast.AST], package: str) -> Reach:
    """`package` is the generated one. Raises `Unkeyable` if the code may read what no key holds."""
    reach = Reach()
    pending = list(nodes)
    while pending:
        node = pending.pop()
        match node:
            case ast.Import():
                for alias in node.names:
                    _note_import(reach, alias.name.split("."), package)
                    reach.any_op |= alias.name.partition(".")[0] == package
            case ast.ImportFrom():
                _note_import_from(reach, node, package)
            case ast.Attribute() | ast.Name(ctx=ast.Load()):
                root, attributes = _split_chain(node)
                if isinstance(root, ast.Name):
                    _note_use(reach, root.id, attributes)
                else:
                    _note_use(reach, "", attributes)
                    pending.append(root)
            case _:
                pending += ast.iter_child_nodes(node)
    return reach


def module_files(name: str, folders: Sequence[str]) -> list[Path]:
    """The files of every top-level module or package of this name in the folders, whichever Python would choose."""
    PathFinder.invalidate_caches()
    files: list[Path] = []
    for spec in filter(None, (PathFinder.find_spec(name, [folder]) for folder in folders)):
        for folder in spec.submodule_search_locations or ():
            files += _code_under(Path(folder))
        if spec.submodule_search_locations is None and spec.origin:
            files.append(Path(spec.origin))
    if not files:
        raise Unkeyable(f"imports `{name}`, whose source was not found")
    if any(path.suffix != ".py" for path in files):
        raise Unkeyable(f"imports `{name}`, which has compiled code")
    return files


def _code_under(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.is_dir() and path.name.isidentifier() and path.name != "__pycache__":
            yield from _code_under(path)
        elif path.suffix in (".py", ".pyc", ".so", ".pyd"):
            yield path


def _split_chain(node: ast.expr) -> tuple[ast.expr, list[str]]:
    """`a.b.c` as `a` and the names that follow."""
    attributes: list[str] = []
    while isinstance(node, ast.Attribute):
        attributes.insert(0, node.attr)
        node = node.value
    return node, attributes


def _note_use(reach: Reach, root: str, attributes: list[str]) -> None:
    _refuse_readers([root, *attributes])
    match [root, *attributes]:
        case ["torch", "ops", namespace, *_] if namespace in _PYTORCHS_NAMESPACES:
            pass
        case ["torch", "ops", _, function, *_]:
            reach.functions.add(function)
        case [holder, function, *_] if holder in _HOLDERS:
            reach.functions.add(function)
        case names:
            reach.any_op |= not _REGISTRIES.isdisjoint(names)


def _note_import(reach: Reach, path: list[str], package: str) -> None:
    top = path[0]
    if top in sys.stdlib_module_names and top not in _COMPUTING_MODULES:
        raise Unkeyable(f"imports `{top}`")
    if top in _COMPUTING_MODULES:
        _refuse_readers(path)
    elif top != package:
        reach.modules.add(top)


def _note_import_from(reach: Reach, node: ast.ImportFrom, package: str) -> None:
    path = (node.module or "").split(".")
    names = [alias.name for alias in node.names]
    _refuse_readers(names)
    if node.level == 0:
        _note_import(reach, path, package)
    if node.level or path[0] == package:
        reach.functions.update(path[-1:], names)
    if path[0] == package and path[1:2] in (["contracts"], ["ops"]):
        reach.any_op = True
    for alias in node.names:
        is_followed = alias.name in _HOLDERS and alias.asname is None
        reach.any_op |= (alias.name in _REGISTRIES and not is_followed) or (alias.name, path[0]) == ("*", package)


def _refuse_readers(names: Iterable[str]) -> None:
    for name in names:
        if name in _READERS:
            raise Unkeyable(f"uses `{name}`")
