"""The other ops that one op calls. It is apart from `relations.py`, which runs on remembered ops without the model."""

from __future__ import annotations

from collections.abc import Iterable

from opspec.emit.summary import Uses
from opspec.lang import ir
from opspec.spec.model.op import Op


def uses_of(op: Op) -> Uses:
    if not op.callees:
        return Uses([], [])
    gradients = [gradient.value for overload in op.overloads for gradient in overload.backward]
    return Uses(_called(op.nodes), _called(gradients))


def _called(nodes: Iterable[ir.Node]) -> list[str]:
    return sorted({node.op for node in nodes if isinstance(node, ir.OpCall)})
