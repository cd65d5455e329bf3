"""Warnings about an op's gates, kernels and routes. Each rule's docstring says why."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping

from opspec.analysis.oracle import Oracle, Program
from opspec.analysis.soc_groups import soc_gates, soc_names
from opspec.analysis.table import Cause, Routing, table_on
from opspec.diagnostics import Span, closest
from opspec.lang import ir
from opspec.lang.builtins import BuiltinName
from opspec.lang.records import record
from opspec.lang.releases import FIRST_CANN
from opspec.lower.backends import own_statements
from opspec.spec.model.backend import unprobed_kernels
from opspec.spec.model.op import Form, Op, Overload
from opspec.target.cann import is_ranked_cann
from opspec.target.env import Env
from opspec.target.socs import REPRESENTATIVE, Soc

Routings = Mapping[str, Routing]


@record
class Suspect:
    """What a rule has found."""

    message: str
    span: Span
    fix: str


@record
class _Place:
    """A rule, or a backend's steps."""

    span: Span
    nodes: list[ir.Node]  # all that is in it, and in the functions that it calls


def _places(op: Op, overload: Overload, form: Form) -> Iterator[_Place]:
    rules: list[ir.Rule | None] = [*overload.lets.values(), *overload.where, *(check.rule for check in form.checks)]
    for output in overload.outputs:
        rules += [output.shape, output.dtype, output.strides, output.value, output.present_if, output.written_if]
    rules += [backend.fallback.also_when for backend in form.backends.values() if backend.fallback]
    for rule in rules:
        if rule:
            yield _Place(rule.span, ir.walk_through_calls([rule.expr]))
    for route, backend in form.backends.items():
        # An allocation repeats an output's rules, which have their own place.
        steps = [node for node in own_statements(op, overload, form, route) if not isinstance(node, ir.Allocate)]
        yield _Place(backend.span, ir.walk_through_calls(steps))


def _gates(op: Op, subject: ir.GateSubject) -> Iterator[tuple[str, Span]]:
    """The kernels or the versions that the op asks after, each with its place."""
    for overload, form in op.forms():
        for place in _places(op, overload, form):
            for node in place.nodes:
                if isinstance(node, ir.Gate) and node.subject is subject:
                    yield node.value, place.span


def soc_order(op: Op, routings: Routings) -> Iterator[Suspect]:
    """torch_npu numbers the 310B edge chips between A2 and A3, so `soc >= Ascend910B1` does not mean "A2 or newer"."""
    for overload, form in op.forms():
        if table_on(routings[form.name], REPRESENTATIVE["Ascend310B"]).rows[-1].fails_for(Cause.SPEC):
            continue
        for place in _places(op, overload, form):
            if any(map(_treats_edge_as_new, _ordered_conditions(place.nodes))):
                fix = "name the families, as in `soc in [A2, A3, Ascend950]`"
                yield Suspect("this ordered SoC comparison treats Ascend310B as it does A2", place.span, fix)


def _has_ordered_gate(nodes: Iterable[ir.Node]) -> bool:
    unordered = (BuiltinName.EQUAL, BuiltinName.NOT_EQUAL)
    return any(isinstance(gate, ir.Apply) and gate.builtin.name not in unordered for gate in soc_gates(nodes))


def _ordered_conditions(nodes: list[ir.Node]) -> list[ir.Expr]:
    """An ordered comparison is judged with the rest of its condition, which may shut 310B out again."""
    if not _has_ordered_gate(nodes):
        return []
    compound = [node for node in nodes if isinstance(node, ir.Logic)]
    parts = {id(part) for condition in compound for part in ir.walk(condition.operands)}
    whole = [condition for condition in (*compound, *soc_gates(nodes)) if id(condition) not in parts]
    return [condition for condition in whole if _has_ordered_gate(ir.walk([condition]))]


def _treats_edge_as_new(condition: ir.Expr) -> bool:
    program = Program()
    old, edge, new = (
        Oracle(program, Env(REPRESENTATIVE[family]), settings_open=True).value_if_any(condition, {})
        for family in ("Ascend310P", "Ascend310B", "A2")
    )
    return edge == new and new != old


def cann_rank(op: Op, routings: Routings) -> Iterator[Suspect]:
    """torch_npu puts a name that it cannot rank before its whole series, so `cann >= "9.1.RC1"` holds on 9.0.0."""
    for version, span in _gates(op, ir.GateSubject.CANN):
        # torch_npu compares the text with its first release, and raises for what sorts before that.
        if version.startswith("8.1.") and version < FIRST_CANN:
            message = f"torch_npu takes {version} for a CANN before {FIRST_CANN}, and raises at this gate"
            yield Suspect(message, span, "write 8.1.RC1 or 8.2.RC1")
        elif not is_ranked_cann(version):
            fix = "write releases before 8.5 as 8.3.RC1, and later ones as 9.1.0 or 9.1.0-rc.1"
            yield Suspect(f"torch_npu cannot rank CANN {version}, so older ones pass this gate", span, fix)


def _names(socs: Iterable[Soc]) -> str:
    return soc_names(tuple(sorted(socs)))


def unsupported_kernel(op: Op, routings: Routings) -> Iterator[Suspect]:
    """The caller gets CANN's error from the launch, where a check or a fallback would have served better."""
    refused: dict[tuple[str, Span], set[Soc]] = {}
    for routing in routings.values():
        for socs, table in routing.items():
            for row in (*table.rows, *table.usual):
                for refusal in row.refusals(Cause.KERNEL):
                    refused.setdefault((refusal.kernel, row.span or op.span), set()).update(socs)
    for (kernel, span), where in refused.items():
        fix = "refuse those SoCs in `checks` or `where`, or send them to `acl_op` with `also_when`"
        yield Suspect(f"{kernel} does not run on {_names(where)}, but calls there are routed to it", span, fix)


def no_route(op: Op, routings: Routings) -> Iterator[Suspect]:
    """The 950 has no aclop, so an op that needs one fails there although no rule says so."""
    refused: dict[Span, set[Soc]] = {}
    for routing in routings.values():
        for socs, table in routing.items():
            last = table.usual[-1]
            if last.refusals(Cause.NO_ACLOP):
                refused.setdefault(last.span or op.span, set()).update(socs)
    for span, where in refused.items():
        fix = "give it an aclnn kernel in `op_api`, or refuse it in `checks` or `where`"
        yield Suspect(f"calls on {_names(where)} have no route, as it has no aclop", span, fix)


def fallback_without_aclop(op: Op, routings: Routings) -> Iterator[Suspect]:
    """`also_when` sends some calls to aclop. The 950 has none, so those calls fail there while the rest work."""
    for _, form in op.forms():
        rule = form.op_api.fallback.also_when if form.op_api and form.op_api.fallback else None
        failing: list[Soc] = []
        for socs, table in routings[form.name].items():
            if any(row.when is not None and row.fails_for(Cause.NO_ACLOP) for row in table.usual):
                failing += socs
        if rule and failing:
            message = f"on {_names(failing)}, which has no aclop, calls that meet this condition fail"
            fix = "add `soc not in Ascend950` to the condition, or refuse those calls in `checks` or `where`"
            yield Suspect(message, rule.span, fix)


def no_fallback(op: Op, routings: Routings) -> Iterator[Suspect]:
    """Without `fallback`, only JIT mode and internal formats lead to `acl_op`. On a CANN that lacks the aclnn kernel
    the call fails, although the op has a backend that would serve it."""
    for _, form in op.forms():
        if form.op_api is None or form.acl_op is None or form.op_api.fallback:
            continue
        if needed := unprobed_kernels(form.op_api.steps or ()):
            message = f"where CANN lacks {needed[0]}, calls fail and do not fall back to `acl_op`"
            yield Suspect(message, form.op_api.span, "add `fallback: acl_op`")


def unknown_kernel(op: Op, known: Collection[str]) -> Iterator[Suspect]:
    """A kernel is looked up by name when the op runs. A misspelt one compiles, and then fails or always falls back."""
    for name, span in kernel_names(op).items():
        if name not in known:
            meant = closest(name, sorted(known))
            fix = f"write `{meant}` if that is meant, or declare the kernel" if meant else "declare the kernel"
            yield Suspect(f"no header and no library declares `{name}`", span, fix)


def kernel_names(op: Op) -> dict[str, Span]:
    """The aclnn kernels that the op launches or asks after."""
    names = {name: kernel.span for name, kernel in op.kernels.items() if kernel.is_aclnn}
    for name, span in _gates(op, ir.GateSubject.KERNEL):
        names.setdefault(name, span)
    for _, form in op.forms():
        if form.op_api and form.op_api.fallback:
            for name in form.op_api.fallback.when_missing:
                names.setdefault(name, form.op_api.span)
    return names
