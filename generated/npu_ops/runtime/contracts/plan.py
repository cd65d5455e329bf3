"""A contract's answer for one call."""

from __future__ import annotations

from dataclasses import dataclass, field

from .errors import ContractError
from .kernel import Kernel
from .kinds import Route
from .signature import Argument, Outputs


@dataclass(frozen=True)
class PlannedLaunch:
    kernel: Kernel
    args: dict[str, Argument]  # by parameter name


@dataclass
class Plan:
    """What the device would do for one call."""

    outputs: Outputs = ()
    route: Route | None = None  # the backend that the call ends in
    why: str = ""
    hand_written: bool = False  # the route's code is not generated, so its launches are not known
    launches: list[PlannedLaunch] = field(default_factory=list)  # the spec's own; ATen calls show in labels
    warnings: list[str] = field(default_factory=list)
    error: ContractError | None = None
