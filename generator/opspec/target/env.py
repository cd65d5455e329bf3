"""The one record that, with the call, decides an op's route."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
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


def _spelling(name: str) -> str:
    return name.strip().lower().replace("-", "_").removeprefix("ascend")


_SOC_SPELLINGS = {
    **{_spelling(family): soc for family, soc in REPRESENTATIVE.items()},
    **{_spelling(soc.name): soc for soc in Soc},
    "910_93": REPRESENTATIVE["A3"],
}


def find_soc(name: str) -> Soc:
    """The SoC that `name` means, in any letter case and with or without "Ascend". A family gives its representative."""
    try:
        return _SOC_SPELLINGS[_spelling(name)]
    except KeyError:
        known = ", ".join(f"{soc} ({family})" for family, soc in REPRESENTATIVE.items())
        raise ValueError(f"no SoC or family is named {name!r}; one of each family: {known}") from None


# How torch_npu reads a release's name (GetCANNInfo.cpp), with a `-` read as a `.`. A word may be in either case only
# where a number is joined to it. The extension's cann_order.h does the same in C++.
_NUMBER = "[0-9]{1,9}"
_CANN = re.compile(rf"({_NUMBER})\.({_NUMBER})\.(.*)", re.DOTALL)
_BEFORE_8_5 = re.compile(rf"T({_NUMBER})|(RC)?({_NUMBER})(?:\.alpha({_NUMBER}))?", re.IGNORECASE)
_FROM_8_5 = re.compile(rf"({_NUMBER})(?:\.(alpha|beta|rc)(?:\.({_NUMBER}))?|\.(?i:(alpha|beta|rc))({_NUMBER}))?")
_LEAD_OF_STAGE = {"": 0, "rc": 100, "beta": 200, "alpha": 300}


def _split_cann(version: str) -> tuple[int, int, str]:
    match = _CANN.fullmatch(version.replace("-", "."))
    if match is None:
        raise _bad_cann(version)
    return int(match[1]), int(match[2]), match[3]


def _bad_cann(version: str) -> ValueError:
    return ValueError(f"{version!r} is not a CANN version; write it as 8.5.0, 8.1.RC1 or 9.1.0-beta.1")


def _rank_before_8_5(rest: str) -> int | None:
    """The weights are torch_npu's, under which 8.3.RC1.alpha001 comes after 8.3.RC1."""
    match = _BEFORE_8_5.fullmatch(rest)
    if match is None:
        return None
    build, is_candidate, number, alpha = match.groups()
    if build:
        return (int(build) + 1) * 100
    if is_candidate:
        return 5000 + (int(number) + 1) * 100 + int(alpha or 0)
    return (int(number) + 1) * 10000 + (int(alpha) - 300 if alpha else 0)


def _rank_from_8_5(rest: str) -> int | None:
    match = _FROM_8_5.fullmatch(rest)
    if match is None:
        return None
    stage, serial = match[2] or match[4] or "", match[3] or match[5] or 0
    return int(match[1]) * 1000 - _LEAD_OF_STAGE[stage.lower()] + int(serial)


@functools.lru_cache(maxsize=256)
def cann_order(version: str) -> tuple[int, int, int]:
    """A sort key that orders CANN's releases as torch_npu does.

    There are three series: 8.0 to 8.4, 8.5, and 9.0 onwards. A name that has no rank, such as 9.1.RC1, comes first
    in its series. Outside them only the major and minor numbers count.
    """
    major, minor, rest = _split_cann(version)
    if major == 8 and minor < 5:
        rank = _rank_before_8_5(rest)
        return 8, 0, 0 if rank is None else minor * 1_000_000 + rank
    if major > 8 or (major, minor) == (8, 5):
        rank = _rank_from_8_5(rest)
        place = 0 if rank is None else major * 10_000_000 + minor * 100_000 + rank
        return (8, 5, place) if major == 8 else (9, 0, place)
    return major, minor, 0


def is_ranked_cann(version: str) -> bool:
    """Whether the name has the form that its series uses."""
    major, minor, rest = _split_cann(version)
    rank = _rank_before_8_5(rest) if (major, minor) < (8, 5) else _rank_from_8_5(rest)
    return rank is not None


def find_cann(name: str) -> str:
    """A release that a user typed, in any letter case, as CANN spells it."""
    version = name.strip().lower()
    _, _, rest = _split_cann(version)
    if _rank_before_8_5(rest) is None and _rank_from_8_5(rest) is None:
        raise _bad_cann(name)
    return re.sub(r"^(\d+[.-]\d+[.-])(rc|t)", lambda start: start[0].upper(), version)


def installed_cann(reported: str) -> str:
    """The version that CANN reports. Where it gives none, torch_npu's gates are all false, as they are for 0.0.0."""
    try:
        _split_cann(reported)
    except ValueError:
        return "0.0.0"
    return reported


@dataclass(frozen=True)
class Env:
    """The device and software that a call runs on."""

    soc: Soc = Soc.Ascend910B1
    jit: bool = False
    missing: frozenset[str] = frozenset()  # aclnn kernels that the installed CANN lacks
    cann: str = "9.0.0"
    torch: tuple[int, int] = (2, 13)

    @property
    def family(self) -> str:
        return FAMILY_OF[self.soc]

    def has_kernel(self, name: str) -> bool:
        return name not in self.missing

    def cann_at_least(self, version: str) -> bool:
        return cann_order(self.cann) >= cann_order(version)
