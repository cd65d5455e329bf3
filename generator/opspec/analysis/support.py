"""Whether a form runs on a SoC, in the one word that a cell of the matrix has room for."""

from __future__ import annotations

from collections.abc import Iterable

from opspec.runtime.backports import StrEnum


class Support(StrEnum):
    """From the best to the worst. A `?` means that no source says whether the kernels run on that SoC."""

    ACLNN = "aclnn"
    ACLOP = "aclop"
    ACLNN_UNKNOWN = "aclnn?"
    ACLOP_UNKNOWN = "aclop?"
    JIT = "jit-only"
    JIT_UNKNOWN = "jit-only?"
    GATED = "gated"
    NEVER = "never"

    @property
    def is_unknown(self) -> bool:
        return self in (Support.ACLNN_UNKNOWN, Support.ACLOP_UNKNOWN, Support.JIT_UNKNOWN)

    @property
    def needs_jit(self) -> bool:
        return self in (Support.JIT, Support.JIT_UNKNOWN)

    @property
    def may_run(self) -> bool:
        """With the current versions and options."""
        return self not in (Support.GATED, Support.NEVER)


MEANINGS = {  # in the same order
    Support.ACLNN: "runs, on aclnn kernels",
    Support.ACLOP: "runs, on the older aclop kernels",
    Support.ACLNN_UNKNOWN: "not known: calls go to aclnn kernels that may not run on this SoC",
    Support.ACLOP_UNKNOWN: "not known: calls go to aclop kernels that may not run on this SoC",
    Support.JIT: "runs only with JIT on, which sends calls to aclop",
    Support.JIT_UNKNOWN: "only with JIT on, and not known to run even then",
    Support.GATED: "only with another release of CANN or torch, or another setting",
    Support.NEVER: "never runs",
}
SETTING = (
    "A cell is for JIT compilation off, plain formats and every kernel installed. "
    "It has two words where the call, or the SoC within the family, decides."
)

Cell = tuple[Support, ...]


def cell(found: Iterable[Support]) -> Cell:
    present = set(found)
    return tuple([support for support in MEANINGS if support in present])


def cell_text(words: Cell) -> str:
    return "/".join(words)


def legend(cells: Iterable[Cell]) -> dict[Support, str]:
    """What the words in these cells mean."""
    return {support: MEANINGS[support] for support in cell(word for words in cells for word in words)}
