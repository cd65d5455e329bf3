"""Imports an op-plugin table: one spec for each op, holding every entry that translates and passes `check`."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from opspec.diagnostics import Fault, Finding, Severity, Span, suggest
from opspec.errors import UserError
from opspec.importer.destination import Destination, Outcome
from opspec.importer.forms import Form, translate
from opspec.importer.gradients import backward, mark_non_differentiable, read_derivatives
from opspec.importer.layout import Value, document
from opspec.importer.overloads import Overload, group
from opspec.importer.table import Entry, read_table, skipped
from opspec.importer.terms import Untranslatable
from opspec.spec.read.composer import parse
from opspec.spec.read.nodes import Node, Table
from opspec.spec.read.sources import read_source

MAX_BYTES = 8 << 20
_SHARED = ("exposed", "versions", "inputs", "keyword_inputs", "outputs", "acl_op", "reference")
_MANY = 5  # a note that more entries than this share is given once


def import_table(path: Path, destination: Destination, only: Collection[str] = ()) -> Outcome:
    contents = read_table(_read(path), str(path))
    known = {entry.schema.op for entry in contents.entries}
    for name in sorted(set(only) - known):
        raise UserError(f"{path} has no gen_opapi entry for the op `{name}`", suggest(name, known))
    entries = [entry for entry in contents.entries if not only or entry.schema.op in only]
    refused = [] if only else contents.refused

    job = _Job(destination)
    by_name = {entry.schema.full_name: entry for entry in contents.entries}
    for entry in entries:
        try:
            job.forms.setdefault(entry.schema.op, []).append(translate(entry, by_name))
        except Untranslatable as error:
            job.skip(entry, error)
    job.drop_faulty()
    for beside in (path.with_name(f"{path.stem}_derivatives.yaml"), path.with_name("derivatives.yaml")):
        if beside.is_file():
            job.add_gradients(beside)
            break
    outcome = job.finish()
    outcome.findings += refused
    outcome.total = len(entries) + len(refused)
    if contents.hand_written and not only:
        outcome.remarks.append(f"{contents.hand_written} other entries have no gen_opapi: their C++ is hand-written")
    return outcome


def _read(path: Path) -> Node:
    report: list[Finding] = []
    root = parse(read_source(path, str(path), MAX_BYTES), report)
    if report:
        raise Fault(report[0])
    return root


class _Job:
    def __init__(self, destination: Destination) -> None:
        self.destination = destination
        self.forms: dict[str, list[Form]] = {}
        self.ops: dict[str, list[Overload]] = {}
        self.findings: list[Finding] = []

    def skip(self, entry: Entry, reason: object, help: str = "") -> None:
        self.findings.append(skipped(entry.schema.full_name, entry.span, reason, help))

    def warn(self, span: Span | None, message: str) -> None:
        self.findings.append(Finding("left-out", message, span, severity=Severity.WARNING))

    def _files(self) -> dict[str, str]:
        return {self.destination.op_path(op): _spec(op, overloads) for op, overloads in self.ops.items()}

    def _faults(self) -> dict[str, Finding]:
        faults = self.destination.faults(self._files())
        return {op: faults[path] for op in self.ops if (path := self.destination.op_path(op)) in faults}

    def _regroup(self, op: str, forms: list[Form]) -> None:
        self.forms[op] = forms
        self.ops.pop(op, None)
        try:
            self.ops |= {op: group(forms)} if forms else {}
        except Untranslatable as error:
            for form in forms:
                self.skip(form.entry, error)

    def drop_faulty(self) -> None:
        for op, forms in self.forms.items():
            self._regroup(op, forms)
        while faults := self._faults():
            for op, fault in faults.items():
                forms = self.forms[op]
                alone = {form: self._fault_alone(op, form) for form in forms} if len(forms) > 1 else {}
                culprits = {form: own for form, own in alone.items() if own} or dict.fromkeys(forms, fault.message)
                for form, message in culprits.items():
                    self.skip(form.entry, f"its spec does not pass `check`: {message}")
                self._regroup(op, [form for form in forms if form not in culprits])

    def _fault_alone(self, op: str, form: Form) -> str:
        path = self.destination.op_path(op)
        try:
            fault = self.destination.faults({path: _spec(op, group([form]))}).get(path)
        except Untranslatable as error:
            return str(error)
        return fault.message if fault else ""

    def add_gradients(self, path: Path) -> None:
        try:
            derivatives = read_derivatives(_read(path))
        except Fault as fault:
            assert fault.finding
            return self.warn(fault.finding.span, f"no gradients are imported: {fault.finding.message}")
        except (Untranslatable, UserError) as error:
            return self.warn(None, f"no gradients are imported from {path}: {error}")
        functional = [(op, each) for op in self.ops for each in self.ops[op] if "functional" in each.forms]
        schemas = [overload.forms["functional"].entry.schema for _, overload in functional]
        added: dict[str, list[tuple[Overload, Table]]] = {}
        for (op, overload), schema in zip(functional, schemas, strict=True):
            if (entry := derivatives.get(schema.full_name)) is None:
                continue
            try:
                mark_non_differentiable(entry, overload)
                declaration, notes = backward(entry, overload, schemas)
            except Untranslatable as error:
                self._no_gradient(overload, entry, error)
                continue
            overload.notes += notes
            if declaration:
                overload.fields["backward"] = declaration
                added.setdefault(op, []).append((overload, entry))
        for op, finding in self._faults().items() if added else ():
            for overload, entry in added.get(op, []):
                del overload.fields["backward"]
                self._no_gradient(overload, entry, finding.message)

    def _no_gradient(self, overload: Overload, entry: Table, reason: object) -> None:
        name = overload.forms["functional"].entry.schema.full_name
        self.warn(entry.entries["name"].span, f"the gradient of {name} is not imported: {reason}")
        overload.todo.append(f"TODO: declare the backward of {name}, which was not imported: {reason}.")

    def finish(self) -> Outcome:
        outcome = Outcome(findings=self.findings)
        notes: list[tuple[Entry, str]] = []
        for (path, text), (op, overloads) in zip(self._files().items(), self.ops.items(), strict=True):
            if obstacle := self.destination.obstacle(path, text):
                for form in self.forms[op]:
                    self.skip(form.entry, obstacle.reason, obstacle.fix)
                continue
            outcome.files[path] = text
            for overload in overloads:
                notes += [(next(iter(overload.forms.values())).entry, note) for note in overload.notes]
            for form in self.forms[op]:
                outcome.imported.append(form.entry.schema.full_name)
                notes += [(form.entry, note) for note in dict.fromkeys([*form.entry.notes, *form.effects.notes])]
        counts = Counter(note for _, note in notes)
        outcome.remarks = [f"{count} entries: {note}" for note, count in counts.items() if count > _MANY]
        for entry, note in notes:
            if counts[note] <= _MANY:
                self.warn(entry.span, f"{entry.schema.full_name}: {note}")
        return outcome


def _spec(op: str, overloads: Sequence[Overload]) -> str:
    comments = [line for overload in overloads for line in overload.todo]
    head = {"op": op} | ({"aten": "true"} if next(iter(overloads[0].forms.values())).entry.aten else {})
    calls_aten = any("torch.ops.aten." in str(overload.fields.get("reference")) for overload in overloads)
    tail = {"waive": {"no-oracle": "The reference is ATen's own op."}} if calls_aten else {}
    if len(overloads) == 1 and not overloads[0].name:
        return document({**head, **overloads[0].fields, **tail}, comments)
    own = {overload.name or "default": dict(overload.fields) for overload in overloads}
    first, *others = own.values()
    shared: dict[str, Value] = {}
    for key, value in list(first.items()):
        if others and key in _SHARED and all(_same(fields.get(key), value) for fields in others):
            shared[key] = value
            for fields in own.values():
                del fields[key]
    last: dict[str, Value] = {key: shared.pop(key) for key in ("acl_op", "reference") if key in shared}
    return document({**head, **shared, "overloads": own, **last, **tail}, comments)


def _same(a: Value | None, b: Value) -> bool:
    """Equal, and in the same order."""
    return repr(a) == repr(b)
