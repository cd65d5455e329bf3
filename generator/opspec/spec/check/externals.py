"""Checks `@external(...)`, which says that the project has its own C++ for a function."""

from __future__ import annotations

import ast
import re

from opspec.lang import ir
from opspec.lang.check.syntax import Snippet

_PARAMETERS = ("name", "header", "sources", "simulate_with_model")
_CPP_NAME = re.compile(r"[A-Za-z_]\w{0,99}(::[A-Za-z_]\w{0,99}){0,8}", re.ASCII)
# No part starts with a dot, so a path can neither leave the project nor name one of its hidden files.
_PATH = re.compile(r"(\w[\w.+-]{0,99}/){0,16}\w[\w.+-]{0,99}")
_HEADERS = (".h", ".hh", ".hpp")
_SOURCES = (".cpp", ".cc", ".cxx", *_HEADERS)
_HOW_TO_WRITE = 'write `@external("team::name", header="csrc/name.h", sources=["csrc/name.cpp"])`'


def check_external(snippet: Snippet, function: ast.FunctionDef) -> ir.External | None:
    match function.decorator_list:
        case []:
            return None
        case [ast.Call(func=ast.Name(id="external")) as call]:
            return _external(snippet, call)
    raise snippet.fault("syntax", "the only decorator is `@external(...)`", function.decorator_list[-1], _HOW_TO_WRITE)


def _external(snippet: Snippet, call: ast.Call) -> ir.External:
    given = snippet.match(call, "external", _PARAMETERS, call.args, call.keywords)
    if "name" not in given or "header" not in given:
        raise snippet.fault("bad-call", "`external` needs the C++ name and its header", call, _HOW_TO_WRITE)
    name = _string(snippet, given["name"])
    if not _CPP_NAME.fullmatch(name):
        raise snippet.fault("bad-name", "this is not the name of a C++ function", given["name"], _HOW_TO_WRITE)
    sources = given.get("sources", ast.List([]))
    listed = sources.elts if isinstance(sources, ast.List | ast.Tuple) else [sources]
    flag = given.get("simulate_with_model", ast.Constant(False))
    if not (isinstance(flag, ast.Constant) and isinstance(flag.value, bool)):
        raise snippet.fault("type", "`simulate_with_model` is True or False", flag, "write one of them")
    return ir.External(
        name=name,
        header=_path(snippet, given["header"], _HEADERS),
        sources=tuple(dict.fromkeys(_path(snippet, node, _SOURCES) for node in listed)),
        simulate_with_model=flag.value,
        span=snippet.span(call),
    )


def _string(snippet: Snippet, node: ast.expr) -> str:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    raise snippet.fault("type", "this must be a string", node, _HOW_TO_WRITE)


def _path(snippet: Snippet, node: ast.expr, suffixes: tuple[str, ...]) -> str:
    path = _string(snippet, node).removeprefix("./")
    if not _PATH.fullmatch(path):
        message = "this is not a path inside the project"
        raise snippet.fault("bad-value", message, node, "write it from the project's folder, with `/` and no `..`")
    if not path.endswith(suffixes):
        raise snippet.fault("bad-value", f"this must end in {' or '.join(suffixes)}", node, _HOW_TO_WRITE)
    return path
