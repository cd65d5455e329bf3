"""Warnings of contracts that are legal but suspect. Each rule's docstring says why, and a spec can waive it."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Iterator

from opspec.analysis import route_lints, routes
from opspec.analysis.route_lints import Routings, Suspect
from opspec.analysis.satisfiable import first_impossible
from opspec.analysis.soc_cases import soc_cases
from opspec.analysis.soc_groups import soc_groups, soc_names
from opspec.diagnostics import Finding, Severity, suggest
from opspec.lang import ir
from opspec.lower.backends import form_statements
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.checks import CheckOrigin
from opspec.spec.model.kernel import MISMATCH, Code
from opspec.spec.model.op import Op, Overload
from opspec.spec.model.tensors import Absent


def unused_input(op: Op, routings: Routings) -> Iterator[Suspect]:
    """A caller who passes it expects an effect, and on the device it has none."""
    for overload, form in op.forms():
        first = form.op_api or form.acl_op
        if first is None or first.hand_written:
            continue
        roots: list[ir.Node] = [check.rule.expr for check in form.checks if check.origin is not CheckOrigin.VALUES]
        for output in overload.outputs:
            roots += [rule for rule in output.rules if output.written_if is None or rule is not output.written_if.expr]
        roots += form_statements(op, overload, form)
        read = set(ir.reads([*roots, *overload.values().needed_by(*roots)]))
        for each in overload.inputs:
            # The dispatcher reads a device, to choose the kernel and the current NPU.
            if each.name not in read and each.type.base is not BaseType.DEVICE:
                fix = "pass it to a kernel, or list it under `unsupported`"
                yield Suspect(f"no step, check or output rule reads `{each.name}`", each.span, fix)


def never_true(op: Op, routings: Routings) -> Iterator[Suspect]:
    """Every call fails it, so the op cannot be used. `require` states what must hold, not what is refused."""
    for overload, form in op.forms():
        rules = [*(check.rule for check in form.checks), *overload.where]
        if rules and (rule := first_impossible(rules, overload, soc_groups(op))):
            fix = "compare it with the inputs' domain and the checks before it"
            yield Suspect("no call can meet this condition", rule.span, fix)


def maybe_unwritten(op: Op, routings: Routings) -> Iterator[Suspect]:
    """The caller gets whatever was in device memory, and cannot tell it from a result."""
    outputs = [(overload, output) for overload in op.overloads for output in overload.outputs]
    for overload, output in outputs:
        rule = output.written_if
        if rule is None and output.absent is Absent.SCALAR:
            rule = output.present_if
        if rule and rule.expr != ir.TRUE:
            fix = "return None with `present_if`, or fill it with `zero_()`"
            yield Suspect(f"`{output.name}` is returned unwritten{_unless(rule, overload)}", rule.span, fix)


def _unless(rule: ir.Rule, overload: Overload) -> str:
    cases = soc_cases(rule.expr, overload)
    if cases.keys() == {True, False}:
        return f" on {soc_names(cases[False])}"
    return "" if cases.keys() == {False} else f" unless `{rule.text}`"


def no_reference(op: Op, routings: Routings) -> Iterator[Suspect]:
    """The op does not run on CPU, and no test compares the device's values with anything."""
    for overload in op.overloads:
        has_values = overload.outputs or any(each.mutated for each in overload.inputs)
        if has_values and overload.reference is None and not overload.follows_kernels:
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


def kernel_mismatch(op: Op, routings: Routings) -> Iterator[Suspect]:
    """The launch macro passes whatever it is given, so a kernel with another prototype reads garbage or crashes."""
    for kernel in op.kernels.values():
        for finding in kernel.mismatches:
            yield Suspect(finding.message, finding.span or op.span, finding.help)


RULES = {
    MISMATCH: kernel_mismatch,
    "soc-order": route_lints.soc_order,
    "cann-rank": route_lints.cann_rank,
    "unsupported-kernel": route_lints.unsupported_kernel,
    "no-route": route_lints.no_route,
    "fallback-without-aclop": route_lints.fallback_without_aclop,
    "no-fallback": route_lints.no_fallback,
    "unused-input": unused_input,
    "never-true": never_true,
    "maybe-unwritten": maybe_unwritten,
    "no-reference": no_reference,
    "no-oracle": no_oracle,
}
UNKNOWN_KERNEL = "unknown-kernel"
NAMES = (*RULES, UNKNOWN_KERNEL)


def named_kernels(ops: Iterable[Op]) -> set[str]:
    return {name for op in ops for name in route_lints.kernel_names(op)}


def lint(op: Op, routings: Routings | None = None, known_kernels: Collection[str] | None = None) -> list[Finding]:
    """The warnings that the op does not waive, and the faults in its waivers. Only headers give `known_kernels`."""
    routings = routings or routes.routings(op)
    suspects = {name: rule(op, routings) for name, rule in RULES.items()}
    if known_kernels is not None:
        suspects[UNKNOWN_KERNEL] = route_lints.unknown_kernel(op, known_kernels)
    findings = list(_bad_waivers(op))
    for name, found in suspects.items():
        findings += _warnings(op, name, list(dict.fromkeys(found)))
    return findings


def _bad_waivers(op: Op) -> Iterator[Finding]:
    for name, waiver in op.waivers.items():
        if name not in NAMES:
            yield Finding("bad-waiver", f"no warning is named `{name}`", waiver.span, suggest(name, NAMES))
        elif not waiver.reason:
            yield Finding("bad-waiver", "a waiver needs a reason", waiver.span, "say why it does not apply")


def _warnings(op: Op, name: str, suspects: list[Suspect]) -> Iterator[Finding]:
    waiver = op.waivers.get(name)
    if waiver is None:
        for suspect in suspects:
            fix = f"{suspect.fix}; or give the reason under `waive: {{{name}: ...}}`"
            yield Finding(name, suspect.message, suspect.span, fix, Severity.WARNING)
    elif waiver.reason and not suspects:
        message = f"there is no `{name}` warning to waive"
        yield Finding("unused-waiver", message, waiver.span, "remove the waiver", Severity.WARNING)
