"""Joins what the sources say of the SoCs that have a kernel."""

from collections.abc import Sequence
from dataclasses import dataclass

from opspec.importer.cann.statements import Statement, from_origin
from opspec.kernel_table.facts import Origin
from opspec.target.socs import FAMILIES

_NEWEST = list(FAMILIES)[-1]


@dataclass(frozen=True)
class Support:
    socs: tuple[str, ...] | None
    unknown: tuple[str, ...] = ()
    origins: tuple[Origin, ...] = ()


def merged_support(statements: Sequence[Statement], neighbours: Sequence[Statement]) -> Support:
    """A family has the kernel if its page or its definition says so. A definition lists only what is open source."""
    pages = from_origin(statements, Origin.PAGE)
    paged = {family: runs for page in pages for family, runs in page.socs.items()}
    defined = {family for each in from_origin(statements, Origin.DEFINITION) for family in each.socs}
    defined |= {family for each in neighbours for family in each.socs if family not in paged}
    certain = defined | {family for family, runs in paged.items() if runs}
    if not certain:
        return Support(None)
    possible = _possible(statements, certain)
    if _NEWEST not in certain | paged.keys():
        # The sources are older than that family, so the adapters' pages may know of more.
        possible.add(_NEWEST)
        launches = from_origin(statements, Origin.LAUNCH)
        possible.update(family for each in launches for family, runs in each.socs.items() if runs)
    if any(_NEWEST in each.socs for each in neighbours):
        possible.add(_NEWEST)  # pages lag behind the ports to it
    if not paged and from_origin(statements, Origin.CODE):
        possible.update(FAMILIES)  # the code may call other ops than the one that is defined
    origins = {Origin.PAGE: paged, Origin.DEFINITION: defined}
    return Support(
        socs=tuple(family for family in FAMILIES if family in certain | possible),
        unknown=tuple(family for family in FAMILIES if family in possible - certain),
        origins=tuple(origin for origin, families in origins.items() if families),
    )


def _possible(statements: Sequence[Statement], certain: set[str]) -> set[str]:
    """The families for which other sources contradict a page's "no". Pages deny the 310P even `aclnnAdd`."""
    code = from_origin(statements, Origin.CODE)
    possible = {family for each in code for family in each.socs}
    if code and "Ascend910A" in certain | possible:
        possible |= {"Ascend310P", "Ascend310B"}  # the code treats every older chip as a 910A
    if "A2" in certain or any(statement.has_aclop for statement in statements):
        possible |= {"A2", "A3"}  # they have one architecture, and an op with an aclop backend is older than the 950
    return possible
