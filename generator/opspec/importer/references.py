"""The reference of an imported op that is one of ATen's."""

from collections.abc import Sequence

from opspec.importer import aten
from opspec.importer.signatures import Schema
from opspec.importer.table import TableEntry
from opspec.runtime.contracts.kinds import FormKind


def counterpart(entry: TableEntry) -> Schema | None:
    """ATen's functional op."""
    return aten.on_cpu(entry.schema.op, FormKind.FUNCTIONAL, entry.schema.inputs) if entry.aten else None


def reference(entry: TableEntry, overload: str, outputs: Sequence[str]) -> str:
    """`aten` where ATen has this very overload, or else Python that calls the nearest one, if there is any."""
    schema = entry.schema
    if not entry.aten:
        return ""
    arguments = [argument.var.name for argument in schema.inputs]
    if functional := counterpart(entry):
        if schema.kind is FormKind.FUNCTIONAL and functional.overload == overload:
            return "aten"
        return _call_of(functional, arguments, outputs)
    if (
        schema.kind is FormKind.INPLACE
        and schema.returns
        and (callee := aten.on_cpu(schema.name, schema.kind, schema.inputs))
    ):
        first, *rest = arguments
        return _call_of(callee, [f"{first}.clone()", *rest], outputs)
    if schema.kind is FormKind.OUT and aten.on_cpu(schema.op, schema.kind, schema.inputs):
        return "aten"
    return ""


def _call_of(callee: Schema, arguments: Sequence[str], outputs: Sequence[str]) -> str:
    pairs = zip(callee.arguments, arguments, strict=True)
    listed = ", ".join(f"{param.name}={value}" if param.keyword else value for param, value in pairs)
    name = (
        f'getattr(torch.ops.aten.{callee.name}, "from")'
        if callee.overload == "from"
        else f"torch.ops.aten.{callee.full_name}"
    )
    return f"{', '.join(outputs)} = {name}({listed})"
