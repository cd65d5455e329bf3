"""The other ops that one op calls. It is apart from `relations.py`, which runs on remembered ops without the model."""

from __future__ import annotations

from opspec.emit.summary import Uses
from opspec.lang import ir
from opspec.spec.model.op import Op


def uses_of(op: Op) -> Uses:
    if not op.callees:
        return Uses([], [])
    steps = ir.walk_through_calls([root for overload in op.overloads for root in overload.roots()])
    gradients = [gradient.value for overload in op.overloads for gradient in overload.backward]
    return Uses(*(sorted({node.op for node in nodes if isinstance(node, ir.OpCall)}) for nodes in (steps, gradients)))
