"""The route table: where a form's calls go on each SoC. `routes.py` fills it in."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable, Mapping
from enum import Enum, auto

from opspec.analysis.support import Cell, Support, cell
from opspec.diagnostics import Span
from opspec.lang import ir
from opspec.lang.records import Remembering, record
from opspec.runtime.backports import StrEnum
from opspec.runtime.contracts.kinds import Route
from opspec.target.socs import FAMILIES, FAMILY_OF, Soc


class CallEnd(StrEnum):
    """Where a call ends."""

    ACLNN = "aclnn"
    ACLOP = "aclop"
    ERROR = "error"


TARGETS = {Route.OP_API: CallEnd.ACLNN, Route.ACL_OP: CallEnd.ACLOP}
ATEN = "aten"  # the name of a step that hands the call to ATen


class Cause(Enum):
    """Why a call is refused."""

    SPEC = auto()  # a check or a `require` asks for it
    KERNEL = auto()  # a kernel does not run on the SoC
    NO_ACLOP = auto()
    VERSION = auto()  # the op does not exist in that torch


@record
class Reason:
    """The cause, and how the table puts it."""

    cause: Cause
    words: str
    kernel: str = ""  # the one that does not run


@record
class Condition:
    """A rule, and the outcome that it must have."""

    rule: ir.Expr
    outcome: bool = True


@record
class Step:
    """A launch, a call of another op, or a refusal."""

    name: str = ""  # of the kernel or the op
    when: tuple[Condition, ...] = ()
    refusal: Reason | None = None
    is_unconfirmed: bool = False  # no source says that its kernels run on this SoC


@record
class RouteRow(Remembering):
    """A call takes the first row whose condition holds."""

    when: Condition | str | None  # words stand for an unusual setting, such as JIT compilation; None for every call
    target: CallEnd
    steps: tuple[Step, ...] | None = ()  # None for hand-written code
    span: Span | None = None

    @property
    def targets(self) -> set[CallEnd]:
        """With `ACLOP`, if the steps hand some calls over."""
        hands_over = any(step.name == Route.ACL_OP for step in self.steps or ())
        return {self.target, CallEnd.ACLOP} if hands_over else {self.target}

    @functools.cached_property
    def support(self) -> Collection[Support]:
        """Of the calls that work. Hand-written code, and steps that launch no kernel of their own, are not known."""
        if self.target is CallEnd.ERROR:
            return set()
        steps = [step for step in self.steps or () if step.name and not step.refusal]
        handed = [step for step in steps if step.name == Route.ACL_OP]
        found = {_support(CallEnd.ACLOP, handed)} if handed else set()
        if not handed or len(handed) < len(steps):
            found.add(_support(self.target, [step for step in steps if step.name not in (Route.ACL_OP, ATEN)]))
        return found

    def refusals(self, cause: Cause) -> list[Reason]:
        return [step.refusal for step in self.steps or () if step.refusal and step.refusal.cause is cause]

    def fails_for(self, cause: Cause) -> bool:
        return self.target is CallEnd.ERROR and bool(self.refusals(cause))


def _support(target: CallEnd, launches: list[Step]) -> Support:
    is_known = bool(launches) and not any(step.is_unconfirmed for step in launches)
    if target is CallEnd.ACLNN:
        return Support.ACLNN if is_known else Support.ACLNN_UNKNOWN
    return Support.ACLOP if is_known else Support.ACLOP_UNKNOWN


@record
class RouteTable:
    """One form's routes on one set of SoCs."""

    rows: tuple[RouteRow, ...]  # on a torch that has the form
    usual: tuple[RouteRow, ...]  # the same with JIT off, plain formats, every kernel present and current versions
    other_versions: RouteRow | None  # for the releases of torch that lack the form
    in_current_torch: bool
    support: Cell

    @property
    def usual_targets(self) -> set[CallEnd]:
        return working_targets(self.usual) if self.in_current_torch else {CallEnd.ERROR}


Routing = Mapping[tuple[Soc, ...], RouteTable]


def working_targets(rows: Iterable[RouteRow]) -> set[CallEnd]:
    """Where the calls go that work; or `ERROR` alone, if none does."""
    return {target for row in rows for target in row.targets} - {CallEnd.ERROR} or {CallEnd.ERROR}


def targets_text(targets: Iterable[str]) -> str:
    return "/".join(sorted(targets))


def table_on(routing: Routing, soc: Soc) -> RouteTable:
    return next(table for socs, table in routing.items() if soc in socs)


def by_family(routing: Routing) -> dict[str, Cell]:
    """A family that the routing leaves out has an empty cell."""
    found: dict[str, set[Support]] = {family: set() for family in FAMILIES}
    for socs, table in routing.items():
        for family in {FAMILY_OF[soc] for soc in socs}:
            found[family].update(table.support)
    return {family: cell(words) for family, words in found.items()}
