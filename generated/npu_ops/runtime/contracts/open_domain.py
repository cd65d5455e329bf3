"""What is known of the calls of an op whose spec leaves its domain to its kernels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class OpenDomain:
    """It guides the tests, and refuses nothing."""

    dtypes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by input: those that its kernels take
    calls: tuple[str, ...] = ()  # some of the arguments of calls that the kernels' models compute
