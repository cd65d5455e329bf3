"""Changes to a form's steps, and to the declarations of the kernels that they launch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from opspec.kernel_table.lines import limit_text
from opspec.lang import ir
from opspec.lower.backends import own_statements
from opspec.review.diff.changes import (
    ACCEPTED,
    LAUNCHES,
    REFUSED,
    WORDS,
    CallEffect,
    Change,
    EffectKind,
    Evidence,
    Impact,
    RuleErrors,
    Subject,
    differing_lines,
    now_or_no_longer,
)
from opspec.review.diff.conditions import CallCondition, compare_conditions, parts_of
from opspec.review.diff.mathematics import differing_code
from opspec.review.diff.meaning import MeaningScope, launched, prototype
from opspec.review.diff.pairs import Pair, Side
from opspec.runtime.contracts.errors import KernelError
from opspec.runtime.contracts.kinds import Route
from opspec.spec.model.backend import Backend
from opspec.spec.model.kernel import Kernel


def compare_backends(pair: Pair) -> Iterator[Change]:
    for route in Route:
        old, new = pair.old.form.backends.get(route), pair.new.form.backends.get(route)
        if old and new:
            yield from _compare_steps(pair, route, old, new)
        elif new:
            yield Change(Impact.BEHAVIOURAL, Subject.ROUTE, f"the `{route}` backend is new", new.span)
        elif old:
            yield Change(Impact.BEHAVIOURAL, Subject.ROUTE, f"the `{route}` backend is gone")


def _compare_steps(pair: Pair, route: Route, old: Backend, new: Backend) -> Iterator[Change]:
    was, now = differing_lines(old.text or "hand_written", new.text or "hand_written")
    if pair.old.steps(route, worded=False) != pair.new.steps(route, worded=False):
        through = pair.through(_without_allocations(pair.old, route), _without_allocations(pair.new, route))
        what = "steps" if was or now or through else "steps or their outputs' formats"
        message = f"the `{route}` {what} changed{through}"
        effects = sorted((REFUSED, *_effects_on_outputs(pair), LAUNCHES), key=lambda effect: effect.impact.rank)
        evidence = Evidence(tuple(effects), (RuleErrors(KernelError),), decides=True, route=route)
        yield Change(Impact.BEHAVIOURAL, Subject.STEPS, message, new.span, was=was, now=now, evidence=evidence)
    elif pair.old.steps(route, worded=True) != pair.new.steps(route, worded=True):
        message = f"a message in the `{route}` steps changed"
        yield Change(Impact.COMPATIBLE, Subject.STEPS, message, new.span, was=was, now=now, evidence=Evidence((WORDS,)))


def _effects_on_outputs(pair: Pair) -> Iterator[CallEffect]:
    """How a change to the steps may show in the outputs that they describe."""
    for output in pair.new.overload.outputs:
        if output.from_steps:
            kinds = EffectKind.PRESENCE, EffectKind.SHAPE, EffectKind.DTYPE, EffectKind.NUMBER
            yield from (CallEffect(kind, output.name) for kind in kinds)


def _without_allocations(side: Side, route: Route) -> list[ir.Statement]:
    statements = own_statements(side.op, side.overload, side.form, route)
    return [statement for statement in statements if not isinstance(statement, ir.Allocate)]


def compare_kernels(pair: Pair) -> Iterator[Change]:
    old = launched(pair.old.op, pair.old.form)
    for name, new in launched(pair.new.op, pair.new.form).items():
        if name in old:
            # A standard kernel's file is not in the project, so the op stands for it.
            yield from (replace(change, span=None) for change in _compare_kernel(pair, old[name], new))


def _compare_kernel(pair: Pair, old: Kernel, new: Kernel) -> Iterator[Change]:
    name = f"`{new.name}`"
    old_scope, new_scope = pair.old.scope.meanings.kernel_scope(old), pair.new.scope.meanings.kernel_scope(new)
    if old.declared != new.declared:
        yield Change(Impact.COMPATIBLE, Subject.KERNEL, f"{name} is {now_or_no_longer(new.declared)} declared")
    # An inferred prototype follows from the launches.
    if prototype(old) != prototype(new) and (old.declared or new.declared):
        was, now = (", ".join(map(str, kernel.params)) for kernel in (old, new))
        yield Change(Impact.BEHAVIOURAL, Subject.KERNEL, f"the prototype of {name} changed", was=was, now=now)
    if _families(old) != _families(new):
        was, now = old.socs_text, new.socs_text
        message = f"the SoCs that have {name} changed"
        evidence = Evidence((REFUSED, ACCEPTED), (RuleErrors(KernelError, new.name),), decides=True)
        yield Change(Impact.COMPATIBLE, Subject.KERNEL, message, was=was, now=now, evidence=evidence)
    if old.dtypes != new.dtypes:
        was, now = ("; ".join(map(limit_text, kernel.dtypes)) or "not known" for kernel in (old, new))
        message = f"the dtypes that {name} takes changed"
        evidence = Evidence((REFUSED, ACCEPTED), (RuleErrors(KernelError, new.name),), decides=True)
        yield Change(Impact.COMPATIBLE, Subject.KERNEL, message, was=was, now=now, evidence=evidence)
    yield from compare_conditions(pair, Subject.KERNEL, _requirements(old, old_scope), _requirements(new, new_scope))
    if old.declared == new.declared and old_scope.code(old.model) != new_scope.code(new.model):
        was, now = differing_code(old.model, new.model)
        yield Change(Impact.COMPATIBLE, Subject.KERNEL, f"the simulator's model of {name} changed", was=was, now=now)


def _families(kernel: Kernel) -> set[str] | None:
    return None if kernel.socs is None else set(kernel.socs)


def _requirements(kernel: Kernel, scope: MeaningScope) -> list[CallCondition]:
    noun = f"requirement of `{kernel.name}`"
    return [
        CallCondition(noun, rule, parts_of(scope, rule), RuleErrors(KernelError, rule.text)) for rule in kernel.requires
    ]
