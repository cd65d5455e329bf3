"""Ascend's chips, their families, and the names that they go by."""

from __future__ import annotations

from enum import IntEnum


class Soc(IntEnum):
    """torch_npu's `SocVersion`. Its order is not the order of capability: 310B follows 910B."""

    Ascend910PremiumA = 100
    Ascend910ProA = 101
    Ascend910A = 102
    Ascend910ProB = 103
    Ascend910B = 104
    Ascend310P1 = 200
    Ascend310P2 = 201
    Ascend310P3 = 202
    Ascend310P4 = 203
    Ascend310P5 = 204
    Ascend310P7 = 205
    Ascend910B1 = 220
    Ascend910B2 = 221
    Ascend910B2C = 222
    Ascend910B3 = 223
    Ascend910B4 = 224
    Ascend910B4_1 = 225
    Ascend310B1 = 240
    Ascend310B2 = 241
    Ascend310B3 = 242
    Ascend310B4 = 243
    Ascend910_9391 = 250
    Ascend910_9392 = 251
    Ascend910_9381 = 252
    Ascend910_9382 = 253
    Ascend910_9372 = 254
    Ascend910_9362 = 255
    Ascend910_9363 = 256
    Ascend950 = 260

    def __str__(self) -> str:
        return self.name


def _between(first: Soc, last: Soc) -> tuple[Soc, ...]:
    return tuple(soc for soc in Soc if first <= soc <= last)


FAMILIES: dict[str, tuple[Soc, ...]] = {
    "Ascend910A": _between(Soc.Ascend910PremiumA, Soc.Ascend910B),
    "Ascend310P": _between(Soc.Ascend310P1, Soc.Ascend310P7),
    "A2": _between(Soc.Ascend910B1, Soc.Ascend910B4_1),
    "Ascend310B": _between(Soc.Ascend310B1, Soc.Ascend310B4),
    "A3": _between(Soc.Ascend910_9391, Soc.Ascend910_9363),
    "Ascend950": (Soc.Ascend950,),
}
FAMILY_OF: dict[Soc, str] = {soc: family for family, socs in FAMILIES.items() for soc in socs}

# The SoC that stands for each family in tests and tables.
REPRESENTATIVE: dict[str, Soc] = {
    "Ascend910A": Soc.Ascend910A,
    "Ascend310P": Soc.Ascend310P3,
    "A2": Soc.Ascend910B1,
    "Ascend310B": Soc.Ascend310B1,
    "A3": Soc.Ascend910_9391,
    "Ascend950": Soc.Ascend950,
}

# torch_npu 2.9.1 and 2.10.0.post4 have no name for these, so C++ gives their numbers.
UNNAMED_IN_OLDER_HEADERS = {soc.name: soc.value for soc in (Soc.Ascend910_9363,)}

FIRST_WITHOUT_ACLOP = Soc.Ascend950  # the generated C++ compares with it too


def has_aclop(soc: Soc) -> bool:
    """Whether the SoC runs aclop kernels. One that does not has no JIT mode, and nothing to fall back to."""
    return soc < FIRST_WITHOUT_ACLOP


def _spelling(name: str) -> str:
    return name.strip().lower().replace("-", "_").removeprefix("ascend")


SOC_SPELLINGS = {
    **{_spelling(family): soc for family, soc in REPRESENTATIVE.items()},
    **{_spelling(soc.name): soc for soc in Soc},
    "910_93": REPRESENTATIVE["A3"],
}


def find_soc(name: str) -> Soc:
    """The SoC that `name` means, in any letter case and with or without "Ascend". A family gives its representative."""
    try:
        return SOC_SPELLINGS[_spelling(name)]
    except KeyError:
        known = ", ".join(f"{soc} ({family})" for family, soc in REPRESENTATIVE.items())
        raise ValueError(f"no SoC or family is named {name!r}; one of each family: {known}") from None


def soc_of_device(name: str) -> Soc:
    """The SoC of a device that gives this name. torch_npu takes every model of the 950 for one SoC."""
    if name.startswith(Soc.Ascend950.name):
        return Soc.Ascend950
    return find_soc(name)
