"""What a table says of one kernel."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from opspec.runtime.backports import StrEnum
from opspec.runtime.contracts.dtype_limits import DtypeLimit, dtype_refusal
from opspec.runtime.contracts.kernel import Param


class Topic(StrEnum):
    PROTOTYPE = "prototype"
    ROLES = "roles"
    SOCS = "socs"
    DTYPES = "dtypes"


class Origin(StrEnum):
    """A kind of source."""

    HEADER = "header"  # aclnn_x.h
    CODE = "code"  # aclnn_x.cpp
    PAGE = "page"  # aclnnX.md
    DEFINITION = "def"  # x_def.cpp
    LAUNCH = "launch"  # an adapter that launches the kernel


@dataclass(frozen=True)
class KernelFacts:
    name: str
    params: tuple[Param, ...]  # without the workspace and the executor
    socs: tuple[str, ...] | None  # the families that have it, or may; None where nothing is known
    unknown_socs: tuple[str, ...]  # those of `socs` on which the sources are silent, or disagree
    dtypes: tuple[DtypeLimit, ...]
    sources: Mapping[Topic, tuple[Origin, ...]]

    def refusal(self, family: str, dtypes: Mapping[str, str]) -> str | None:
        """Why the kernel rejects a launch, given the dtypes of its tensors by parameter, as CANN names them."""
        if self.socs is not None and family not in self.socs:
            return f"{self.name} does not run on {family}"
        return dtype_refusal(self.name, self.dtypes, family, dtypes, is_known=family not in self.unknown_socs)
