"""What an overload's gradients read. Their Python and their C++ are printed from this."""

from __future__ import annotations

from opspec.lang import ir
from opspec.lang.types import Type
from opspec.spec.model.op import Gradient, Overload


class BackwardReads:
    def __init__(self, overload: Overload) -> None:
        self.values = [gradient.value for gradient in overload.backward]
        variables = [node for node in ir.walk(self.values) if isinstance(node, ir.Var)]
        of_forward = {each.name for each in overload.inputs} | {each.name for each in overload.outputs}
        # The inputs and outputs that the gradients read.
        self.saved: dict[str, Type] = {each.name: each.declared for each in variables if each.name in of_forward}
        required = {variable.name for variable in variables if not variable.type.optional}
        # For each output whose gradient is read, whether zeros must stand for an absent one.
        self.needs_zeros = {output: f"grad_{output}" in required for output in overload.outputs_with_gradient()}

        relevant = [output for output in overload.outputs if output.name in {*self.saved, *self.needs_zeros}]
        # The `written_if` rules of the outputs that are read or whose gradient is, and what those rules read.
        self.written_if = {output.name: output.written_if.expr for output in relevant if output.written_if}
        self.lets = list(overload.values().needed_by(*self.written_if.values()))
        self.written_roots: list[ir.Node] = [*self.lets, *self.written_if.values()]
        reads = set(ir.reads(self.written_roots))
        self.written_inputs = [each for each in overload.inputs if each.name in reads]


def differentiated(gradient: Gradient) -> list[str]:
    """The inputs that it gives a gradient."""
    return [name for name in gradient.inputs if name != "_"]


def is_recorded_in_cpp(overload: Overload) -> bool:
    """Whether the extension can record the overload's calls for autograd, and compute their gradients.

    Python is left a backward that reads what the op has written to an input, for which it keeps a copy.
    """
    mutated = {each.name for each in overload.inputs if each.mutated}
    returned = {each.name for each in overload.outputs if each.alias in mutated}
    return not returned or returned.isdisjoint(ir.reads([gradient.value for gradient in overload.backward]))
