"""Changes to what a form computes, and to how that is tested."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from opspec.review.diff.changes import Change, Impact, Subject, differing_lines
from opspec.review.diff.pairs import Pair, Side
from opspec.spec.model.kernel import Code
from opspec.spec.model.op import Overload
from opspec.spec.model.tensors import Input, OnDevice, Output


def differing_code(old: Code | str | None, new: Code | str | None) -> tuple[str, str]:
    def text(code: Code | str | None) -> str:
        return code.text if isinstance(code, Code) else code or ""

    return differing_lines(text(old), text(new))


def compare_reference(pair: Pair) -> Iterator[Change]:
    old, new = pair.old.overload.reference, pair.new.overload.reference
    if pair.old.scope.code(old) == pair.new.scope.code(new):
        return
    span = new.span if isinstance(new, Code) else None
    if old is None:
        yield Change(Impact.COMPATIBLE, Subject.REFERENCE, "it now has a reference", span)
    elif new is None:
        yield Change(Impact.BREAKING, Subject.REFERENCE, "the reference is gone, so it no longer runs on CPU")
    else:
        was, now = differing_code(old, new)
        message = "the reference changed, through another op's" if was == now else "the reference changed"
        yield Change(Impact.BEHAVIOURAL, Subject.REFERENCE, message, span, was=was, now=now)


def device_meaning(pair: Pair, old: Input | Output, new: Input | Output) -> Iterator[Change]:
    """A change to a tensor's `on_device`."""

    def key(side: Side, meaning: OnDevice | None) -> Hashable:
        return (side.scope.rule(meaning.when), side.scope.code(meaning.value)) if meaning else None

    if key(pair.old, old.on_device) != key(pair.new, new.on_device):
        was, now = (each.on_device.holds if each.on_device else "what the reference says" for each in (old, new))
        message = f"what `{new.name}` holds on the device changed"
        yield Change(Impact.BEHAVIOURAL, Subject.REFERENCE, message, new.span, was=was, now=now)


def compare_tests(pair: Pair) -> Iterator[Change]:
    old, new = pair.old.overload, pair.new.overload
    if pair.old.scope.code(old.oracle) != pair.new.scope.code(new.oracle):
        was, now = differing_code(old.oracle, new.oracle)
        yield Change(Impact.COMPATIBLE, Subject.TESTS, "the oracle changed", was=was, now=now)

    if old.open_domain != new.open_domain:
        message = "tests now leave it to the kernels" if new.open_domain else "tests now go by the spec's domain in"
        yield Change(Impact.COMPATIBLE, Subject.TESTS, f"{message} which calls are valid")
    if old.follows_kernels != new.follows_kernels:
        now = "now" if new.follows_kernels else "no longer"
        yield Change(Impact.COMPATIBLE, Subject.TESTS, f"tests {now} compare with the steps on the kernels' models")

    renamed = {**pair.inputs, **pair.outputs}
    if {renamed.get(name, name): tolerance for name, tolerance in old.tolerance.items()} != new.tolerance:
        was, now = _tolerances(old), _tolerances(new)
        yield Change(Impact.BEHAVIOURAL, Subject.TESTS, "the tolerance changed", was=was, now=now)

    old_differences, new_differences = _differences(pair.old), _differences(pair.new)
    if old_differences.keys() != new_differences.keys():
        was, now = differing_lines("\n".join(old_differences.values()), "\n".join(new_differences.values()))
        message = "the declared differences from the vendor's op changed"
        yield Change(Impact.COMPATIBLE, Subject.TESTS, message, was=was, now=now)


def _tolerances(overload: Overload) -> str:
    listed = [f"{name}: rtol {each.rtol}, atol {each.atol}" for name, each in overload.tolerance.items()]
    return "; ".join(listed) or "default"


def _differences(side: Side) -> dict[Hashable, str]:
    """The names in each declared difference, by its meaning."""
    return {
        (frozenset(difference.what), difference.route, side.scope.rule(difference.when)): ", ".join(difference.what)
        for difference in side.form.differences
    }
