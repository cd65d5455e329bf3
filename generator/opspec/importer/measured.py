"""The differences from torch_npu's wheel that were measured and that no source shows, from measured.toml."""

import functools
import re
from collections.abc import Iterator, Mapping
from typing import TypedDict

from opspec.importer.failure import Untranslatable
from opspec.importer.lifting import Lifted
from opspec.importer.templates import rule
from opspec.lang import ir
from opspec.project import STANDARD
from opspec.runtime.backports import parse_toml
from opspec.runtime.contracts.kinds import Route
from opspec.spec.model.op import Difference


class _Measured(TypedDict, total=False):
    entries: list[str]
    has: str
    lacks: str
    what: list[str]
    route: str
    when: str
    reason: str


@functools.cache
def _table() -> list[_Measured]:
    rows: list[_Measured] = parse_toml((STANDARD / "importing/measured.toml").read_text("utf-8"))["differences"]
    return rows


def measured_differences(form: Lifted, names: Mapping[str, ir.Expr]) -> Iterator[Difference]:
    """`names` are the spec's for the form's arguments."""
    for row in _table():
        if form.schema.full_name not in row["entries"]:
            continue
        if ("has" in row and not _says(form, row["has"])) or ("lacks" in row and _says(form, row["lacks"])):
            continue
        try:
            when = ir.Rule(rule(row["when"], **names), "", form.entry.span) if "when" in row else None
        except Untranslatable:  # This checkout's op has other arguments than the one that was measured.
            continue
        yield Difference(tuple(row["what"]), row["reason"], Route(row["route"]) if "route" in row else None, when)


def _says(form: Lifted, words: str) -> bool:
    return any(re.search(rf"\b{re.escape(words)}\b", fact) for fact in _facts_of(form))


def _facts_of(form: Lifted) -> Iterator[str]:
    """What the checkout's code is like, in the words that the table's `has` and `lacks` look for."""
    yield from (f"{argument.type} {argument.name}" for argument in form.schema.arguments)
    yield from (f"writes {name}" for name in form.mutated)
    yield from form.entry.recipe.entries if form.entry.recipe else ()
    if form.entry.internal_formats:
        yield "internal_format_opapi"
    for node in ir.walk_through_calls(form.adapter.body.block):
        if isinstance(node, ir.Launch):
            yield f"launches {node.kernel}{' uncached' if node.uncached else ''}"
        elif isinstance(node, ir.Gate):
            yield f"{node.subject.name.lower()} {node.value}"
        elif isinstance(node, ir.Require):
            yield from (each for each in node.message if isinstance(each, str))
