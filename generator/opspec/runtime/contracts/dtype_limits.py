"""The dtypes that a kernel's tensors may have, by family of SoCs. Dtypes go by CANN's names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class DtypeLimit:
    params: tuple[str, ...]
    allowed: tuple[str, ...] | None  # on one family or another; None where only `lacking` is known
    lacking: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)  # by family

    def on(self, family: str) -> tuple[str, ...] | None:
        if self.allowed is None:
            return None
        return tuple(dtype for dtype in self.allowed if dtype not in self.lacking.get(family, ()))


def dtype_refusal(
    kernel: str, limits: Sequence[DtypeLimit], family: str, dtypes: Mapping[str, str], *, is_known: bool
) -> str | None:
    """A family that is not known to have the kernel may take more than the others, so only what it lacks counts."""
    for limit in limits:
        for param in limit.params:
            dtype = dtypes.get(param)
            if dtype is None:
                continue
            if dtype in limit.lacking.get(family, ()):
                return f"{kernel} does not take {dtype} for {param} on {family}"
            if is_known and limit.allowed is not None and dtype not in limit.allowed:
                return f"{kernel} does not take {dtype} for {param}, only {', '.join(limit.on(family) or ())}"
    return None
