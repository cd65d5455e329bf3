"""Changes to what a form takes."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from opspec.emit.docs.description import shape_text
from opspec.lang import ir, types
from opspec.lang.types import Kind
from opspec.review.diff.changes import (
    ACCEPTED,
    REFUSED,
    Change,
    Errors,
    Evidence,
    Impact,
    InputErrors,
    RuleErrors,
    Subject,
    breaking_if,
    now_or_no_longer,
)
from opspec.review.diff.mathematics import device_meaning
from opspec.review.diff.meaning import constant_number
from opspec.review.diff.pairs import Pair
from opspec.runtime.contracts.errors import CheckError, DomainError, InputAspect
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.op import Overload
from opspec.spec.model.schema import SchemaType
from opspec.spec.model.tensors import Domain, Input

# Each pair is a type, and another that takes all of its values.
_WIDER = {
    (BaseType.INT, BaseType.SYM_INT),
    (BaseType.SYM_INT, BaseType.INT),
    (BaseType.INT, BaseType.FLOAT),
    (BaseType.INT, BaseType.SCALAR),
    (BaseType.FLOAT, BaseType.SCALAR),
}


def match_inputs(old: Overload, new: Overload) -> dict[str, str]:
    """An input that takes the place and type of one that is gone is that one, renamed."""
    old_names = {each.name for each in old.inputs}
    new_names = {each.name for each in new.inputs}
    matched = {name: name for name in old_names & new_names}
    for was, now in zip(old.inputs, new.inputs, strict=False):
        if was.name not in new_names and now.name not in old_names and was.type == now.type:
            matched[was.name] = now.name
    return matched


def compare_inputs(pair: Pair) -> Iterator[Change]:
    old, new = pair.old.overload.inputs, pair.new.overload.inputs
    by_name = {now.name: now for now in new}
    for was in old:
        if was.name in pair.inputs:
            yield from _compare_input(pair, was, by_name[pair.inputs[was.name]])
        else:
            yield Change(Impact.BREAKING, Subject.INPUT, f"the input `{was.name}` is gone")
    for now in new:
        if now.name not in pair.inputs.values():
            message = f"`{now.name}` is a new input, with {'a' if now.default else 'no'} default"
            yield Change(breaking_if(now.default is None), Subject.INPUT, message, now.span)

    old_order = [was.name for was in old if not was.keyword]
    new_order = [now.name for now in new if not now.keyword]
    kept = [pair.inputs[name] for name in old_order if pair.inputs.get(name) in new_order]
    if kept != new_order[: len(kept)]:
        message = "the positional inputs are in another order"
        yield Change(Impact.BREAKING, Subject.ORDER, message, was=", ".join(old_order), now=", ".join(new_order))


def _compare_input(pair: Pair, old: Input, new: Input) -> Iterator[Change]:
    name, span = f"`{new.name}`", new.span
    if old.schema_name != new.schema_name:
        message = f"the input `{old.schema_name}` is now named `{new.schema_name}`"
        yield Change(Impact.BREAKING, Subject.INPUT, message, span)
    if old.keyword != new.keyword:
        message = f"{name} is {now_or_no_longer(new.keyword)} keyword-only"
        yield Change(breaking_if(new.keyword), Subject.ORDER, message, span)
    if str(old.type) != str(new.type):
        impact = breaking_if(not _takes_all_of(new.type, old.type))
        yield Change(impact, Subject.INPUT, f"the type of {name} changed", span, was=str(old.type), now=str(new.type))
    if old.default is None and new.default is not None:
        yield Change(Impact.COMPATIBLE, Subject.DEFAULT, f"{name} now has a default", span, now=new.default_text)
    elif _default_value(old) != _default_value(new):
        message = f"the default of {name} {'changed' if new.default else 'is gone'}"
        yield Change(Impact.BREAKING, Subject.DEFAULT, message, span, was=old.default_text, now=new.default_text)
    if pair.old.scope.rule(old.mutated) != pair.new.scope.rule(new.mutated):
        was, now = (each.mutated.text if each.mutated else "false" for each in (old, new))
        yield Change(Impact.BREAKING, Subject.INPUT, f"whether {name} is mutated changed", span, was=was, now=now)
    if old.cpu_scalar != new.cpu_scalar:
        message = f"{name} may {now_or_no_longer(new.cpu_scalar)} be a CPU scalar"
        yield Change(breaking_if(old.cpu_scalar), Subject.INPUT, message, span)
    if old.takes_number != new.takes_number:
        message = f"{name} may {now_or_no_longer(new.takes_number)} be a Python number"
        yield Change(breaking_if(old.takes_number), Subject.INPUT, message, span)
    if old.on_host != new.on_host:
        yield Change(Impact.BREAKING, Subject.INPUT, f"{name} is {now_or_no_longer(new.on_host)} a CPU tensor", span)
    yield from _compare_options(
        Subject.INPUT, new, list(old.values), list(new.values), RuleErrors(CheckError, new.name)
    )
    yield from _compare_domain(pair, old, new)
    yield from device_meaning(pair, old, new)


def _takes_all_of(new: SchemaType, old: SchemaType) -> bool:
    takes_items = old.base is new.base or (old.base, new.base) in _WIDER
    takes_length = old.is_list == new.is_list and old.length in (None, new.length)
    takes_none = (new.optional or not old.optional) and (new.optional_items or not old.optional_items)
    return takes_items and takes_length and takes_none


def _default_value(declared: Input) -> list[Hashable] | None:
    """Only a Scalar keeps `1`, `1.0` and `True` apart."""
    if declared.default is None:
        return None
    constants = [node for node in ir.walk([declared.default]) if isinstance(node, ir.Const)]
    is_scalar = declared.default.type.kind is Kind.SCALAR
    return [(constant.value, constant.type if is_scalar else None) for constant in constants]


def _compare_options(
    subject: Subject, declared: Input, old: Sequence[ir.Value], new: Sequence[ir.Value], errors: Errors
) -> Iterator[Change]:
    """For the values or dtypes that an input may have. An empty list allows anything."""

    def listed(options: Sequence[ir.Value]) -> str:
        return ", ".join(f"`{option}`" for option in options)

    gone = [option for option in old if option not in new]
    added = [option for option in new if option not in old]
    if new and (gone or not old):
        how = f"can no longer be {listed(gone)}" if old else f"can now only be {listed(new)}"
        evidence = Evidence((REFUSED,), (errors,))
        yield Change(Impact.BREAKING, subject, f"`{declared.name}` {how}", declared.span, evidence=evidence)
    if old and (added or not new):
        how = f"can now be {listed(added)}" if new else "is no longer restricted"
        evidence = Evidence((ACCEPTED,), (errors,))
        yield Change(Impact.COMPATIBLE, subject, f"`{declared.name}` {how}", declared.span, evidence=evidence)


def _compare_domain(pair: Pair, old: Input, new: Input) -> Iterator[Change]:
    was, now, name = old.domain, new.domain, f"`{new.name}`"
    errors = InputErrors(new.name, InputAspect.DTYPE)
    if was.dtype is None and now.dtype is None:
        yield from _compare_options(Subject.DTYPE, new, was.dtypes, now.dtypes, errors)
    else:
        yield from _compare_limit(pair, Subject.DTYPE, f"the dtype of {name}", _dtype(old), _dtype(new), errors)

    errors = InputErrors(new.name, InputAspect.SHAPE)
    yield from _compare_limit(pair, Subject.SHAPE, f"the shape of {name}", _shape(was), _shape(now), errors)
    what = f"what {name} broadcasts to"
    yield from _compare_limit(pair, Subject.SHAPE, what, was.broadcasts_to, now.broadcasts_to, errors)

    of_list = RuleErrors(DomainError, new.name)
    yield from _compare_limit(pair, Subject.SHAPE, f"the length of {name}", was.length, now.length, of_list)
    what = f"what the items of {name} are like"
    yield from _compare_limit(pair, Subject.SHAPE, what, was.each_like, now.each_like, of_list)

    yield from _compare_bound(pair, new, was.min, now.min, is_lower=True)
    yield from _compare_bound(pair, new, was.max, now.max, is_lower=False)


def _compare_bound(
    pair: Pair, declared: Input, old: ir.Rule | None, new: ir.Rule | None, *, is_lower: bool
) -> Iterator[Change]:
    what = f"the {'least' if is_lower else 'greatest'} value of `{declared.name}`"
    for change in _compare_limit(pair, Subject.INPUT, what, old, new, InputErrors(declared.name, InputAspect.RANGE)):
        if old is None or new is None:
            yield change
            continue
        was, now = constant_number(old.expr), constant_number(new.expr)
        if was is not None and now is not None:
            yield _settled(change, breaking_if(now > was if is_lower else now < was))
        elif declared.type.base is BaseType.TENSOR:
            # A contract sees no tensor's values, so no call can show that the change is harmless.
            yield _settled(change, Impact.BREAKING)
        else:
            yield change


def _settled(change: Change, impact: Impact) -> Change:
    assert change.evidence is not None
    return replace(change, impact=impact, evidence=replace(change.evidence, decides=False))


def _shape(domain: Domain) -> ir.Rule | None:
    return replace(domain.shape, text=shape_text(domain.shape)) if domain.shape else None


def _dtype(declared: Input) -> ir.Rule | None:
    """The rule for its one dtype, or its list of dtypes as a rule."""
    dtypes = declared.domain.dtypes
    if not dtypes:
        return declared.domain.dtype
    listed = ir.ListOf(types.DTYPES, tuple(ir.Const(types.DTYPE, name) for name in dtypes))
    return ir.Rule(listed, f"[{', '.join(dtypes)}]", declared.span)


def _compare_limit(
    pair: Pair, subject: Subject, what: str, old: ir.Rule | None, new: ir.Rule | None, errors: Errors
) -> Iterator[Change]:
    if old and new:
        if pair.old.scope.rule(old) != pair.new.scope.rule(new):
            yield pair.rewritten(subject, what, old, new, (REFUSED, ACCEPTED), (errors,))
    elif new:
        evidence = Evidence((REFUSED,), (errors,))
        yield Change(Impact.BREAKING, subject, f"{what} is now restricted", new.span, now=new.text, evidence=evidence)
    elif old:
        evidence = Evidence((ACCEPTED,), (errors,))
        yield Change(Impact.COMPATIBLE, subject, f"{what} is no longer restricted", was=old.text, evidence=evidence)
