"""Turns a checked backend into the statements that its C++ adapter and its contract both print."""

from __future__ import annotations

from collections.abc import Sequence

from opspec.lang import ir
from opspec.lang.records import remembered
from opspec.lower.allocation import allocate_outputs
from opspec.lower.fallback import falling_back, with_hand_overs_checked
from opspec.lower.memory.copies import keep_apart, keep_function_apart
from opspec.lower.returns import return_outputs, with_final_return
from opspec.lower.targets import copy_into_targets, resizes
from opspec.runtime.contracts.kinds import Route
from opspec.spec.model.backend import Backend
from opspec.spec.model.op import Form, Op, Overload


@remembered
def statements(op: Op, overload: Overload, form: Form, route: Route) -> ir.Block:
    """All that a backend does once the form's checks have passed. A hand-written one has no statements.

    The named values are not among them: each printer places those, together with the ones that its checks read.
    """
    return (*falling_back(form.backends[route]), *own_statements(op, overload, form, route))


def form_statements(op: Op, overload: Overload, form: Form) -> list[ir.Statement]:
    """The statements of each of the form's backends, one after the other."""
    return [statement for route in form.backends for statement in statements(op, overload, form, route)]


@remembered
def evaluated_nodes(op: Op, overload: Overload, form: Form) -> Sequence[ir.Node]:
    """The form's rules and steps, with their functions."""
    return ir.walk_through_calls([*overload.roots(steps=False), *form_statements(op, overload, form)])


@remembered
def reached_nodes(op: Op, overload: Overload, form: Form) -> Sequence[ir.Node]:
    """All that a call of the form may evaluate: its rules and steps, with its functions, kernels and callees."""
    if requirements := [rule.expr for kernel in op.kernels.values() for rule in kernel.requires]:
        own = [*overload.roots(steps=False), *form_statements(op, overload, form)]
        nodes: Sequence[ir.Node] = ir.walk_through_calls([*own, *requirements])
    else:
        nodes = evaluated_nodes(op, overload, form)
    if not op.callees:
        return nodes
    called = [op.callees[name] for name in dict.fromkeys(node.op for node in nodes if isinstance(node, ir.OpCall))]
    reached = {each.name: each for callee in called for each in (callee, *callee.all_callees())}
    roots = [root for callee in reached.values() for own in callee.overloads for root in own.roots()]
    return [*nodes, *ir.walk_through_calls(roots)]


@remembered
def own_statements(op: Op, overload: Overload, form: Form, route: Route) -> ir.Block:
    """What a backend does with a call that does not fall back."""
    return _lower(op, overload, form, form.backends[route])


def function_statements(op: Op, function: ir.Function) -> ir.Block:
    """All that a shared function does. `op` is any that calls it."""
    return keep_function_apart(function, op) if function.acts and function.body else function.body


def _lower(op: Op, overload: Overload, form: Form, backend: Backend) -> ir.Block:
    if backend.steps is None:
        return ()
    block = with_final_return(backend.steps, backend.span)
    block = with_hand_overs_checked(block)
    block = copy_into_targets(block, overload, form)
    block = allocate_outputs(block, overload, form, backend)
    block = return_outputs(block, overload, form)
    block = keep_apart(block, op, overload, form, backend)
    return (*resizes(overload, form), *block)
