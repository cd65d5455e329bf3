"""Compares two versions of a project's contracts by what they mean."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from opspec.analysis import routes
from opspec.review import behaviour, signatures
from opspec.review.changes import BEHAVIOURAL, BREAKING, CLASSES, COMPATIBLE, Change, Pair, Side
from opspec.review.examples import illustrate
from opspec.review.loading import Contracts
from opspec.review.meaning import Keys, Meanings
from opspec.review.revisions import Snapshot
from opspec.spec.model.op import Form, Op, Overload

_COMPARISONS = (
    signatures.inputs,
    signatures.outputs,
    behaviour.checks,
    behaviour.routing,
    behaviour.steps,
    behaviour.kernels,
    behaviour.mathematics,
    behaviour.gradients,
    behaviour.gradient_flow,
)


class Entry(NamedTuple):
    op: str
    forms: tuple[str, ...]  # all that have this change; an example is a call of the first
    change: Change


class _Version:
    def __init__(self, ops: Mapping[str, Op], keys: Keys, contracts: Contracts) -> None:
        self.contracts = contracts
        self._meanings = Meanings(ops, keys, words=False), Meanings(ops, keys, words=True)

    def side(self, op: Op, overload: Overload, form: Form, routing: routes.Routing, names: Mapping[str, str]) -> Side:
        plain, worded = (meanings.scope(overload, form, names) for meanings in self._meanings)
        return Side(op, overload, form, routing, plain, worded)


def compare(old: Snapshot, new: Snapshot) -> list[Entry]:
    """By op, and gravest first."""
    before, after = old.checked.ops, new.checked.ops
    entries = []
    if before and old.settings.package != new.settings.package:
        message = "the package, and so the ops' namespace, has another name"
        entries.append(Entry("", (), Change(BREAKING, "op", message, None, old.settings.package, new.settings.package)))
    faulty = {*old.checked.catalog.defined.values()}
    faulty |= {PurePosixPath(finding.span.source.path).stem for finding in old.checked.findings if finding.span}
    keys: Keys = {}
    with Contracts(before) as old_contracts, Contracts(after) as new_contracts:
        versions = _Version(before, keys, old_contracts), _Version(after, keys, new_contracts)
        for name in sorted({*before, *after, *old.checked.catalog.defined.values()}):
            if name in before and name in after:
                entries += _op(before[name], after[name], *versions)
            elif name not in after:
                span = before[name].span if name in before else None
                entries.append(Entry(name, (name,), Change(BREAKING, "op", "the op is gone", span)))
            elif name in faulty:
                message = "its earlier spec has faults, so the two cannot be compared"
                entries.append(Entry(name, (name,), Change(BEHAVIOURAL, "op", message, after[name].span)))
            else:
                entries.append(Entry(name, (name,), Change(COMPATIBLE, "op", "the op is new", after[name].span)))
    return entries


def _op(old: Op, new: Op, before: _Version, after: _Version) -> list[Entry]:
    found: dict[object, Entry] = {}
    for form, change in _forms(old, new, before, after):
        key = change.kind, change.message, change.was, change.now
        entry = found.get(key) or Entry(new.name, (), change._replace(span=change.span or new.span))
        found[key] = entry._replace(forms=tuple(dict.fromkeys((*entry.forms, form))))
    return sorted(found.values(), key=lambda entry: CLASSES.index(entry.change.kind))


def _forms(old: Op, new: Op, before: _Version, after: _Version) -> Iterator[tuple[str, Change]]:
    old_routes, new_routes = routes.routings(old), routes.routings(new)
    if old.aten != new.aten:
        yield new.name, Change(BREAKING, "op", f"it is {'now' if new.aten else 'no longer'} one of ATen's ops")
    yield from ((name, Change(BREAKING, "op", "the overload is gone")) for name in old_routes if name not in new_routes)
    judged: dict[tuple[str, tuple[Change, ...]], list[Change]] = {}
    for overload, form in new.forms():
        if form.name not in old_routes:
            yield form.name, Change(COMPATIBLE, "op", "the overload is new")
            continue
        old_overload, old_form = old.find(form.name)
        if old_form.kind != form.kind:
            yield form.name, Change(BREAKING, "op", "it is another kind of form", None, old_form.kind, form.kind)
            continue
        inputs = signatures.match_inputs(old_overload, overload)
        outputs = signatures.match_outputs(old_overload, overload)
        pair = Pair(
            before.side(old, old_overload, old_form, old_routes[form.name], inputs | outputs),
            after.side(new, overload, form, new_routes[form.name], {name: name for name in outputs.values()}),
            inputs,
            outputs,
        )
        changes = (*signatures.availability(old_form, form), *(c for each in _COMPARISONS for c in each(pair)))
        # A variant with the same changes as its overload shares the overload's examples.
        key = overload.name, changes
        if key not in judged:
            needs_calls = any(change.effects for change in changes)
            judged[key] = illustrate(pair, changes, before.contracts, after.contracts) if needs_calls else list(changes)
        yield from ((form.name, change) for change in judged[key])
