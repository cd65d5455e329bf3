"""A contract's answer for one call."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from .errors import ContractError
from .kernel import Kernel
from .kinds import Route
from .signature import Argument, Outputs
from .tensor import Tensor


class PlannedLaunch(NamedTuple):
    kernel: Kernel
    args: dict[str, Argument]  # by parameter name
    workspace: Tensor | None = None  # the caller's memory that the kernel works in
    resized: tuple[str, ...] = ()  # the parameters that take the size which the kernel reports


@dataclass
class Plan:
    """What the device would do for one call."""

    outputs: Outputs = ()
    route: Route | None = None  # the backend that the call ends in
    why: str = ""
    hand_written: bool = False  # the route's code is not generated, so its launches are not known
    launches: list[PlannedLaunch] = field(default_factory=list)  # the spec's own; ATen calls show in labels
    warnings: list[str] = field(default_factory=list)
    aten_calls: list[str] = field(default_factory=list)  # the overloads that the steps call by name
    handed_to_aten: bool = False  # ATen's own kernel takes the call, and calls whichever ops it needs
    waits: list[str] = field(default_factory=list)  # what the host waits for the device to compute
    draws_random: bool = False  # a generator advances
    unknown_after: str = ""  # why the launches are known only so far, if they are
    error: ContractError | None = None

    def discard(self) -> None:
        """For code that plans very many calls. An error's traceback leads back to the plan, and cycles free slowly."""
        self.error = None
