"""Warnings of contracts that are legal but suspect. Each rule's docstring says why, and a spec can waive it."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from opspec.analysis import routes
from opspec.analysis.routes import Routing
from opspec.analysis.satisfiable import first_impossible
from opspec.diagnostics import Finding, Severity, Span, closest, suggest
from opspec.lang import ir
from opspec.lang.check.gates import is_aclnn_name
from opspec.lang.releases import FIRST_CANN
from opspec.lower.backends import form_statements, own_statements
from opspec.spec.model.kernel import Code
from opspec.spec.model.op import Absent, Form, Op, Overload
from opspec.target.cann import is_ranked_cann
from opspec.target.socs import REPRESENTATIVE, Soc


class Suspect(NamedTuple):
    message: str
    span: Span
    fix: str


Routings = Mapping[str, Routing]


def soc_order(op: Op, routings: Routings) -> Iterator[Suspect]:
    """torch_npu numbers the 310B edge chips between A2 and A3, so `soc >= Ascend910B1` does not mean "A2 or newer"."""
    old, edge, new = (REPRESENTATIVE[family] for family in ("Ascend310P", "Ascend310B", "A2"))
    for overload, form in op.forms():
        last = routes.routes_on(routings[form.name], edge)[-1]
        if last.target == "error" and last.steps and last.steps[0].cause == "spec":
            continue
        for roots, span in _places(op, overload, form):
            nodes = ir.walk_through_calls(roots)
            if not any(map(_is_ordered, routes.soc_gates(nodes))):
                continue
            # A comparison is judged with the rest of its condition, which may shut 310B out again.
            conditions = [n for n in nodes if type(n) is ir.Logic] + routes.soc_gates(nodes)
            parts = {id(part) for node in nodes if type(node) is ir.Logic for part in ir.walk(node.operands)}
            for condition in conditions:
                if id(condition) not in parts and any(map(_is_ordered, routes.soc_gates(ir.walk([condition])))):
                    before, on_edge, after = (routes.on_soc(condition, soc, {}) for soc in (old, edge, new))
                    if on_edge == after != before:
                        fix = "name the families, as in `soc in [A2, A3, Ascend950]`"
                        yield Suspect("this ordered SoC comparison treats Ascend310B as it does A2", span, fix)


def _is_ordered(gate: ir.Expr) -> bool:
    return type(gate) is ir.Apply and gate.builtin.name not in ("==", "!=")


def _places(op: Op, overload: Overload, form: Form) -> Iterator[tuple[Iterable[ir.Node], Span]]:
    rules: list[ir.Rule | None] = [*overload.lets.values(), *overload.where, *(check.rule for check in form.checks)]
    rules += [rule for o in overload.outputs for rule in (o.shape, o.dtype, o.present_if, o.written_if)]
    rules += [backend.fallback.also_when for backend in form.backends.values() if backend.fallback]
    yield from (([rule.expr], rule.span) for rule in rules if rule)
    for route, backend in form.backends.items():
        yield (
            [node for node in own_statements(op, overload, form, route) if type(node) is not ir.Allocate],
            backend.span,
        )


def cann_rank(op: Op, routings: Routings) -> Iterator[Suspect]:
    """torch_npu puts a name that it cannot rank before its whole series, so `cann >= "9.1.RC1"` holds on 9.0.0."""
    for overload, form in op.forms():
        for roots, span in _places(op, overload, form):
            for node in ir.walk_through_calls(roots):
                if type(node) is not ir.Gate or node.subject is not ir.GateSubject.CANN:
                    continue
                # torch_npu compares the text with its first release, and raises for what sorts before that.
                if node.value.startswith("8.1.") and node.value < FIRST_CANN:
                    message = f"torch_npu takes {node.value} for a CANN before {FIRST_CANN}, and raises at this gate"
                    yield Suspect(message, span, "write 8.1.RC1 or 8.2.RC1")
                elif not is_ranked_cann(node.value):
                    fix = "write releases before 8.5 as 8.3.RC1, and later ones as 9.1.0 or 9.1.0-rc.1"
                    yield Suspect(f"torch_npu cannot rank CANN {node.value}, so older ones pass this gate", span, fix)


def unsupported_kernel(op: Op, routings: Routings) -> Iterator[Suspect]:
    """The caller gets CANN's error from the launch, where a check or a fallback would have served better."""
    for refusal, span, socs in _refused(routings, "kernel", lambda each: each):
        fix = "refuse those SoCs in `checks` or `where`, or send them to `acl_op` with `also_when`"
        yield Suspect(f"{refusal.removesuffix('this SoC')}{socs}, but calls there are routed to it", span, fix)


def no_route(op: Op, routings: Routings) -> Iterator[Suspect]:
    """The 950 has no aclop, so an op that needs one fails there although no rule says so."""
    for _, span, socs in _refused(routings, "no route", lambda each: routes.usual(each)[-1:]):
        fix = "give it an aclnn kernel in `op_api`, or refuse it in `checks` or `where`"
        yield Suspect(f"calls on {socs} have no route, as it has no aclop", span, fix)


def fallback_without_aclop(op: Op, routings: Routings) -> Iterator[Suspect]:
    """`also_when` sends some calls to aclop. The 950 has none, so those calls fail there while the rest work."""
    for _, form in op.forms():
        rule = form.op_api.fallback.also_when if form.op_api and form.op_api.fallback else None
        failing = [
            soc
            for socs, each in routings[form.name].items()
            if any(_lacks_aclop(route) for route in routes.usual(each)[:-1])
            for soc in socs
        ]
        if rule and failing:
            names = routes.soc_names(tuple(sorted(failing)))
            fix = "add `soc not in Ascend950` to the condition, or refuse those calls in `checks` or `where`"
            yield Suspect(f"on {names}, which has no aclop, calls that meet this condition fail", rule.span, fix)


def _lacks_aclop(route: routes.Route) -> bool:
    return route.target == "error" and any(step.cause == "no route" for step in route.steps or ())


def no_fallback(op: Op, routings: Routings) -> Iterator[Suspect]:
    """Without `fallback`, only JIT mode and internal formats lead to `acl_op`. On a CANN that lacks the aclnn kernel
    the call fails, although the op has a backend that would serve it."""
    for _, form in op.forms():
        if form.op_api and form.acl_op and not form.op_api.fallback:
            nodes = ir.walk(form.op_api.steps or ())
            probed = {node.value for node in nodes if type(node) is ir.Gate}
            launched = [node.kernel for node in nodes if type(node) is ir.Launch and is_aclnn_name(node.kernel)]
            if needed := [name for name in launched if name not in probed]:
                message = f"where CANN lacks {needed[0]}, calls fail and do not fall back to `acl_op`"
                yield Suspect(message, form.op_api.span, "add `fallback: acl_op`")


def unknown_kernel(op: Op, known: Collection[str]) -> Iterator[Suspect]:
    """A kernel is looked up by name when the op runs. A misspelt one compiles, and then fails or always falls back."""
    for name, span in _kernel_names(op).items():
        if name not in known:
            meant = closest(name, sorted(known))
            fix = f"write `{meant}` if that is meant, or declare the kernel" if meant else "declare the kernel"
            yield Suspect(f"no header and no library declares `{name}`", span, fix)


def _kernel_names(op: Op) -> dict[str, Span]:
    """The aclnn kernels that the op launches or asks after."""
    names = {name: kernel.span for name, kernel in op.kernels.items() if kernel.is_aclnn}
    for overload, form in op.forms():
        for roots, span in _places(op, overload, form):
            for node in ir.walk_through_calls(roots):
                if type(node) is ir.Gate and node.subject is ir.GateSubject.KERNEL:
                    names.setdefault(node.value, span)
        if form.op_api and form.op_api.fallback:
            for name in form.op_api.fallback.when_missing:
                names.setdefault(name, form.op_api.span)
    return names


def named_kernels(ops: Iterable[Op]) -> set[str]:
    return {name for op in ops for name in _kernel_names(op)}


def _refused(
    routings: Routings, cause: str, among: Callable[[tuple[routes.Route, ...]], Iterable[routes.Route]]
) -> Iterator[tuple[str, Span, str]]:
    found: dict[tuple[str, Span], set[Soc]] = {}
    for socs, each in (item for routing in routings.values() for item in routing.items()):
        for route in among(each):
            for step in route.steps or ():
                if step.cause == cause and route.span:
                    found.setdefault((step.refusal, route.span), set()).update(socs)
    for (refusal, span), where in found.items():
        yield refusal, span, routes.soc_names(tuple(sorted(where)))


def unused_input(op: Op, routings: Routings) -> Iterator[Suspect]:
    """A caller who passes it expects an effect, and on the device it has none."""
    for overload, form in op.forms():
        first = form.op_api or form.acl_op
        if first is None or first.hand_written:
            continue
        declared = {input.span for input in overload.inputs}  # the place of the checks that `values` gives
        roots: list[ir.Node] = [check.rule.expr for check in form.checks if check.rule.span not in declared]
        roots += [rule.expr for o in overload.outputs for rule in (o.shape, o.dtype, o.present_if) if rule]
        roots += form_statements(op, overload, form)
        read = set(ir.reads([*roots, *overload.values().needed_by(*roots)]))
        for input in overload.inputs:
            if input.name not in read:
                fix = "pass it to a kernel, or list it under `unsupported`"
                yield Suspect(f"no step, check or output rule reads `{input.name}`", input.span, fix)


def never_true(op: Op, routings: Routings) -> Iterator[Suspect]:
    """Every call fails it, so the op cannot be used. `require` states what must hold, not what is refused."""
    for overload, form in op.forms():
        if rule := first_impossible([*(check.rule for check in form.checks), *overload.where], overload):
            fix = "compare it with the inputs' domain and the checks before it"
            yield Suspect("no call can meet this condition", rule.span, fix)


def maybe_unwritten(op: Op, routings: Routings) -> Iterator[Suspect]:
    """The caller gets whatever was in device memory, and cannot tell it from a result."""
    for output in (output for overload in op.overloads for output in overload.outputs):
        rule = output.written_if or (output.present_if if output.absent is Absent.SCALAR else None)
        if rule and rule.expr != ir.TRUE:
            fix = "return None with `present_if`, or fill it with `zero_()`"
            yield Suspect(f"`{output.name}` is returned unwritten unless `{rule.text}`", rule.span, fix)


def no_reference(op: Op, routings: Routings) -> Iterator[Suspect]:
    """The op does not run on CPU, and no test compares the device's values with anything."""
    for overload in op.overloads:
        if overload.reference is None:
            yield Suspect(f"`{overload.forms[0].name}` has no reference", op.span, "add `reference`")


def no_oracle(op: Op, routings: Routings) -> Iterator[Suspect]:
    """The tests trust the reference, so a mistake in it passes them all. `reference: aten` needs no second opinion."""
    for overload in op.overloads:
        reference, oracle = overload.reference, overload.oracle
        fix = "add an `oracle` that computes the outputs another way"
        if isinstance(reference, Code) and oracle is None:
            yield Suspect(f"nothing checks the reference of `{overload.forms[0].name}`", op.span, fix)
        elif isinstance(reference, Code) and isinstance(oracle, Code) and _repeats(oracle, reference, op.name):
            yield Suspect("the oracle only repeats the reference", oracle.span, "compute the outputs another way")


def _repeats(oracle: Code, reference: Code, op: str) -> bool:
    if oracle.assigns == reference.assigns and ast.dump(ast.parse(oracle.text)) == ast.dump(ast.parse(reference.text)):
        return True
    return "reference" in oracle.reads and f"reference.{op}(" in oracle.text


RULES = {
    rule.__name__.replace("_", "-"): rule
    for rule in (
        soc_order,
        cann_rank,
        unsupported_kernel,
        no_route,
        fallback_without_aclop,
        no_fallback,
        unused_input,
        never_true,
        maybe_unwritten,
        no_reference,
        no_oracle,
    )
}
UNKNOWN_KERNEL = "unknown-kernel"
NAMES = (*RULES, UNKNOWN_KERNEL)


def lint(op: Op, routings: Routings | None = None, known_kernels: Collection[str] | None = None) -> list[Finding]:
    """The warnings that the op does not waive, and the faults in its waivers. Only headers give `known_kernels`."""
    routings = routings or routes.routings(op)
    findings = []
    for name, waiver in op.waivers.items():
        reason, span = waiver.reason, waiver.span
        if name not in NAMES:
            findings.append(Finding("bad-waiver", f"no warning is named `{name}`", span, suggest(name, NAMES)))
        elif not reason:
            findings.append(Finding("bad-waiver", "a waiver needs a reason", span, "say why it does not apply"))
    found = {name: rule(op, routings) for name, rule in RULES.items()}
    if known_kernels is not None:
        found[UNKNOWN_KERNEL] = unknown_kernel(op, known_kernels)
    for name, each in found.items():
        suspects = list(dict.fromkeys(each))
        if name not in op.waivers:
            findings += [
                Finding(
                    name, message, span, f"{fix}; or give the reason under `waive: {{{name}: ...}}`", Severity.WARNING
                )
                for message, span, fix in suspects
            ]
        elif not suspects and op.waivers[name].reason:
            message = f"there is no `{name}` warning to waive"
            findings.append(
                Finding("unused-waiver", message, op.waivers[name].span, "remove the waiver", Severity.WARNING)
            )
    return findings
