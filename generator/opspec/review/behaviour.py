"""Changes to what a form refuses, where it routes calls, and what it computes."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from opspec.analysis import routes
from opspec.emit.docs.description import branches
from opspec.emit.spec_rules import message_text
from opspec.lang import ir
from opspec.lower.backends import own_statements
from opspec.review import signatures
from opspec.review.changes import (
    ACCEPTED,
    BEHAVIOURAL,
    BREAKING,
    COMPATIBLE,
    LAUNCHES,
    REFUSED,
    WORDS,
    Change,
    Pair,
    Side,
    rewritten,
)
from opspec.review.meaning import Key, Scope, conjuncts, launched, prototype
from opspec.runtime.contracts.kinds import FormKind, Route
from opspec.spec.model.kernel import Code, Kernel
from opspec.spec.model.op import Backend, Gradient, Input, needs_grad
from opspec.target.socs import Soc

_MAX_LINES = 12  # of code, on each side of a change


class _Condition(NamedTuple):
    what: str
    rule: ir.Rule
    keys: frozenset[Key]  # of its conjuncts, so that splitting or joining conditions changes nothing
    mark: str
    words: Hashable = None
    message: str = ""


def _condition(what: str, scope: Scope, rule: ir.Rule, mark: str) -> _Condition:
    return _Condition(what, rule, frozenset(map(scope.expr, conjuncts(rule.expr))), mark)


def _conditions(side: Side) -> list[_Condition]:
    declared = {input.span for input in side.overload.inputs}  # the place of the checks that `values` gives
    found = []
    for check in (*side.form.checks, *side.form.target_checks):
        if check.rule.span not in declared:
            mark = max((part for part in check.message if isinstance(part, str)), key=len, default="CheckError")
            words = side.worded.message(check.message), side.worded.rule(check.rule)
            condition = _condition("check", side.scope, check.rule, mark)
            found.append(condition._replace(words=words, message=message_text(check.message)))
    return found + [_condition("domain rule", side.scope, rule, rule.text) for rule in side.overload.where]


def checks(pair: Pair) -> Iterator[Change]:
    old, new = _conditions(pair.old), _conditions(pair.new)
    yield from _compare_conditions(pair, "check", old, new)
    for now in new:
        same = [each for each in old if each.keys == now.keys]
        if same and all(each.what != now.what for each in same):
            message = f"the C++ {'now' if now.what == 'check' else 'no longer'} enforces `{now.rule.text}`"
            yield Change(BEHAVIOURAL, "check", message, now.rule.span)
        elif same and all(each.words != now.words for each in same):
            message = f"the message of the check `{now.rule.text}` changed"
            yield Change(COMPATIBLE, "check", message, now.rule.span, same[0].message, now.message)


def _compare_conditions(
    pair: Pair, subject: str, old: Sequence[_Condition], new: Sequence[_Condition]
) -> Iterator[Change]:
    before, after = (frozenset[Key]().union(*(each.keys for each in side)) for side in (old, new))
    gone = [each for each in old if not each.keys <= after]
    for now in (each for each in new if not each.keys <= before):
        reads = set(ir.reads([now.rule.expr]))
        partners = [each for each in gone if each.rule.text == now.rule.text or each.mark == now.mark]
        partners += [each for each in gone if set(ir.reads([each.rule.expr])) == reads]
        if partners:
            was = gone.pop(gone.index(partners[0]))
            yield rewritten(pair, subject, f"a {now.what}", was.rule, now.rule, (REFUSED, ACCEPTED), was.mark, now.mark)
        else:
            message = f"there is a new {now.what}"
            yield Change(BREAKING, subject, message, now.rule.span, "", now.rule.text, (REFUSED,), (now.mark,))
    for was in gone:
        yield Change(COMPATIBLE, subject, f"a {was.what} is gone", None, was.rule.text, "", (ACCEPTED,), (was.mark,))


def _decisions(side: Side, soc: Soc) -> dict[Hashable, str]:
    """The SoC's routes without their launches and its checks, which are compared by themselves."""
    found: dict[Hashable, str] = {}
    taken = tuple(
        route
        for route in routes.routes_on(side.routing, soc)
        if not (isinstance(route.when, routes.Test) and route.target == "error" and not route.steps)
    )
    for route, branch in zip(taken, branches(taken), strict=True):
        when = route.when
        key = (side.scope.expr(when.rule), when.outcome) if isinstance(when, routes.Test) else when
        found[key, route.target] = f"{''.join(branch.when)}: {route.target}"
    return found


def routing(pair: Pair) -> Iterator[Change]:
    found: dict[Change, list[Soc]] = {}
    for socs in routes.common_groups(pair.old.routing, pair.new.routing):
        was, now = (routes.summary(routes.routes_on(side.routing, socs[0])) for side in pair[:2])
        old, new = _decisions(pair.old, socs[0]), _decisions(pair.new, socs[0])
        if was != now and "error" in (was, now):
            kind, verb, effect = (BREAKING, "no longer", REFUSED) if now == "error" else (COMPATIBLE, "now", ACCEPTED)
            change = Change(kind, "soc", f"it {verb} runs on ", None, was, now, (effect,))
        elif old.keys() != new.keys():
            was, now = ("\n".join(text for key, text in a.items() if key not in b) for a, b in ((old, new), (new, old)))
            effects, marks = (REFUSED, LAUNCHES, ACCEPTED), ("RouteError", "KernelError")
            change = Change(BEHAVIOURAL, "route", "the routes changed on ", None, was, now, effects, marks, False)
        else:
            continue
        found.setdefault(change, []).extend(socs)
    for change, where in found.items():
        socs = tuple(sorted(where))
        yield change._replace(message=change.message + routes.soc_names(socs), socs=socs)


def _lines(old: str, new: str) -> tuple[str, str]:
    """The lines that each text has and the other lacks."""
    a, b = ([line.strip() for line in text.splitlines()] for text in (old, new))
    edits = [edit for edit in difflib.SequenceMatcher(None, a, b).get_opcodes() if edit[0] != "equal"]
    sides = ([line for edit in edits for line in a[edit[1] : edit[2]]], [x for e in edits for x in b[e[3] : e[4]]])
    was, now = ("\n".join(lines[:_MAX_LINES] + ["..."] * (len(lines) > _MAX_LINES)) for lines in sides)
    return was, now


def steps(pair: Pair) -> Iterator[Change]:
    for name in Route:
        old, new = pair.old.form.backends.get(name), pair.new.form.backends.get(name)
        if old and new:
            yield from _steps(pair, name, old, new)
        elif old or new:
            yield Change(
                BEHAVIOURAL, "route", f"the `{name}` backend is {'new' if new else 'gone'}", new.span if new else None
            )


def _steps(pair: Pair, name: Route, old: Backend, new: Backend) -> Iterator[Change]:
    was, now = _lines(*(each.text or "hand_written" for each in (old, new)))
    old_place, new_place = ((side.op, side.overload, side.form, name) for side in (pair.old, pair.new))
    if pair.old.scope.steps(*old_place) != pair.new.scope.steps(*new_place):
        before, after = (
            [n for n in own_statements(*each) if not isinstance(n, ir.Allocate)] for each in (old_place, new_place)
        )
        through = pair.through(before, after)
        what = "steps" if was or now or through else "steps or their outputs' formats"
        message, effects = f"the `{name}` {what} changed{through}", (REFUSED, LAUNCHES)
        yield Change(BEHAVIOURAL, "steps", message, new.span, was, now, effects, ("KernelError",), False, route=name)
    elif pair.old.worded.steps(*old_place) != pair.new.worded.steps(*new_place):
        yield Change(COMPATIBLE, "steps", f"a message in the `{name}` steps changed", new.span, was, now, (WORDS,))


def kernels(pair: Pair) -> Iterator[Change]:
    before = launched(pair.old.op, pair.old.form)
    for name, new in launched(pair.new.op, pair.new.form).items():
        if name in before:
            # A standard kernel's file is not in the project, so the op stands for it.
            yield from (change._replace(span=None) for change in _kernel(pair, before[name], new))


def _kernel(pair: Pair, old: Kernel, new: Kernel) -> Iterator[Change]:
    name = f"`{new.name}`"
    before, after = pair.old.scope.meanings.kernel_scope(old), pair.new.scope.meanings.kernel_scope(new)
    if old.declared != new.declared:
        yield Change(COMPATIBLE, "kernel", f"{name} is {'now' if new.declared else 'no longer'} declared")
    if prototype(old) != prototype(new):
        was, now = (", ".join(map(str, kernel.params)) for kernel in (old, new))
        # An inferred prototype follows from the launches.
        if old.declared or new.declared:
            yield Change(BEHAVIOURAL, "kernel", f"the prototype of {name} changed", None, was, now)
    if (old.socs and set(old.socs)) != (new.socs and set(new.socs)):
        was, now = ("not known" if kernel.socs is None else ", ".join(kernel.socs) for kernel in (old, new))
        marks = (f"{new.name} does not run",)
        message = f"the SoCs that have {name} changed"
        yield Change(COMPATIBLE, "kernel", message, None, was, now, (REFUSED, ACCEPTED), marks, is_settled=False)
    was_required, now_required = (
        [_condition(f"requirement of {name}", scope, rule, f"it requires {rule.text}") for rule in kernel.requires]
        for scope, kernel in ((before, old), (after, new))
    )
    yield from _compare_conditions(pair, "kernel", was_required, now_required)
    if old.declared == new.declared and before.code(old.model) != after.code(new.model):
        yield Change(
            COMPATIBLE, "kernel", f"the simulator's model of {name} changed", None, *_code(old.model, new.model)
        )


def _code(old: Code | str | None, new: Code | str | None) -> tuple[str, str]:
    return _lines(*(code.text if isinstance(code, Code) else code or "" for code in (old, new)))


def mathematics(pair: Pair) -> Iterator[Change]:
    old, new = pair.old.overload, pair.new.overload
    if pair.old.scope.code(old.reference) != pair.new.scope.code(new.reference):
        was, now = _code(old.reference, new.reference)
        span = new.reference.span if isinstance(new.reference, Code) else None
        if old.reference is None:
            yield Change(COMPATIBLE, "reference", "it now has a reference", span)
        elif new.reference is None:
            yield Change(BREAKING, "reference", "the reference is gone, so it no longer runs on CPU")
        else:
            message = "the reference changed" + ", through another op's" * (was == now)
            yield Change(BEHAVIOURAL, "reference", message, span, was, now)
    if pair.old.scope.code(old.oracle) != pair.new.scope.code(new.oracle):
        yield Change(COMPATIBLE, "tests", "the oracle changed", None, *_code(old.oracle, new.oracle))
    if {
        pair.outputs.get(name, pair.inputs.get(name, name)): each for name, each in old.tolerance.items()
    } != new.tolerance:
        was, now = (
            "; ".join(f"{name}: rtol {t.rtol}, atol {t.atol}" for name, t in each.tolerance.items()) or "default"
            for each in (old, new)
        )
        yield Change(BEHAVIOURAL, "tests", "the tolerance changed", None, was, now)
    declared = [
        {(frozenset(each.what), each.route, side.scope.rule(each.when)): each for each in side.form.differences}
        for side in pair[:2]
    ]
    if declared[0].keys() != declared[1].keys():
        was, now = _lines(*("\n".join(", ".join(d.what) for d in side.values()) for side in declared))
        yield Change(COMPATIBLE, "tests", "the declared differences from the vendor's op changed", None, was, now)


def _gradients(side: Side) -> dict[str, tuple[Hashable, Gradient]]:
    found: dict[str, tuple[Hashable, Gradient]] = {}
    for gradient in side.overload.backward if side.form.kind is not FormKind.OUT else ():
        value, scope = gradient.value, side.scope
        if isinstance(value, ir.OpCall):
            key: Hashable = scope.statement(replace(value, targets=())), scope.meanings.references(value.op)
        else:
            key = scope.expr(value)
        found |= {name: ((key, index), gradient) for index, name in enumerate(gradient.inputs) if name != "_"}
    return found


def _flows(side: Side) -> dict[str, set[str]]:
    """For each input that has a gradient, the outputs whose gradients its rule reads."""
    outputs = side.overload.outputs_with_gradient()
    flows = {}
    for name, (_, gradient) in _gradients(side).items():
        read = Counter(ir.reads([gradient.value]))
        for node in ir.walk([gradient.value]):
            if _is_product_with_zero(node):
                read -= Counter(ir.reads([node]))
        flows[name] = {output for output in outputs if read[f"grad_{output}"]}
    return flows


def _is_product_with_zero(node: object) -> bool:
    if not (isinstance(node, ir.Apply) and node.builtin.name == "*"):
        return False
    return any(signatures.number(factor) == 0 for factor in node.args)


def _is_switched_off(old: Gradient, new: Gradient, old_name: str, new_name: str) -> bool:
    """Whether `False` has taken the place of the input's `needs_grad`."""

    def count(gradient: Gradient, name: str) -> tuple[int, int]:
        nodes = list(ir.walk([gradient.value]))
        return nodes.count(needs_grad(name)), sum(isinstance(n, ir.Const) and n.value is False for n in nodes)

    (asked_before, false_before), (asked_now, false_now) = count(old, old_name), count(new, new_name)
    return asked_now < asked_before and false_now > false_before


def gradient_flow(pair: Pair) -> Iterator[Change]:
    """Gradients that stop reaching an input, though it keeps a rule, and tensors that stop carrying any."""
    if pair.new.form.kind is FormKind.OUT:
        return
    old, new = _flows(pair.old), _flows(pair.new)
    lost: dict[str, list[str]] = {}
    for name, outputs in old.items():
        if (input := pair.inputs.get(name)) in new:
            for output in sorted({pair.outputs[each] for each in outputs if each in pair.outputs} - new[input]):
                lost.setdefault(output, []).append(f"`{input}`")
    for output, inputs in lost.items():
        yield Change(BREAKING, "gradient", f"the gradient of `{output}` no longer reaches {', '.join(inputs)}")

    tensors = {tensor.name: tensor for tensor in pair.new.overload.tensors()}
    for was in pair.old.overload.tensors():
        now = tensors.get((pair.inputs if isinstance(was, Input) else pair.outputs).get(was.name, ""))
        if now is None or was.differentiable == now.differentiable or now.name in lost:
            continue
        if now.differentiable:
            # It comes to require grad, and a gradient that reaches it raises unless the backward reads it.
            is_state = isinstance(now, Input) and (not now.mutated or bool(new))
            is_covered = is_state or now.name in pair.new.overload.outputs_with_gradient()
            message = f"`{now.name}` is no longer declared non-differentiable"
            yield Change(BEHAVIOURAL if is_covered else BREAKING, "gradient", message, now.span)
        else:
            # It had no gradient to lose, or that loss is reported by itself.
            yield Change(BEHAVIOURAL, "gradient", f"`{now.name}` is now declared non-differentiable", now.span)


def gradients(pair: Pair) -> Iterator[Change]:
    old = {pair.inputs[name]: each for name, each in _gradients(pair.old).items() if name in pair.inputs}
    new = _gradients(pair.new)
    old_names = {now: was for was, now in pair.inputs.items()}
    found: dict[Change, list[str]] = {}
    for name in old | new:
        if name not in new:
            change = Change(BREAKING, "gradient", "there is no longer a gradient of {}")
        elif name not in old:
            change = Change(COMPATIBLE, "gradient", "there is now a gradient of {}", now=new[name][1].text)
        elif _is_switched_off(old[name][1], new[name][1], old_names[name], name):
            was, now = old[name][1], new[name][1]
            change = Change(BREAKING, "gradient", "the gradient of {} is no longer asked for", None, was.text, now.text)
        elif old[name][0] != new[name][0]:
            was, now = old[name][1], new[name][1]
            through = pair.through([was.value], [now.value])
            change = Change(BEHAVIOURAL, "gradient", f"the gradient of {{}} changed{through}", None, was.text, now.text)
        else:
            continue
        found.setdefault(change, []).append(f"`{name}`")
    for change, names in found.items():
        yield change._replace(message=change.message.format(", ".join(names)))
