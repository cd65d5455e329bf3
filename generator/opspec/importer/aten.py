"""What ATen declares, read from the table that torch ships, without importing torch."""

import functools
import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from opspec.errors import UserError
from opspec.importer.signatures import Argument, Schema, parse_schema


@functools.cache
def _declarations() -> dict[str, list[dict[str, Any]]]:
    package = importlib.util.find_spec("torchgen")
    if package is None or package.origin is None:
        raise UserError("torch is not installed, so ATen's ops are not known", "install opspec with its dependencies")
    path = Path(package.origin).parent / "packaged/ATen/native/native_functions.yaml"
    by_name: dict[str, list[dict[str, Any]]] = {}
    for entry in yaml.load(path.read_bytes(), yaml.CSafeLoader):
        by_name.setdefault(entry["func"].partition("(")[0].partition(".")[0], []).append(entry)
    return by_name


def on_cpu(name: str, kind: str, inputs: Sequence[Argument]) -> Schema | None:
    """ATen's op of this name and kind that takes such inputs, if it runs on CPU tensors."""
    for entry in _declarations().get(name, []):
        schema = parse_schema(entry["func"])
        if schema.kind == kind and _types(schema.inputs) == _types(inputs):
            keys = {key.strip() for keys in entry.get("dispatch", ["CPU"]) for key in keys.split(",")}
            shared = "structured_delegate" in entry or "ufunc_inner_loop" in entry
            composite = any(key.startswith("Composite") and "NestedTensor" not in key for key in keys)
            return schema if shared or composite or "CPU" in keys else None
    return None


def _types(inputs: Sequence[Argument]) -> list[tuple[str, bool]]:
    return [(argument.rule_type, argument.keyword) for argument in inputs]
