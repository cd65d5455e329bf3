"""Compares two versions of a project, op by op and form by form."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from opspec.analysis import routes
from opspec.analysis.table import Routing
from opspec.emit.docs.description import versions_text
from opspec.emit.python.loading import Contracts
from opspec.lang import ir
from opspec.project import Settings
from opspec.review.diff.changes import Change, Impact, Subject, breaking_if, now_or_no_longer
from opspec.review.diff.conditions import compare_checks
from opspec.review.diff.effects import compare_autocast, compare_externals, compare_waits
from opspec.review.diff.examples import illustrate
from opspec.review.diff.gradients import compare_gradient_flow, compare_gradients
from opspec.review.diff.inputs import compare_inputs, match_inputs
from opspec.review.diff.mathematics import compare_reference, compare_tests
from opspec.review.diff.meaning import Keys, Meanings
from opspec.review.diff.outputs import compare_outputs, match_outputs
from opspec.review.diff.pairs import Pair, Side
from opspec.review.diff.revisions import Snapshot
from opspec.review.diff.routing import compare_routing
from opspec.review.diff.steps import compare_backends, compare_kernels
from opspec.spec.model.kernel import Code
from opspec.spec.model.op import Op


@dataclass(frozen=True)
class OpChange:
    op: str  # empty for a change to the whole project
    forms: tuple[str, ...]  # all that have this change; an example is a call of the first
    change: Change


class _Version:
    """The old ops, or the new ones."""

    def __init__(self, snapshot: Snapshot, keys: Keys, contracts: Contracts) -> None:
        ops = snapshot.checked.ops
        self._read_file = snapshot.read_file
        self.contracts = contracts
        self._meanings = Meanings(ops, keys, words=False)
        self._worded_meanings = Meanings(ops, keys, words=True)

    def side(self, op: Op, form_name: str, routing: Routing, renamed: Mapping[str, str]) -> Side:
        overload, form = op.find(form_name)
        return Side(
            op=op,
            overload=overload,
            form=form,
            routing=routing,
            scope=self._meanings.scope(overload, form, renamed),
            worded=self._worded_meanings.scope(overload, form, renamed),
            read_file=self._read_file,
        )


def compare(old: Snapshot, new: Snapshot) -> list[OpChange]:
    """By op, and gravest first."""
    old_ops, new_ops = old.checked.ops, new.checked.ops
    found = []
    if old_ops:
        found += [OpChange("", (), change) for change in _renamings(old.settings, new.settings)]
    keys: Keys = {}
    with Contracts(old_ops) as old_contracts, Contracts(new_ops) as new_contracts:
        old_version, new_version = _Version(old, keys, old_contracts), _Version(new, keys, new_contracts)
        for name in sorted({*old_ops, *new_ops, *old.checked.catalog.defined.values()}):
            if name in old_ops and name in new_ops:
                found += _compare_moves(name, old.settings, new.settings)
                if _may_differ(name, old, new):
                    found += _compare_op(old_ops[name], new_ops[name], old_version, new_version)
            else:
                found.append(OpChange(name, (name,), _unmatched_op(name, old, new)))
    return found


def _may_differ(op: str, old: Snapshot, new: Snapshot) -> bool:
    old_texts, new_texts = (each.checked.catalog.texts_behind(each.checked.ops[op]) for each in (old, new))
    return old_texts != new_texts or _goes_beyond_its_texts(new.checked.ops[op])


def _goes_beyond_its_texts(op: Op) -> bool:
    """An external function has files of C++, and Python may call the reference of any op."""
    for each in (op, *op.all_callees()):
        required = ir.functions(rule.expr for kernel in each.kernels.values() for rule in kernel.requires)
        if any(function.external for function in (*each.functions.values(), *required.values())):
            return True
    codes: list[Code | str | None] = [kernel.model for kernel in op.kernels.values()]
    for overload in op.overloads:
        codes += [overload.reference, overload.oracle]
        codes += [tensor.on_device.value for tensor in overload.tensors() if tensor.on_device]
    return any(isinstance(code, Code) and "reference" in code.reads for code in codes)


def _renamings(old: Settings, new: Settings) -> list[Change]:
    if old.package != new.package and (old.namespace, new.namespace) == (old.package, new.package):
        names = [("the package, and so the ops' namespace, has another name", old.package, new.package)]
    else:
        names = [
            ("the package has another name", old.package, new.package),
            ("the ops have another namespace in `torch.ops`", old.namespace, new.namespace),
        ]
    return [Change(Impact.BREAKING, Subject.OP, message, was=was, now=now) for message, was, now in names if was != now]


def _compare_moves(op: str, old: Settings, new: Settings) -> list[OpChange]:
    """An op that moves into the namespace takes a hand-written op's place there, so its callers stay as they are."""
    if old.has_moved(op) == new.has_moved(op) or old.namespace_of(op) == new.namespace_of(op):
        return []
    if new.has_moved(op):
        impact, message = Impact.COMPATIBLE, "it has moved into the project's namespace"
    else:
        impact, message = Impact.BREAKING, "it has left the project's namespace"
    change = Change(impact, Subject.OP, message, was=old.namespace_of(op), now=new.namespace_of(op))
    return [OpChange(op, (op,), change)]


def _unmatched_op(name: str, old: Snapshot, new: Snapshot) -> Change:
    if name not in new.checked.ops:
        was = old.checked.ops.get(name)
        return Change(Impact.BREAKING, Subject.OP, "the op is gone", was.span if was else None)
    span = new.checked.ops[name].span
    faulty_files = {PurePosixPath(finding.span.source.path).stem for finding in old.checked.findings if finding.span}
    if name in faulty_files or name in old.checked.catalog.defined.values():
        return Change(
            Impact.BEHAVIOURAL, Subject.OP, "its earlier spec has faults, so the two cannot be compared", span
        )
    return Change(Impact.COMPATIBLE, Subject.OP, "the op is new", span)


def _compare_op(old: Op, new: Op, old_version: _Version, new_version: _Version) -> list[OpChange]:
    """A change that several forms have is listed once."""
    found: dict[Hashable, OpChange] = {}
    for form, change in _changes_by_form(old, new, old_version, new_version):
        key = change.impact, change.message, change.was, change.now
        if key not in found:
            found[key] = OpChange(new.name, (form,), replace(change, span=change.span or new.span))
        elif form not in found[key].forms:
            found[key] = replace(found[key], forms=(*found[key].forms, form))
    return sorted(found.values(), key=lambda each: each.change.impact.rank)


def _changes_by_form(old: Op, new: Op, old_version: _Version, new_version: _Version) -> Iterator[tuple[str, Change]]:
    old_routes, new_routes = routes.routings(old), routes.routings(new)
    if old.aten != new.aten:
        yield new.name, Change(Impact.BREAKING, Subject.OP, f"it is {now_or_no_longer(new.aten)} one of ATen's ops")
    for name in old_routes:
        if name not in new_routes:
            yield name, Change(Impact.BREAKING, Subject.OP, "the overload is gone")
    # A variant with the same changes as its overload shares the overload's examples.
    illustrated: dict[tuple[str, tuple[Change, ...]], list[Change]] = {}
    for overload, form in new.forms():
        name = form.name
        if name not in old_routes:
            yield name, Change(Impact.COMPATIBLE, Subject.OP, "the overload is new")
            continue
        old_overload, old_form = old.find(name)
        if old_form.kind is not form.kind:
            yield (
                name,
                Change(Impact.BREAKING, Subject.OP, "it is another kind of form", was=old_form.kind, now=form.kind),
            )
            continue
        inputs, outputs = match_inputs(old_overload, overload), match_outputs(old_overload, overload)
        pair = Pair(
            old=old_version.side(old, name, old_routes[name], inputs | outputs),
            new=new_version.side(new, name, new_routes[name], {output: output for output in outputs.values()}),
            inputs=inputs,
            outputs=outputs,
        )
        changes = tuple(_compare_form(pair))
        if (overload.name, changes) not in illustrated:
            illustrated[overload.name, changes] = illustrate(
                pair, changes, old_version.contracts, new_version.contracts
            )
        for change in illustrated[overload.name, changes]:
            yield name, change


def _compare_form(pair: Pair) -> Iterator[Change]:
    yield from _compare_availability(pair)
    yield from compare_inputs(pair)
    yield from compare_outputs(pair)
    yield from compare_checks(pair)
    yield from compare_routing(pair)
    yield from compare_backends(pair)
    yield from compare_kernels(pair)
    yield from compare_autocast(pair)
    yield from compare_waits(pair)
    yield from compare_externals(pair)
    yield from compare_reference(pair)
    yield from compare_tests(pair)
    yield from compare_gradients(pair)
    yield from compare_gradient_flow(pair)


def _compare_availability(pair: Pair) -> Iterator[Change]:
    old, new = pair.old.form, pair.new.form
    if old.versions != new.versions:
        (old_first, old_last), (new_first, new_last) = old.versions, new.versions
        is_narrower = new_first > old_first or new_last < old_last
        message = f"it exists in {'fewer' if is_narrower else 'more'} torch releases"
        yield Change(breaking_if(is_narrower), Subject.OP, message, was=versions_text(old), now=versions_text(new))
    if old.exposed != new.exposed:
        message = f"it is {now_or_no_longer(new.exposed)} public API of torch_npu"
        yield Change(breaking_if(old.exposed), Subject.OP, message)
    if old.symint != new.symint:
        message = f"it is {now_or_no_longer(new.symint)} in the `symint` section, which renames its C++ function"
        yield Change(Impact.COMPATIBLE, Subject.OP, message, was=old.function_name, now=new.function_name)
