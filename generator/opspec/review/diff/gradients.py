"""Changes to a form's gradients. One that is dropped, in any way, is breaking."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

from opspec.lang import ir
from opspec.lang.builtins import BuiltinName
from opspec.review.diff.changes import Change, Impact, Subject
from opspec.review.diff.meaning import constant_number
from opspec.review.diff.pairs import Pair, Side
from opspec.runtime.contracts.kinds import FormKind
from opspec.spec.model.op import Gradient, needs_grad
from opspec.spec.model.tensors import Input


@dataclass(frozen=True)
class _InputGradient:
    name: str  # of the input
    rule: Gradient
    meaning: Hashable

    def count_needs_grad(self) -> int:
        return ir.walk([self.rule.value]).count(needs_grad(self.name))

    def count_false(self) -> int:
        return ir.walk([self.rule.value]).count(ir.FALSE)


def _gradients(side: Side) -> dict[str, _InputGradient]:
    if side.form.kind is FormKind.OUT:
        return {}
    found = {}
    for gradient in side.overload.backward:
        value, scope = gradient.value, side.scope
        key: Hashable
        if isinstance(value, ir.OpCall):
            key = scope.statement(replace(value, targets=())), scope.meanings.references(value.op)
        else:
            key = scope.expr(value)
        for position, name in enumerate(gradient.inputs):
            if name != "_":
                found[name] = _InputGradient(name, gradient, (key, position))
    return found


def compare_gradients(pair: Pair) -> Iterator[Change]:
    """One change for all the inputs to which the same thing happened."""
    old = {pair.inputs[name]: gradient for name, gradient in _gradients(pair.old).items() if name in pair.inputs}
    new = _gradients(pair.new)
    names_by_change: dict[Change, list[str]] = {}
    for name in old | new:
        if change := _gradient_change(pair, old.get(name), new.get(name)):
            names_by_change.setdefault(change, []).append(f"`{name}`")
    for change, names in names_by_change.items():
        yield replace(change, message=change.message.format(inputs=", ".join(names)))


def _gradient_change(pair: Pair, old: _InputGradient | None, new: _InputGradient | None) -> Change | None:
    """Its message has a place for the names of the inputs."""
    if new is None:
        return Change(Impact.BREAKING, Subject.GRADIENT, "there is no longer a gradient of {inputs}")
    if old is None:
        return Change(Impact.COMPATIBLE, Subject.GRADIENT, "there is now a gradient of {inputs}", now=new.rule.text)
    if new.count_needs_grad() < old.count_needs_grad() and new.count_false() > old.count_false():
        impact, message = Impact.BREAKING, "the gradient of {inputs} is no longer asked for"
    elif old.meaning != new.meaning:
        impact = Impact.BEHAVIOURAL
        message = "the gradient of {inputs} changed" + pair.through([old.rule.value], [new.rule.value])
    else:
        return None
    return Change(impact, Subject.GRADIENT, message, was=old.rule.text, now=new.rule.text)


def compare_gradient_flow(pair: Pair) -> Iterator[Change]:
    """Gradients that stop reaching an input, though it keeps a rule, and tensors that stop carrying any."""
    if pair.new.form.kind is FormKind.OUT:
        return
    cut_off = _inputs_cut_off(pair)
    for output, inputs in cut_off.items():
        message = f"the gradient of `{output}` no longer reaches {', '.join(inputs)}"
        yield Change(Impact.BREAKING, Subject.GRADIENT, message)

    new = pair.new.overload
    tensors = {tensor.name: tensor for tensor in new.tensors()}
    for was in pair.old.overload.tensors():
        renamed = pair.inputs if isinstance(was, Input) else pair.outputs
        now = tensors.get(renamed.get(was.name, ""))
        if now is None or was.differentiable == now.differentiable or now.name in cut_off:
            continue
        if now.differentiable:
            # It comes to require grad, and a gradient that reaches it raises unless the backward reads it.
            is_state = isinstance(now, Input) and (not now.mutated or bool(new.backward))
            is_covered = is_state or now.name in new.outputs_with_gradient()
            message = f"`{now.name}` is no longer declared non-differentiable"
            yield Change(Impact.BEHAVIOURAL if is_covered else Impact.BREAKING, Subject.GRADIENT, message, now.span)
        else:
            # It had no gradient to lose, or that loss is reported by itself.
            message = f"`{now.name}` is now declared non-differentiable"
            yield Change(Impact.BEHAVIOURAL, Subject.GRADIENT, message, now.span)


def _inputs_cut_off(pair: Pair) -> dict[str, list[str]]:
    """For each output, the inputs that its gradient reached and now does not."""
    new = _outputs_reaching(pair.new)
    cut_off: dict[str, list[str]] = {}
    for old_name, old_outputs in _outputs_reaching(pair.old).items():
        name = pair.inputs.get(old_name)
        if name is not None and name in new:
            remaining = {pair.outputs[output] for output in old_outputs if output in pair.outputs}
            for output in sorted(remaining - new[name]):
                cut_off.setdefault(output, []).append(f"`{name}`")
    return cut_off


def _outputs_reaching(side: Side) -> dict[str, set[str]]:
    """For each input that has a gradient, the outputs whose gradients its rule reads."""
    outputs = side.overload.outputs_with_gradient()
    reaching = {}
    for name, gradient in _gradients(side).items():
        reads = Counter(ir.reads([gradient.rule.value]))
        for node in ir.walk([gradient.rule.value]):
            if _is_product_with_zero(node):
                reads -= Counter(ir.reads([node]))
        reaching[name] = {output for output in outputs if reads[f"grad_{output}"]}
    return reaching


def _is_product_with_zero(node: ir.Node) -> bool:
    if not isinstance(node, ir.Apply) or node.builtin.name != BuiltinName.MULTIPLY:
        return False
    return any(constant_number(factor) == 0 for factor in node.args)
