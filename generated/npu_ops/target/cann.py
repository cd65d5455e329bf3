"""The names of CANN's releases, and their order.

This follows torch_npu's GetCANNInfo.cpp, with a `-` read as a `.`. The extension's cann_order.h does the same in C++.
"""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

_NUMBER = "[0-9]{1,9}"
_RELEASE = re.compile(rf"(?P<major>{_NUMBER})\.(?P<minor>{_NUMBER})\.(?P<rest>.*)", re.DOTALL)
_REST_BEFORE_8_5 = re.compile(
    rf"T(?P<build>{_NUMBER})|(?P<candidate>RC)?(?P<number>{_NUMBER})(?:\.alpha(?P<alpha>{_NUMBER}))?", re.IGNORECASE
)
# A stage may be in either case only where its number is joined to it.
_REST_FROM_8_5 = re.compile(
    rf"(?P<patch>{_NUMBER})"
    rf"(?:\.(?P<stage>alpha|beta|rc)(?:\.(?P<serial>{_NUMBER}))?"
    rf"|\.(?P<joined_stage>(?i:alpha|beta|rc))(?P<joined_serial>{_NUMBER}))?"
)
_LEAD_OF_STAGE = {"": 0, "rc": 100, "beta": 200, "alpha": 300}  # how far it comes before the release itself


class _Release(NamedTuple):
    major: int
    minor: int
    rest: str


@functools.lru_cache(maxsize=256)
def cann_order(version: str) -> tuple[int, int, int]:
    """A sort key that orders CANN's releases as torch_npu does: by series, and then by place in the series.

    There are three series: 8.0 to 8.4, 8.5, and 9.0 onwards. A name that has no rank, such as 9.1.RC1, comes first
    in its series. Outside them only the major and minor numbers count.
    """
    release = _parse(version)
    major, minor = release.major, release.minor
    if major == 8 and minor < 5:
        rank = _rank_before_8_5(release.rest)
        place = 0 if rank is None else minor * 1_000_000 + rank
        return 8, 0, place
    if major > 8 or (major, minor) == (8, 5):
        rank = _rank_from_8_5(release.rest)
        place = 0 if rank is None else major * 10_000_000 + minor * 100_000 + rank
        return (8, 5, place) if major == 8 else (9, 0, place)
    return major, minor, 0


def is_ranked_cann(version: str) -> bool:
    """Whether the name has the form that its series uses."""
    release = _parse(version)
    if (release.major, release.minor) < (8, 5):
        return _rank_before_8_5(release.rest) is not None
    return _rank_from_8_5(release.rest) is not None


def find_cann(name: str) -> str:
    """A release that a user typed, in any letter case, as CANN spells it."""
    version = name.strip().lower()
    rest = _parse(version).rest
    if _rank_before_8_5(rest) is None and _rank_from_8_5(rest) is None:
        raise _not_a_version(name)
    return re.sub(r"^\d+[.-]\d+[.-](rc|t)", lambda start: start.group().upper(), version)


def installed_cann(reported: str) -> str:
    """The version that CANN reports. Where it gives none, torch_npu's gates are all false, as they are for 0.0.0."""
    try:
        _parse(reported)
    except ValueError:
        return "0.0.0"
    return reported


def _parse(version: str) -> _Release:
    match = _RELEASE.fullmatch(version.replace("-", "."))
    if match is None:
        raise _not_a_version(version)
    return _Release(int(match["major"]), int(match["minor"]), match["rest"])


def _not_a_version(version: str) -> ValueError:
    return ValueError(f"{version!r} is not a CANN version; write it as 8.5.0, 8.1.RC1 or 9.1.0-beta.1")


def _rank_before_8_5(rest: str) -> int | None:
    """The weights are torch_npu's, under which 8.3.RC1.alpha001 comes after 8.3.RC1."""
    match = _REST_BEFORE_8_5.fullmatch(rest)
    if match is None:
        return None
    if match["build"]:
        return (int(match["build"]) + 1) * 100
    number = int(match["number"]) + 1
    if match["candidate"]:
        return 5000 + number * 100 + int(match["alpha"] or 0)
    if match["alpha"]:
        return number * 10000 - _LEAD_OF_STAGE["alpha"] + int(match["alpha"])
    return number * 10000


def _rank_from_8_5(rest: str) -> int | None:
    match = _REST_FROM_8_5.fullmatch(rest)
    if match is None:
        return None
    stage = match["stage"] or match["joined_stage"] or ""
    serial = match["serial"] or match["joined_serial"] or 0
    return int(match["patch"]) * 1000 - _LEAD_OF_STAGE[stage.lower()] + int(serial)
