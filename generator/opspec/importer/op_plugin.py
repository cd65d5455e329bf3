"""Imports an op-plugin table, with the C++ beside it: one spec for each op, holding every entry that translates."""

import contextlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from opspec.diagnostics import Fault, Finding, Severity, Span, suggest
from opspec.errors import UserError
from opspec.host.progress import Progress, counting
from opspec.importer import differences, fallbacks, outlines
from opspec.importer.adapters import hand_written
from opspec.importer.checkouts import Checkout
from opspec.importer.cpp.hand_overs import cpp_name
from opspec.importer.cpp.library import RELEASE, Library
from opspec.importer.cpp.translator import Note
from opspec.importer.destination import Destination, ImportResult
from opspec.importer.failure import Untranslatable, not_imported
from opspec.importer.gradients import (
    Formulas,
    differentiated_inputs,
    mark_non_differentiable,
    read_derivatives,
    translate_backward,
)
from opspec.importer.libraries import LibraryFiles
from opspec.importer.lifting import Lifted, lifted
from opspec.importer.overloads import ImportedOverload, overloads_of
from opspec.importer.recipes import generated
from opspec.importer.signatures import Schema
from opspec.importer.table import TableEntry, read_table, read_yaml
from opspec.lang import ir
from opspec.runtime.contracts.kinds import FormKind
from opspec.spec.read.nodes import Table
from opspec.spec.unparse.drafts import CalleeParameter, Callees, OpDraft
from opspec.spec.unparse.ops import spec_text

_MANY = 5  # a note that more entries than this share is given once


@dataclass(frozen=True)
class _Remark:
    entry: TableEntry
    note: Note


def import_table(checkout: Checkout, destination: Destination, only: Collection[str] = ()) -> ImportResult:
    """`only` names the ops to import, if not all."""
    contents = read_table(checkout.table)
    wanted = [entry for entry in contents.entries if checkout.has_adapters or entry.recipe is not None]
    refused = [each for each in contents.refused if checkout.has_adapters or each.is_generated]
    known = {entry.schema.op for entry in wanted}
    if unknown := sorted(set(only) - known):
        kind = "entry" if checkout.has_adapters else "gen_opapi entry"
        raise UserError(f"{checkout.table} has no {kind} for the op `{unknown[0]}`", suggest(unknown[0], known))
    chosen = [entry for entry in wanted if not only or entry.schema.op in only]

    adapters = [cpp_name(entry.schema) + suffix for entry in contents.entries for suffix in ("", "_symint")]
    library = Library(checkout.program(), RELEASE, destination.kernel, adapters)
    library.base_formats_only = frozenset(
        cpp_name(entry.schema) for entry in contents.entries if not entry.acl_op and not entry.internal_formats
    )
    job = TableImport(destination, library)
    with Progress() as progress:
        job.translate(chosen, {entry.schema.full_name: entry for entry in contents.entries})
        progress.show("Checking the specs")
        job.drop_faulty()
        job.outline_the_rest()
        job.declare_copies()
        if checkout.derivatives:
            progress.show("Translating gradients")
            job.add_gradients(checkout.derivatives, [entry.schema for entry in contents.entries])
    for each in () if only else refused:
        job.skip(each.name, each.span, each.reason)
    outcome = job.finish()
    outcome.total = len(chosen) + (0 if only else len(refused))
    others = len(contents.entries) + len(contents.refused) - len(wanted) - len(refused)
    if others and not only:
        outcome.remarks.append(f"{others} other entries have hand-written C++: name the checkout's folder to import it")
    return outcome


class TableImport:
    def __init__(self, destination: Destination, library: Library) -> None:
        self.destination = destination
        self.library = library
        self.libraries = LibraryFiles(destination, library)
        self.forms: dict[str, list[Lifted]] = {}  # by op
        self.left: dict[str, list[TableEntry]] = {}  # the entries that stay hand-written
        self.ops: dict[str, list[ImportedOverload]] = {}
        self.callees: dict[str, Sequence[CalleeParameter]] = {}
        self.waivers: dict[str, Mapping[str, str]] = {}  # by op
        self.findings: list[Finding] = []
        self.causes: Counter[str] = Counter()

    def translate(self, chosen: Sequence[TableEntry], entries: Mapping[str, TableEntry]) -> None:
        aside = Library(self.library.program, self.library.release, lambda name: None, self.library.adapters)
        for entry in counting(chosen, "Translating entries"):
            forms = self.forms.setdefault(entry.schema.op, [])
            try:
                adapter = (
                    hand_written(entry, self.library)
                    if entry.recipe is None
                    else generated(entry, entries, self.library)
                )
                adapter = replace(adapter, notes=(*adapter.notes, *fallbacks.rebindings(entry, aside)))
                forms.append(lifted(adapter, self.library.kernel))
                fallbacks.note_repeated_checks(forms[-1], aside)
            except Untranslatable as error:
                self.leave(entry, str(error), error.span)
            except RecursionError:
                self.leave(entry, "its helpers or its values are nested too deep", None)
        for op in self.forms:
            self._regroup(op)

    def drop_faulty(self) -> None:
        """Drops the entries whose specs fail `check`: those that fail alone, or else all of the op's."""
        while faults := self._faults(self.ops):
            for op, fault in faults.items():
                culprits = self._failing_alone(op)
                if not culprits and op in self.left:
                    del self.left[op]
                    self._regroup(op)
                    continue
                self._drop(op, culprits or dict.fromkeys(self.forms[op], _failure(fault)))

    def _drop(self, op: str, culprits: Mapping[Lifted, Untranslatable]) -> None:
        for form, error in culprits.items():
            source = form.adapter.source
            self.leave(form.entry, str(error), error.span or (source.span if source else None))
        self.forms[op] = [form for form in self.forms[op] if form not in culprits]
        self._regroup(op)

    def outline_the_rest(self) -> None:
        """Gives a hand-written backend to each entry that is in no spec yet, if its results are known."""
        for outline in (outlines.from_its_code, outlines.from_its_schema):
            found = {
                op: [form for entry in self._unplaced(op) if (form := outline(entry, self.library))] for op in self.left
            }
            for op, forms in self._add_outlines(found).items():
                for form in forms if len(forms) > 1 else ():
                    self._add_outlines({op: [form]})

    def _unplaced(self, op: str) -> list[TableEntry]:
        placed = {name for overload in self.ops.get(op, ()) for name in overload.form_names}
        return [entry for entry in self.left[op] if entry.schema.full_name not in placed]

    def _add_outlines(self, found: Mapping[str, list[Lifted]]) -> dict[str, list[Lifted]]:
        """Gives those that were not added, because the op's spec would fail `check`."""
        tried = {}
        for op in filter(found.get, found):
            with contextlib.suppress(Untranslatable):
                tried[op] = overloads_of([*self.forms[op], *found[op]], self.left[op], self.library)
        added = tried.keys() - self._faults(tried).keys()
        for op in filter(added.__contains__, tried):
            self.forms[op] += found[op]
            self.ops[op] = tried[op]
        return {op: forms for op, forms in found.items() if op not in added}

    def declare_copies(self) -> None:
        for op, overloads in self.ops.items():
            differences.declare_copies(self.destination.checked_ops[op], [each.draft for each in overloads])

    def add_gradients(self, path: Path, schemas: Sequence[Schema]) -> None:
        """`schemas` are those of the whole table."""
        derivatives = self._read_derivatives(path)
        functional = [each for op in self.ops.values() for each in op if each.schema.kind is FormKind.FUNCTIONAL]
        formulas = Formulas([overload.schema for overload in functional], self.library.release)
        self.callees = {overload.schema.full_name: _parameters(overload.schema) for overload in functional}
        for overload in functional:
            if overload.schema.full_name in derivatives:
                self._add_gradient(overload, derivatives[overload.schema.full_name], formulas)
        differentiated = {
            cpp_name(schema): _positions(schema, differentiated_inputs(derivatives[schema.full_name], schema))
            for schema in schemas
            if schema.full_name in derivatives
        }
        for overload in (each for op in self.ops.values() for each in op):
            if not overload.forms[0].entry.aten and overload.schema.full_name not in derivatives:
                differences.declare_stale_history(overload.forms, overload.draft)
                if overload.schema.kind is FormKind.FUNCTIONAL:
                    differences.declare_callees_gradients(overload.forms[0], overload.draft.forms[0], differentiated)
        while faults := self._faults_of_gradients():
            for op, fault in faults.items():
                for overload in self.ops[op]:
                    if overload.draft.backward:
                        self._drop_gradient(overload, derivatives[overload.schema.full_name], fault.message)

    def _faults_of_gradients(self) -> dict[str, Finding]:
        gradients = {
            op: [each for overload in overloads for each in overload.draft.backward]
            for op, overloads in self.ops.items()
        }
        callees = {getattr(each.value, "op", op) for op, own in gradients.items() for each in own}
        faults = self._faults({op: self.ops[op] for op in self.ops if gradients[op] or op in callees})
        return {op: fault for op, fault in faults.items() if gradients[op]}

    def finish(self) -> ImportResult:
        outcome = ImportResult(findings=self.findings)
        remarks: list[_Remark] = []
        hand_written_count = 0
        for op, overloads in self.ops.items():
            files = self._files(op, overloads)
            translated = [form for form in self.forms[op] if form.outline is None]
            if obstacle := next(filter(None, (self.destination.obstacle(*file) for file in files.items())), None):
                for form in translated:
                    self.skip(form.schema.full_name, form.entry.span, obstacle.reason, obstacle.fix)
                continue
            outcome.files |= files
            for overload in overloads:
                remarks += [_Remark(overload.forms[0].entry, Note(note)) for note in dict.fromkeys(overload.notes)]
            hand_written_count += sum(len(overload.draft.forms) for overload in overloads) - len(translated)
            for form in translated:
                outcome.imported.append(form.schema.full_name)
                notes = dict.fromkeys([*map(Note, form.entry.notes), *form.adapter.notes])
                remarks += [_Remark(form.entry, note) for note in notes]
        outcome.files |= self.libraries.constants(
            [node for op in self.ops.values() for each in op for node in each.rules()]
        )
        counts = Counter(remark.note for remark in remarks if not remark.note.is_fault)
        outcome.remarks = [f"{count} entries: {note.text}" for note, count in counts.most_common() if count > _MANY]
        for remark in remarks:
            if counts[remark.note] <= _MANY:
                name = "undefined-behaviour" if remark.note.is_fault else "left-out"
                self.warn(
                    remark.note.span or remark.entry.span, f"{remark.entry.schema.full_name}: {remark.note.text}", name
                )
        if hand_written_count:
            outcome.remarks.append(f"not imported, but in a spec with a hand-written backend: {hand_written_count}")
        if sum(self.causes.values()) > _MANY:
            outcome.remarks += [
                "not imported, by cause:",
                *(f"{count:5}  {cause}" for cause, count in self.causes.most_common()),
            ]
        return outcome

    def skip(self, name: str, span: Span, reason: str, fix: str = "") -> None:
        self.findings.append(not_imported(name, span, reason, fix))
        self.causes[reason] += 1

    def leave(self, entry: TableEntry, reason: str, span: Span | None) -> None:
        self.skip(entry.schema.full_name, span or entry.span, reason)
        if entry.recipe is None:
            self.left.setdefault(entry.schema.op, []).append(entry)

    def warn(self, span: Span | None, message: str, name: str = "left-out") -> None:
        self.findings.append(Finding(name, message, span, severity=Severity.WARNING))

    def _regroup(self, op: str) -> None:
        self.ops.pop(op, None)
        try:
            if self.forms[op]:
                self.ops[op] = overloads_of(self.forms[op], self.left.get(op, ()), self.library)
        except Untranslatable as error:
            self._drop(op, self._failing_alone(op) or dict.fromkeys(self.forms[op], error))

    def _files(self, op: str, overloads: Sequence[ImportedOverload]) -> dict[str, str]:
        """The op's spec, and the functions and kernels that it uses."""
        rules = [node for overload in overloads for node in overload.rules()]
        waivers = dict(self.waivers.get(op, {}))
        if any(each.calls_aten for each in overloads):
            waivers["no-oracle"] = "The reference is ATen's own op."
        draft = OpDraft(
            name=op,
            aten=overloads[0].forms[0].entry.aten,
            overloads=[overload.draft for overload in overloads],
            waivers=waivers,
            callees=Callees(self.libraries.kernels(rules), self.callees),
            comments=[line for overload in overloads for line in overload.todo],
        )
        return {self.destination.op_path(op): spec_text(draft), **self.libraries.used_by(rules)}

    def _faults(self, ops: Mapping[str, Sequence[ImportedOverload]]) -> dict[str, Finding]:
        """The first error in each op's spec, or in a function that it calls."""
        files = {op: self._files(op, overloads) for op, overloads in ops.items()}
        together = {path: text for own in files.values() for path, text in own.items()}
        together |= self.libraries.constants([node for op in ops.values() for each in op for node in each.rules()])
        faults = self.destination.faults(together)
        found = {op: [faults[path] for path in own if path in faults] for op, own in files.items()}
        return {op: own[-1] for op, own in found.items() if own}

    def _failing_alone(self, op: str) -> dict[Lifted, Untranslatable]:
        failing = {}
        for form in self.forms[op]:
            try:
                if fault := self._faults({op: overloads_of([form], (), self.library)}).get(op):
                    failing[form] = _failure(fault)
            except Untranslatable as error:
                failing[form] = error
        return failing

    def _read_derivatives(self, path: Path) -> dict[str, Table]:
        try:
            return read_derivatives(read_yaml(path))
        except Fault as fault:
            assert fault.finding is not None
            self.warn(fault.finding.span, f"no gradients are imported: {fault.finding.message}")
        except (Untranslatable, UserError) as error:
            self.warn(None, f"no gradients are imported from {path}: {error}")
        return {}

    def _add_gradient(self, overload: ImportedOverload, derivative: Table, formulas: Formulas) -> None:
        try:
            mark_non_differentiable(derivative, overload)
            backward = translate_backward(derivative, overload, formulas)
        except Untranslatable as error:
            self._drop_gradient(overload, derivative, str(error))
        else:
            overload.draft.backward = backward.gradients
            overload.notes += backward.notes
            called = [each.value.op for each in backward.gradients if isinstance(each.value, ir.OpCall)]
            callees = [form for op in called for form in self.forms.get(op, ())]
            differences.declare_backward_order(overload.draft, callees)
            drafts = [each.draft for op in called for each in self.ops.get(op, ())]
            differences.declare_backward_copies(overload.draft, drafts)

    def _drop_gradient(self, overload: ImportedOverload, derivative: Table, reason: str) -> None:
        name = overload.schema.full_name
        overload.draft.backward = ()
        main = overload.forms[0]
        if main.outline is not None or not main.entry.aten:  # `verify` leaves the gradients of ATen's ops to PyTorch.
            differences.declare_missing_gradients(overload.draft, differentiated_inputs(derivative, overload.schema))
        overload.todo.append(f"TODO: declare the backward of {name}, which was not imported: {reason}.")
        self.warn(derivative.entries["name"].span, f"the gradient of {name} is not imported: {reason}")


def _failure(fault: Finding) -> Untranslatable:
    return Untranslatable(f"its spec does not pass `check`: {fault.message}")


def _positions(schema: Schema, names: Collection[str]) -> list[int]:
    return [position for position, argument in enumerate(schema.arguments) if argument.var.name in names]


def _parameters(schema: Schema) -> list[CalleeParameter]:
    return [CalleeParameter(name=argument.name, keyword=argument.keyword) for argument in schema.arguments]
