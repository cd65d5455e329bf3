"""ATen's ops, read from the table that torch ships, without importing torch. Only the entries asked for are parsed."""

from __future__ import annotations

import functools
import re
from pathlib import Path

import torchgen
import yaml

from opspec.lang.records import record

_ENTRY = re.compile(r"\n- (?=func: (\w+)[.(])")


@record
class AtenEntry:
    """An entry of native_functions.yaml."""

    schema: str
    is_function: bool  # C++ has it as `at::name`. Otherwise it is only a method of tensors
    dispatch_keys: frozenset[str]  # those that have a kernel. An entry that names none is CompositeImplicitAutograd
    composite_kernels: frozenset[str]  # the functions of `at::native` that run it on every device
    tags: frozenset[str]
    checks_devices: bool  # the dispatcher refuses tensors on different devices


@functools.cache
def _texts() -> dict[str, list[str]]:
    table = Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml"
    texts: dict[str, list[str]] = {}
    parts = _ENTRY.split(table.read_text("utf-8"))
    for name, text in zip(parts[1::2], parts[2::2], strict=True):
        texts.setdefault(name, []).append(text)
    return texts


def aten_names() -> list[str]:
    return list(_texts())


@functools.cache
def aten_entries(name: str) -> tuple[AtenEntry, ...]:
    """The overloads of an op, in the table's order."""
    entries = []
    for text in _texts().get(name, []):
        (fields,) = yaml.load(f"- {text}", yaml.CSafeLoader)
        keys = {key.strip() for listed in fields.get("dispatch", ()) for key in listed.split(",")}
        if "structured_delegate" in fields or "ufunc_inner_loop" in fields:
            keys.add("CPU")
        tags = fields.get("tags", [])
        entry = AtenEntry(
            schema=fields["func"],
            is_function="function" in fields.get("variants", "function"),
            dispatch_keys=frozenset(keys or {"CompositeImplicitAutograd"}),
            composite_kernels=_composite_kernels(name, fields.get("dispatch")),
            tags=frozenset([tags] if isinstance(tags, str) else tags),
            checks_devices=fields.get("device_check") != "NoCheck",
        )
        entries.append(entry)
    return tuple(entries)


def _composite_kernels(name: str, dispatch: dict[str, str] | None) -> frozenset[str]:
    if dispatch is None:
        return frozenset({name, f"{name}_out"})
    return frozenset(kernel for keys, kernel in dispatch.items() if "Composite" in keys and "Nested" not in keys)
