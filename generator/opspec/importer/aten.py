"""What ATen declares, read from the table that torch ships, without importing torch."""

import functools
from collections.abc import Sequence
from importlib import resources
from typing import NotRequired, TypedDict

import yaml

from opspec.importer.failure import Untranslatable
from opspec.importer.signatures import Argument, Schema, parse_schema
from opspec.lang.types import Type
from opspec.runtime.contracts.kinds import FormKind


class _Declaration(TypedDict):
    """The keys that we read of an entry in native_functions.yaml."""

    func: str
    dispatch: NotRequired[dict[str, str]]


@functools.cache
def _declarations() -> dict[str, list[_Declaration]]:
    table = resources.files("torchgen") / "packaged/ATen/native/native_functions.yaml"
    by_name: dict[str, list[_Declaration]] = {}
    for declaration in yaml.load(table.read_bytes(), yaml.CSafeLoader):
        name = declaration["func"].partition("(")[0].partition(".")[0]
        by_name.setdefault(name, []).append(declaration)
    return by_name


def on_cpu(name: str, kind: FormKind, inputs: Sequence[Argument]) -> Schema | None:
    """ATen's op of this name and kind that takes such inputs, if it runs on CPU tensors."""
    for declaration in _declarations().get(name, []):
        try:
            schema = parse_schema(declaration["func"])
        except Untranslatable:
            continue  # an overload that no spec can have is not the one sought
        if schema.kind is kind and _types(schema.inputs) == _types(inputs):
            return schema if _runs_on_cpu(declaration) else None
    return None


def _runs_on_cpu(declaration: _Declaration) -> bool:
    if "dispatch" not in declaration or "structured_delegate" in declaration or "ufunc_inner_loop" in declaration:
        return True
    keys = {key.strip() for listed in declaration["dispatch"] for key in listed.split(",")}
    return "CPU" in keys or any(key.startswith("Composite") and "NestedTensor" not in key for key in keys)


def _types(inputs: Sequence[Argument]) -> list[tuple[Type, bool]]:
    return [(argument.type.rule_type, argument.keyword) for argument in inputs]
