"""Changes to what a form takes and returns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from opspec.emit.docs.description import shape_text, versions_text
from opspec.lang import ir, types
from opspec.lang.types import Kind
from opspec.review.changes import (
    ACCEPTED,
    BEHAVIOURAL,
    BREAKING,
    COMPATIBLE,
    REFUSED,
    Change,
    Pair,
    Side,
    rewritten,
)
from opspec.runtime.contracts.kinds import FormKind
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.op import Domain, Form, Input, OnDevice, Output, Overload

_WIDER = {("int", "SymInt"), ("SymInt", "int"), ("int", "Scalar"), ("float", "Scalar"), ("int", "float")}


def _listed(items: Sequence[object]) -> str:
    return ", ".join(f"`{item}`" for item in items)


def match_inputs(old: Overload, new: Overload) -> dict[str, str]:
    """An input that takes the place and type of one that is gone is that one, renamed."""
    before, after = ({input.name for input in each.inputs} for each in (old, new))
    renamed = {
        a.name: b.name
        for a, b in zip(old.inputs, new.inputs, strict=False)
        if a.name not in after and b.name not in before and a.type == b.type
    }
    return {name: name for name in before & after} | renamed


def match_outputs(old: Overload, new: Overload) -> dict[str, str]:
    before, after = ([output.name for output in each.outputs] for each in (old, new))
    renamed = {a: b for a, b in zip(before, after, strict=False) if a not in after and b not in before}
    return {name: name for name in before if name in after} | renamed


def availability(old: Form, new: Form) -> Iterator[Change]:
    if old.versions != new.versions:
        narrower = new.versions[0] > old.versions[0] or new.versions[1] < old.versions[1]
        message = f"it exists in {'fewer' if narrower else 'more'} torch releases"
        yield Change(BREAKING if narrower else COMPATIBLE, "op", message, None, versions_text(old), versions_text(new))
    if old.exposed != new.exposed:
        message = f"it is {'now' if new.exposed else 'no longer'} public API of torch_npu"
        yield Change(COMPATIBLE if new.exposed else BREAKING, "op", message)


def inputs(pair: Pair) -> Iterator[Change]:
    old, new = pair.old.overload.inputs, pair.new.overload.inputs
    by_name = {input.name: input for input in new}
    for input in old:
        if input.name in pair.inputs:
            yield from _input(pair, input, by_name[pair.inputs[input.name]])
        else:
            yield Change(BREAKING, "input", f"the input `{input.name}` is gone")
    for input in new:
        if input.name not in pair.inputs.values():
            message = f"`{input.name}` is a new input, with {'a' if input.default else 'no'} default"
            yield Change(COMPATIBLE if input.default else BREAKING, "input", message, input.span)
    positional = [input.name for input in new if not input.keyword]
    kept = [pair.inputs[i.name] for i in old if not i.keyword and pair.inputs.get(i.name) in positional]
    if kept != positional[: len(kept)]:
        was = ", ".join(input.name for input in old if not input.keyword)
        yield Change(BREAKING, "order", "the positional inputs are in another order", None, was, ", ".join(positional))


def _input(pair: Pair, old: Input, new: Input) -> Iterator[Change]:
    name, span = f"`{new.name}`", new.span
    before, after = pair.old.scope, pair.new.scope
    if old.name != new.name:
        yield Change(BREAKING, "input", f"the input `{old.name}` is now named {name}", span)
    if old.keyword != new.keyword:
        message = f"{name} is {'now' if new.keyword else 'no longer'} keyword-only"
        yield Change(BREAKING if new.keyword else COMPATIBLE, "order", message, span)
    a, b = old.type, new.type
    if str(a) != str(b):
        same_items = a.base == b.base or (a.base, b.base) in _WIDER
        wider = same_items and a.is_list == b.is_list and a.length in (None, b.length) and a.optional <= b.optional
        yield Change(COMPATIBLE if wider else BREAKING, "input", f"the type of {name} changed", span, str(a), str(b))
    if old.default is None and new.default is not None:
        yield Change(COMPATIBLE, "default", f"{name} now has a default", span, now=new.default_text)
    elif old.default is not None and _literal(old.default) != _literal(new.default):
        message = f"the default of {name} {'changed' if new.default else 'is gone'}"
        yield Change(BREAKING, "default", message, span, old.default_text, new.default_text)
    if before.rule(old.mutated) != after.rule(new.mutated):
        was, now = (each.mutated.text if each.mutated else "false" for each in (old, new))
        yield Change(BREAKING, "input", f"whether {name} is mutated changed", span, was, now)
    if old.cpu_scalar != new.cpu_scalar:
        message = f"{name} may {'now' if new.cpu_scalar else 'no longer'} be a CPU scalar"
        yield Change(COMPATIBLE if new.cpu_scalar else BREAKING, "input", message, span)
    yield from _choices("input", new, list(old.values), list(new.values), f"CheckError: {new.name} must be ")
    yield from _domain(pair, old, new)
    yield from _on_device(pair, old, new)


def _literal(default: ir.Expr | None) -> object:
    """Tells `1` from `True` and `1.0` where the type keeps them apart."""
    return default and [
        (node.value, default.type.kind is Kind.SCALAR and node.type)
        for node in ir.walk([default])
        if isinstance(node, ir.Const)
    ]


def _choices(subject: str, input: Input, old: Sequence[object], new: Sequence[object], mark: str) -> Iterator[Change]:
    """An empty list allows anything."""
    gone, added = [each for each in old if each not in new], [each for each in new if each not in old]
    narrower = f"can no longer be {_listed(gone)}" if old else f"can now only be {_listed(new)}"
    wider = f"can now be {_listed(added)}" if new else "is no longer restricted"
    if new and (gone or not old):
        yield Change(BREAKING, subject, f"`{input.name}` {narrower}", input.span, effects=(REFUSED,), marks=(mark,))
    if old and (added or not new):
        yield Change(COMPATIBLE, subject, f"`{input.name}` {wider}", input.span, effects=(ACCEPTED,), marks=(mark,))


def _domain(pair: Pair, old: Input, new: Input) -> Iterator[Change]:
    a, b = old.domain, new.domain
    dtype_mark, marks = f"DomainError: {new.name} must be ", (f"DomainError: {new.name} must ",)
    if a.dtype is None and b.dtype is None:
        yield from _choices("dtype", new, a.dtypes, b.dtypes, dtype_mark)
    else:
        yield from _limit(pair, "dtype", f"the dtype of `{new.name}`", _dtype(old), _dtype(new), dtype_mark)
    yield from _limit(pair, "shape", f"the shape of `{new.name}`", _shape(a), _shape(b), *marks)
    yield from _limit(pair, "shape", f"what `{new.name}` broadcasts to", a.broadcasts_to, b.broadcasts_to, *marks)
    for word, sign, was, now in (("least", 1, a.min, b.min), ("greatest", -1, a.max, b.max)):
        for change in _limit(pair, "input", f"the {word} value of `{new.name}`", was, now, *marks):
            ends = [number(rule.expr) for rule in (was, now) if rule]
            if len(ends) == 2 and ends[0] is not None and ends[1] is not None:
                wider = sign * ends[1] <= sign * ends[0]
                change = change._replace(kind=COMPATIBLE if wider else BREAKING, is_settled=True)
            elif (
                len(ends) == 2 and new.type.base is BaseType.TENSOR
            ):  # a contract sees no values, so no call can show it
                change = change._replace(kind=BREAKING, is_settled=True)
            yield change


def number(expr: ir.Expr) -> float | None:
    if isinstance(expr, ir.Apply) and expr.builtin.name.startswith("as "):
        return number(expr.args[0])
    return expr.value if isinstance(expr, ir.Const) and isinstance(expr.value, int | float) else None


def _shape(domain: Domain) -> ir.Rule | None:
    return domain.shape and replace(domain.shape, text=shape_text(domain.shape))


def _dtype(input: Input) -> ir.Rule | None:
    if not input.domain.dtypes:
        return input.domain.dtype
    return ir.Rule(
        ir.ListOf(types.DTYPES, tuple(ir.Const(types.DTYPE, name) for name in input.domain.dtypes)),
        f"[{', '.join(input.domain.dtypes)}]",
        input.span,
    )


def _limit(
    pair: Pair, subject: str, what: str, old: ir.Rule | None, new: ir.Rule | None, *marks: str
) -> Iterator[Change]:
    if old and new:
        if pair.old.scope.rule(old) != pair.new.scope.rule(new):
            yield rewritten(pair, subject, what, old, new, (REFUSED, ACCEPTED), *marks)
    elif new:
        yield Change(BREAKING, subject, f"{what} is now restricted", new.span, "", new.text, (REFUSED,), marks)
    elif old:
        yield Change(COMPATIBLE, subject, f"{what} is no longer restricted", None, old.text, "", (ACCEPTED,), marks)


def _on_device(pair: Pair, old: Input | Output, new: Input | Output) -> Iterator[Change]:
    def key(side: Side, meaning: OnDevice | None) -> object:
        return meaning and (side.scope.rule(meaning.when), side.scope.code(meaning.value))

    if key(pair.old, old.on_device) != key(pair.new, new.on_device):
        was, now = (each.on_device.holds if each.on_device else "what the reference says" for each in (old, new))
        yield Change(BEHAVIOURAL, "reference", f"what `{new.name}` holds on the device changed", new.span, was, now)


def outputs(pair: Pair) -> Iterator[Change]:
    old, new = pair.old.overload, pair.new.overload
    before, after = ([output.name for output in each.outputs] for each in (old, new))
    was, now = ", ".join(before), ", ".join(after)
    if [pair.outputs.get(name) for name in before] != after:
        message = "the outputs are in another order" if sorted(before) == sorted(after) else "it returns other outputs"
        yield Change(BREAKING, "output", message, None, was, now)
    elif before != after and (
        pair.old.form.kind is FormKind.OUT or (old.named_outputs and pair.old.form.kind is not FormKind.INPLACE)
    ):
        yield Change(BREAKING, "output", "the outputs have other names in the schema", None, was, now)
    if old.named_outputs != new.named_outputs and pair.new.form.kind is not FormKind.INPLACE:
        message = f"the schema {'now' if new.named_outputs else 'no longer'} names the outputs"
        yield Change(COMPATIBLE if new.named_outputs else BREAKING, "output", message)
    for output in old.outputs:
        if output.name in pair.outputs:
            yield from _output(pair, output, new.outputs[after.index(pair.outputs[output.name])])


def _output(pair: Pair, old: Output, new: Output) -> Iterator[Change]:
    name, always = f"`{new.name}`", ir.Rule(ir.TRUE, "always", new.span)
    fields = (
        ("shape", f"the shape of {name}", old.shape, new.shape),
        ("dtype", f"the dtype of {name}", old.dtype, new.dtype),
        ("presence", f"when {name} is present", old.present_if or always, new.present_if or always),
        ("writing", f"when {name} is written", old.written_if or always, new.written_if or always),
    )
    for field, what, was, now in fields:
        if pair.old.scope.rule(was) != pair.new.scope.rule(now):
            more = (f"more {new.name}",) * (field == "writing")
            effects = (f"{field} {new.name}", REFUSED, *more, ACCEPTED)
            yield rewritten(pair, field if field in ("shape", "dtype") else "output", what, was, now, effects)
        elif pair.old.worded.rule(was) != pair.new.worded.rule(now):
            yield Change(COMPATIBLE, "check", f"an error message in the rule for {what} changed", now.span)
    if old.present_if and new.present_if and old.absent != new.absent:
        message = f"what stands for an absent {name} changed"
        yield Change(BREAKING, "output", message, new.span, old.absent, new.absent, (f"presence {new.name}",))
    if (old.alias and pair.inputs.get(old.alias, old.alias)) != new.alias:
        was_alias, now_alias = (f"the input {each.alias}" if each.alias else "a new tensor" for each in (old, new))
        yield Change(BREAKING, "output", f"which tensor {name} is changed", new.span, was_alias, now_alias)
    yield from _on_device(pair, old, new)
