"""The bugs that `verify` found in the other ops: as lines for the terminal, and as a page for their maintainers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from opspec.diagnostics import counted, printable
from opspec.emit.docs.markdown import block, code, words
from opspec.target.socs import FAMILIES
from opspec.testing.harness.results import Result
from opspec.testing.harness.vendor_bugs import BugKind, Validity, VendorBug, best_of_each


class _Section(NamedTuple):
    title: str
    meaning: str


_SECTIONS = {
    BugKind.CRASH: _Section("Crashes", "The process dies or hangs, where the op should return or raise."),
    BugKind.MISFIT: _Section(
        "Launches that do not fit the prototype",
        "The adapter passes other arguments than the kernel takes. It calls through a function pointer, so the "
        "compiler cannot tell, and the kernel reads the wrong values. If your CANN has another prototype than the one "
        "shown, the adapter needs a gate on the version. In a prototype, a parameter with no type is a tensor, `out` "
        "marks an output, and `?` allows null.",
    ),
    BugKind.REFUSED: _Section(
        "Launches that the kernel refuses",
        "The call fails on a device, although the kernel would take it if the adapter prepared its arguments as the "
        "op's spec does.",
    ),
    BugKind.META_DIFFERS: _Section(
        "Metas that disagree with the adapter",
        "`torch.compile` and `torch.export` plan with an output that the device does not give. The meta of an op in "
        "`torch.ops.aten` is PyTorch's, so there it is the adapter that is out of line.",
    ),
    BugKind.META_RAISES: _Section("Metas that raise", "The call works eagerly, and cannot be compiled or exported."),
    BugKind.META_MISSING: _Section("Missing metas", "No call of the op can be compiled or exported."),
    BugKind.NULL: _Section(
        "Nulls to check",
        "The adapter passes null for a tensor that CANN's sources do not call optional. They are often silent on this, "
        "so the kernel may well take it.",
    ),
}
_VALIDITIES = {
    Validity.VALID: "The call is valid.",
    Validity.UNKNOWN: "Whether the call is valid is not known, so a real kernel may refuse it.",
    Validity.INVALID: "The call is not valid, and should raise an error.",
}


@dataclass
class Entry:
    """One bug, which the forms of one op often share."""

    form: str  # the one that the example calls
    bug: VendorBug
    other_forms: list[str] = field(default_factory=list)
    families: set[str] = field(default_factory=set)  # those on which it showed


def entries_of(forms: Mapping[str, Sequence[Result]]) -> list[Entry]:
    """The most serious first."""
    examples = [
        (form, results, bug)
        for form, results in forms.items()
        for bug in best_of_each(bug for result in results for bug in result.bugs)
    ]
    entries: dict[tuple[str, str], Entry] = {}
    for form, results, bug in sorted(examples, key=lambda example: example[2].rank):
        summary = bug.symptom.summary
        entry = entries.setdefault((results[0].op, summary), Entry(form, bug))
        if form != entry.form:
            entry.other_forms.append(form)
        entry.families |= {each.family for each in results if summary in (x.symptom.summary for x in each.bugs)}
    return sorted(entries.values(), key=lambda entry: (entry.bug.symptom.kind, entry.bug.validity, entry.form))


def lines(entries: Sequence[Entry]) -> Iterator[str]:
    for entry in entries:
        bug = entry.bug
        yield f"  {', '.join([entry.form, *entry.other_forms])}: {bug.symptom.summary}"
        if bug.symptom.kind is not BugKind.META_MISSING:
            yield from (f"    {label[0].lower()}{label[1:]} {printable(text)}" for label, text in bug.symptom.facts)
            yield from (f"    call: {bug.call}", f"    on: {bug.where}")


def page(
    entries: Sequence[Entry], *, release: str, overloads: int, socs: Sequence[str], library: str | None = None
) -> str:
    """`library` names the team's own, if the ops are not torch_npu's."""
    owner = f"the library {code(library)}" if library else f"torch_npu {words(release)}"
    called = "the library" if library else "torch_npu"
    needs = "torch, torch_npu and the library" if library else "torch and torch_npu"
    parts = [
        f"# Bugs in the ops of {owner}",
        f"`opspec verify` called {counted(overloads, 'overload')} of {called}, and found {_tally(entries)}.",
    ]
    by_kind = {kind: [entry for entry in entries if entry.bug.symptom.kind is kind] for kind in BugKind}
    if entries:
        parts.append("\n".join(_summary_table(by_kind)))
    parts.append(
        f"The real {'library' if library else 'torch_npu'} ran on a simulator of CANN, as {words(', '.join(socs))}. "
        f"**Nothing here has run on an NPU.** Each script needs only {needs}: run it on the SoC that is named, or "
        f"without one{', in the project,' if library else ''} as "
        "`opspec sim --no-values --soc NAME -- python FILE`. A call is valid if it is inside the domain of the op's "
        "spec or, where the spec of an ATen op states none, if PyTorch takes it on the CPU."
    )
    for kind, group in by_kind.items():
        if group:
            parts += [f"## {_SECTIONS[kind].title}", _SECTIONS[kind].meaning]
            parts += [part for entry in group for part in _entry(entry)]
    return "\n\n".join(parts) + "\n"


def _tally(entries: Sequence[Entry]) -> str:
    doubtful = sum(entry.bug.symptom.kind is BugKind.NULL for entry in entries)
    text = counted(len(entries) - doubtful, "bug")
    return f"{text}, and {counted(doubtful, 'null')} to check" if doubtful else text


def _summary_table(by_kind: Mapping[BugKind, Sequence[Entry]]) -> Iterator[str]:
    yield "| Most serious first | Found | On a valid call | On a call that may be valid | Only on a wrong call |"
    yield "|---|--:|--:|--:|--:|"
    for kind, group in by_kind.items():
        title = _SECTIONS[kind].title
        link = f"[{title}](#{title.lower().replace(' ', '-')})" if group else title
        counts = Counter(entry.bug.validity for entry in group)
        yield f"| {link} | {len(group)} | {' | '.join(str(counts[validity]) for validity in Validity)} |"


def _entry(entry: Entry) -> list[str]:
    bug = entry.bug
    notes = [f"{label} {code(text)}." for label, text in bug.symptom.facts]
    if bug.symptom.kind is not BugKind.META_MISSING:
        notes.append(_VALIDITIES[bug.validity])
    if bug.recurs is False:
        notes.append("It did not show again when the call was made on its own, so an earlier call may be the cause.")
    if entry.other_forms:
        notes.append(f"Also in {', '.join(map(code, sorted(entry.other_forms)))}.")
    where = f"Run on {words(bug.where)}."
    if len(entry.families) > 1:
        where += f" Seen on {', '.join(family for family in FAMILIES if family in entry.families)}."
    return [
        f"### {code(entry.form)}: {words(bug.symptom.summary)}",
        "\n".join(f"- {note}" for note in [*notes, where]),
        block(bug.script, "python"),
    ]
