"""Imports an op-plugin table: one spec for each op, holding every entry that translates and passes `check`."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from opspec.diagnostics import Fault, Finding, Severity, Span, suggest
from opspec.errors import UserError
from opspec.importer.destination import Destination, ImportResult
from opspec.importer.failure import Untranslatable, not_imported
from opspec.importer.gradients import mark_non_differentiable, read_derivatives, translate_backward
from opspec.importer.overloads import ImportedOverload, overloads_of
from opspec.importer.recipes import Recipe, translate
from opspec.importer.signatures import Schema
from opspec.importer.table import TableEntry, read_table, read_yaml
from opspec.runtime.contracts.kinds import FormKind
from opspec.spec.read.nodes import Table
from opspec.spec.unparse.drafts import CalleeParameter, Callees, OpDraft
from opspec.spec.unparse.ops import spec_text

_MANY = 5  # a note that more entries than this share is given once


@dataclass(frozen=True)
class _Note:
    entry: TableEntry
    text: str


def import_table(path: Path, destination: Destination, only: Collection[str] = ()) -> ImportResult:
    """`only` names the ops to import, if not all."""
    contents = read_table(path)
    known = {entry.schema.op for entry in contents.entries}
    if unknown := sorted(set(only) - known):
        raise UserError(f"{path} has no gen_opapi entry for the op `{unknown[0]}`", suggest(unknown[0], known))
    chosen = [entry for entry in contents.entries if not only or entry.schema.op in only]

    job = _TableImport(destination)
    job.translate(chosen, {entry.schema.full_name: entry for entry in contents.entries})
    job.drop_faulty()
    for beside in (path.with_name(f"{path.stem}_derivatives.yaml"), path.with_name("derivatives.yaml")):
        if beside.is_file():
            job.add_gradients(beside)
            break
    outcome = job.finish()
    outcome.total = len(chosen)
    if not only:
        outcome.findings += contents.refused
        outcome.total += len(contents.refused)
        if contents.hand_written:
            outcome.remarks.append(
                f"{contents.hand_written} other entries have no gen_opapi: their C++ is hand-written"
            )
    return outcome


class _TableImport:
    def __init__(self, destination: Destination) -> None:
        self.destination = destination
        self.recipes: dict[str, list[Recipe]] = {}  # by op
        self.ops: dict[str, list[ImportedOverload]] = {}
        self.callees = Callees()
        self.findings: list[Finding] = []

    def translate(self, chosen: Sequence[TableEntry], entries: Mapping[str, TableEntry]) -> None:
        for entry in chosen:
            recipes = self.recipes.setdefault(entry.schema.op, [])
            try:
                recipes.append(translate(entry, entries))
            except Untranslatable as error:
                self._skip(entry, str(error))
        for op in self.recipes:
            self._regroup(op)

    def drop_faulty(self) -> None:
        """Drops the entries whose specs fail `check`: those that fail alone, or else all of the op's."""
        while faults := self._faults():
            for op, fault in faults.items():
                recipes = self.recipes[op]
                culprits = self._failing_alone(op) or dict.fromkeys(recipes, fault.message)
                for recipe, message in culprits.items():
                    self._skip(recipe.entry, f"its spec does not pass `check`: {message}")
                self.recipes[op] = [recipe for recipe in recipes if recipe not in culprits]
                self._regroup(op)

    def add_gradients(self, path: Path) -> None:
        derivatives = self._read_derivatives(path)
        functional = [each for op in self.ops.values() for each in op if each.schema.kind is FormKind.FUNCTIONAL]
        schemas = [overload.schema for overload in functional]
        self.callees = Callees(ops={schema.full_name: _parameters(schema) for schema in schemas})
        for overload in functional:
            if overload.schema.full_name in derivatives:
                self._add_gradient(overload, derivatives[overload.schema.full_name], schemas)
        if not any(overload.draft.backward for overload in functional):
            return
        for op, fault in self._faults().items():
            for overload in self.ops[op]:
                if overload.draft.backward:
                    self._drop_gradient(overload, derivatives[overload.schema.full_name], fault.message)

    def finish(self) -> ImportResult:
        outcome = ImportResult(findings=self.findings)
        notes: list[_Note] = []
        for op, overloads in self.ops.items():
            path, text = self.destination.op_path(op), self._spec(op, overloads)
            if obstacle := self.destination.obstacle(path, text):
                for recipe in self.recipes[op]:
                    self._skip(recipe.entry, obstacle.reason, obstacle.fix)
                continue
            outcome.files[path] = text
            for overload in overloads:
                notes += [_Note(overload.recipes[0].entry, note) for note in overload.notes]
            for recipe in self.recipes[op]:
                outcome.imported.append(recipe.entry.schema.full_name)
                distinct = dict.fromkeys([*recipe.entry.notes, *recipe.effects.notes])
                notes += [_Note(recipe.entry, note) for note in distinct]
        counts = Counter(note.text for note in notes)
        outcome.remarks = [f"{count} entries: {text}" for text, count in counts.items() if count > _MANY]
        for note in notes:
            if counts[note.text] <= _MANY:
                self._warn(note.entry.span, f"{note.entry.schema.full_name}: {note.text}")
        return outcome

    def _skip(self, entry: TableEntry, reason: str, fix: str = "") -> None:
        self.findings.append(not_imported(entry.schema.full_name, entry.span, reason, fix))

    def _warn(self, span: Span | None, message: str) -> None:
        self.findings.append(Finding("left-out", message, span, severity=Severity.WARNING))

    def _regroup(self, op: str) -> None:
        self.ops.pop(op, None)
        try:
            if self.recipes[op]:
                self.ops[op] = overloads_of(self.recipes[op])
        except Untranslatable as error:
            for recipe in self.recipes[op]:
                self._skip(recipe.entry, str(error))

    def _spec(self, op: str, overloads: Sequence[ImportedOverload]) -> str:
        calls_aten = any(overload.calls_aten for overload in overloads)
        draft = OpDraft(
            name=op,
            aten=overloads[0].recipes[0].entry.aten,
            overloads=[overload.draft for overload in overloads],
            waivers={"no-oracle": "The reference is ATen's own op."} if calls_aten else {},
            callees=self.callees,
            comments=[line for overload in overloads for line in overload.todo],
        )
        return spec_text(draft)

    def _faults(self) -> dict[str, Finding]:
        """The first error in each op's spec."""
        paths = {op: self.destination.op_path(op) for op in self.ops}
        faults = self.destination.faults({path: self._spec(op, self.ops[op]) for op, path in paths.items()})
        return {op: faults[path] for op, path in paths.items() if path in faults}

    def _failing_alone(self, op: str) -> dict[Recipe, str]:
        failing: dict[Recipe, str] = {}
        if len(self.recipes[op]) == 1:
            return failing
        path = self.destination.op_path(op)
        for recipe in self.recipes[op]:
            try:
                if fault := self.destination.faults({path: self._spec(op, overloads_of([recipe]))}).get(path):
                    failing[recipe] = fault.message
            except Untranslatable as error:
                failing[recipe] = str(error)
        return failing

    def _read_derivatives(self, path: Path) -> dict[str, Table]:
        try:
            return read_derivatives(read_yaml(path))
        except Fault as fault:
            assert fault.finding is not None
            self._warn(fault.finding.span, f"no gradients are imported: {fault.finding.message}")
        except (Untranslatable, UserError) as error:
            self._warn(None, f"no gradients are imported from {path}: {error}")
        return {}

    def _add_gradient(self, overload: ImportedOverload, derivative: Table, ops: Sequence[Schema]) -> None:
        try:
            mark_non_differentiable(derivative, overload)
            backward = translate_backward(derivative, overload, ops)
        except Untranslatable as error:
            self._drop_gradient(overload, derivative, str(error))
        else:
            overload.draft.backward = backward.gradients
            overload.notes += backward.notes

    def _drop_gradient(self, overload: ImportedOverload, derivative: Table, reason: str) -> None:
        name = overload.schema.full_name
        overload.draft.backward = ()
        overload.todo.append(f"TODO: declare the backward of {name}, which was not imported: {reason}.")
        self._warn(derivative.entries["name"].span, f"the gradient of {name} is not imported: {reason}")


def _parameters(schema: Schema) -> list[CalleeParameter]:
    return [CalleeParameter(name=argument.name, keyword=argument.keyword) for argument in schema.arguments]
