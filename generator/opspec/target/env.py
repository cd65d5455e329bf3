"""The one record that, with the call, decides an op's route."""

from __future__ import annotations

from dataclasses import dataclass, field

from .cann import cann_order
from .options import DEFAULT_OPTIONS
from .socs import FAMILY_OF, Soc, has_aclop

# What opspec writes and reports is for this release, whichever one is installed.
_default_torch = (2, 13)


def set_default_torch(release: tuple[int, int]) -> None:
    """A generated package calls this, so that its own `Env()` is of the torch that runs it."""
    global _default_torch
    _default_torch = release


@dataclass(frozen=True)
class Env:
    """The device and software that a call runs on."""

    soc: Soc = Soc.Ascend910B1
    jit: bool = False
    missing: frozenset[str] = frozenset()  # aclnn kernels that the installed CANN lacks
    cann: str = "9.0.0"
    torch: tuple[int, int] = field(default_factory=lambda: _default_torch)
    options: frozenset[str] = DEFAULT_OPTIONS  # those of `OPTIONS` that are on

    @property
    def family(self) -> str:
        return FAMILY_OF[self.soc]

    def has_kernel(self, name: str) -> bool:
        return name not in self.missing

    def has_option(self, name: str) -> bool:
        # torch_npu refuses to allow internal formats on a SoC that has no aclop.
        return name in self.options and (name != "internal_formats" or has_aclop(self.soc))

    def cann_at_least(self, version: str) -> bool:
        return cann_order(self.cann) >= cann_order(version)
