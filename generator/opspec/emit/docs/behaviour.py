"""What a caller should know of a form beyond its results: waits, random numbers, options and autocast."""

from __future__ import annotations

from collections.abc import Iterator

from opspec.emit.docs.tables import Line, Mono, Row, prose, words
from opspec.lang import ir
from opspec.lang.builtins import AtenOp, Feature, OptionRead
from opspec.lang.unparse.expressions import rule_text
from opspec.lower.backends import reached_nodes
from opspec.runtime.contracts.kinds import Autocast
from opspec.spec.model.op import Form, Op, Overload
from opspec.target.options import OPTIONS

_AUTOCAST = {
    Autocast.LOWER_PRECISION: "the dtype of the autocast region",
    Autocast.FLOAT32: "float32",
    Autocast.PROMOTE: "the widest of their dtypes",
}


def behaviour(op: Op, overload: Overload, form: Form) -> Iterator[Row]:
    if overload.autocast:
        yield (words(f"under autocast, floating inputs are cast to {_AUTOCAST[overload.autocast]}"),)
    on_host = _on_host(form)
    for node in reached_nodes(op, overload, form):
        if type(node) in (ir.Launch, ir.Call, ir.Apply) and (note := _note(node, on_host)):
            yield (note,)


def waits(op: Op, overload: Overload, form: Form) -> list[ir.Node]:
    """The steps at which the host may wait for the device."""
    on_host = _on_host(form)
    return [node for node in reached_nodes(op, overload, form) if _is_wait(node, on_host)]


def _on_host(form: Form) -> set[str]:
    return {param.name for param in form.params if param.on_host}


def _is_wait(node: ir.Node, on_host: set[str]) -> bool:
    if isinstance(node, ir.Apply):
        return node.builtin.feature is Feature.WAIT and not set(ir.reads(node.args)) <= on_host
    return isinstance(node, ir.Launch) and bool(node.resized)


def _note(node: ir.Node, on_host: set[str]) -> Line | None:
    if isinstance(node, ir.Launch) and _is_wait(node, on_host):
        return "waits for ", Mono(node.kernel), " to report a size, so it cannot be captured in a graph"
    if isinstance(node, ir.Call) and (external := node.function.external):
        return "calls the project's own ", Mono(external.name), ", from ", Mono(external.header)
    if not isinstance(node, ir.Apply):
        return None
    origin = node.builtin.origin
    if isinstance(origin, OptionRead):
        return prose(f"depends on whether {OPTIONS[origin.name].doc}")
    if node.builtin.feature is Feature.RANDOM:
        return words("may draw random numbers, which advances a generator")
    if _is_wait(node, on_host):
        what = f"aten.{origin.name}" if isinstance(origin, AtenOp) else rule_text(node)
        return "waits for the device at ", Mono(what), ", so it cannot be captured in a graph"
    return None
