"""Reads the ranges of torch releases that op-plugin's tables give."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from opspec.errors import UserError
from opspec.importer.failure import Untranslatable
from opspec.importer.nodes import texts_of
from opspec.spec.model.op import NEWEST, OLDEST, Version
from opspec.spec.read.nodes import Items, Node, Table


@dataclass(frozen=True)
class Releases:
    first: Version
    last: Version


def known_releases(root: Table) -> list[Version]:
    """What the table means by `all_version`."""
    if "all_version" not in root.entries:
        return []
    try:
        return sorted(_release(word) for word in texts_of(root.entries["all_version"], "all_version"))
    except Untranslatable as error:
        raise UserError(f"{root.span.source.path}: in `all_version`, {error}") from None


def read_releases(node: Node, known: Sequence[Version]) -> Releases:
    """A YAML list is a range, and text with commas names each release."""
    words = texts_of(node, "a version range")
    if words == ["all_version"]:
        return Releases(OLDEST, NEWEST)
    if isinstance(node, Items):
        if len(words) != 2:
            raise Untranslatable("a version range is written `[first, last]`")
        first, last = words
        return Releases(_release(first), NEWEST if last == "newest" else _release(last))
    listed = {_release(word) for word in words}
    releases = Releases(min(listed), max(listed))
    if any(releases.first < release < releases.last and release not in listed for release in known):
        raise Untranslatable("its torch releases have a gap, and a spec holds one range")
    return releases


def _release(word: str) -> Version:
    match = re.fullmatch(r"v?([0-9]{1,3})\.([0-9]{1,3})", word)
    if match is None:
        raise Untranslatable(f"`{word}` is not a torch release such as v2.7")
    return int(match[1]), int(match[2])
