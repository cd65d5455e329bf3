"""How ops refer to one another. Half of it is in other ops' specs, so it is worked out for the whole project."""

from __future__ import annotations

import re
from collections.abc import Mapping

from opspec.emit.docs.tables import OpLink, Row, TextTable, joined, words
from opspec.emit.summary import Relations, Uses

# As in gelu_backward, npu_geglu_grad and _softmax_backward_data.
_NAMED_AS_BACKWARD = re.compile(r"(\w+?)_(?:backward|grad)(?:_\w+)?")
_LABELS = ("Backward", "Forward", "Backward, by its name", "Forward, by its name", "Calls", "Called by")


def relations(ops: Mapping[str, Uses]) -> dict[str, Relations]:
    """PyTorch keeps the gradients of ATen's ops, so no spec links those. They are paired by their names."""
    found: dict[str, dict[str, list[str]]] = {}

    def link(op: str, label: str, other: str, back: str) -> None:
        found.setdefault(op, {}).setdefault(label, []).append(other)
        found.setdefault(other, {}).setdefault(back, []).append(op)

    for name, uses in ops.items():
        for other in uses.in_gradients:
            link(name, "Backward", other, "Forward")
        for other in uses.in_steps:
            link(name, "Calls", other, "Called by")
    for name in ops:
        match = _NAMED_AS_BACKWARD.fullmatch(name)
        if match and "Forward" not in found.get(name, ()):
            for forward in (match[1], f"{match[1]}_forward"):
                if forward in ops:
                    link(forward, "Backward, by its name", name, "Forward, by its name")
    return {
        name: {label: sorted(found[name][label]) for label in _LABELS if label in found[name]} if name in found else {}
        for name in ops
    }


def common_stem(op: str) -> str:
    """What its name shares with those of the ops that it may be paired with by name."""
    return re.split("_(?:backward|grad|forward)", op)[0].rstrip("_")


def relations_table(related: Relations) -> TextTable:
    rows: list[Row] = [
        (words(label), joined([(OpLink(name),) for name in names], ", ")) for label, names in related.items()
    ]
    return TextTable("Related ops", ("Relation", "Ops"), rows)
