"""What ATen declares, read from the table that torch ships, without importing torch."""

import contextlib
from collections.abc import Sequence

from opspec.importer.failure import Untranslatable
from opspec.importer.signatures import Argument, Schema, parse_schema
from opspec.lang.types import Type
from opspec.runtime.contracts.kinds import FormKind
from opspec.spec.read.aten_table import aten_entries


def on_cpu(name: str, kind: FormKind, inputs: Sequence[Argument]) -> Schema | None:
    """ATen's op of this name and kind that takes such inputs, if it runs on CPU tensors."""
    for entry in aten_entries(name):
        try:
            schema = parse_schema(entry.schema)
        except Untranslatable:
            continue  # an overload that no spec can have is not the one sought
        if schema.kind is kind and _types(schema.inputs) == _types(inputs):
            return schema if _runs_on_cpu(entry.dispatch_keys) else None
    return None


def named(full_name: str) -> Schema | None:
    """ATen's overload of this name, if a spec could have it."""
    for entry in aten_entries(full_name.partition(".")[0]):
        if entry.schema.partition("(")[0] == full_name:
            with contextlib.suppress(Untranslatable):
                return parse_schema(entry.schema)
    return None


def checks_devices(full_name: str) -> bool:
    entries = aten_entries(full_name.partition(".")[0])
    return all(entry.checks_devices for entry in entries if entry.schema.partition("(")[0] == full_name)


def is_pointwise(full_name: str) -> bool:
    entries = aten_entries(full_name.partition(".")[0])
    return any("pointwise" in entry.tags for entry in entries if entry.schema.partition("(")[0] == full_name)


def _runs_on_cpu(keys: frozenset[str]) -> bool:
    return "CPU" in keys or any(key.startswith("Composite") and "NestedTensor" not in key for key in keys)


def _types(inputs: Sequence[Argument]) -> list[tuple[Type, bool]]:
    return [(argument.type.rule_type, argument.keyword) for argument in inputs]
