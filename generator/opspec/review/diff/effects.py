"""Changes to what a form does beside computing its results: autocast, waits, and the project's own C++."""

from __future__ import annotations

from collections.abc import Iterator

from opspec.emit.docs.behaviour import waits
from opspec.emit.externals import MOST_FILES, included_paths
from opspec.lang import ir
from opspec.lower.backends import reached_nodes
from opspec.review.diff.changes import Change, Impact, Subject
from opspec.review.diff.pairs import Pair, Side


def compare_autocast(pair: Pair) -> Iterator[Change]:
    old, new = pair.old.overload.autocast, pair.new.overload.autocast
    if old != new:
        message = "under autocast, its inputs are cast in another way"
        yield Change(Impact.BREAKING, Subject.DTYPE, message, was=old or "not cast", now=new or "not cast")


def compare_waits(pair: Pair) -> Iterator[Change]:
    old, new = (waits(side.op, side.overload, side.form) for side in (pair.old, pair.new))
    if new and not old:
        message = "it may now wait for the device, and such a call cannot be captured in a graph"
        yield Change(Impact.BREAKING, Subject.STEPS, message, new[0].span)
    elif old and not new:
        yield Change(Impact.COMPATIBLE, Subject.STEPS, "it no longer waits for the device")


def compare_externals(pair: Pair) -> Iterator[Change]:
    """A call that comes or goes is a change to the rules or the steps, and so is another model."""
    old = _externals(pair.old)
    for name, new in _externals(pair.new).items():
        if name not in old:
            continue
        was, now = _files(pair.old, old[name]), _files(pair.new, new)
        if set(was.values()) != set(now.values()):
            changed = sorted(path for path in was | now if was.get(path) != now.get(path))
            message = f"the C++ of `{name}` changed, in {', '.join(f'`{path}`' for path in changed)}"
            yield Change(Impact.BEHAVIOURAL, Subject.EXTERNAL, message, new.span)
        if old[name].simulate_with_model != new.simulate_with_model:
            message = f"the simulator now runs the {'model' if new.simulate_with_model else 'C++'} of `{name}`"
            yield Change(Impact.COMPATIBLE, Subject.TESTS, message, new.span)


def _externals(side: Side) -> dict[str, ir.External]:
    """By their names in C++."""
    calls = [node for node in reached_nodes(side.op, side.overload, side.form) if isinstance(node, ir.Call)]
    return {external.name: external for call in calls if (external := call.function.external)}


def _files(side: Side, external: ir.External) -> dict[str, str]:
    """The text of its header and sources, and of the project's headers that they include, by path."""
    texts: dict[str, str] = {}
    pending = [external.header, *external.sources]
    for path in pending:
        if path not in texts and len(texts) < MOST_FILES and (source := side.read_file(path)):
            texts[path] = source.text
            pending += included_paths(source)
    return texts
