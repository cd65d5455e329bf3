"""What each op's C++ files are called."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from opspec.emit.cpp.names import camel_case


def stems(names: Iterable[str]) -> dict[str, str]:
    """As upstream names them: in camel case, without `npu_`. Ops that would share a file keep more of their names.

    Letter case does not tell files apart on macOS and Windows, so it does not here.
    """
    short_stems = {name: camel_case(name.lstrip("_").removeprefix("npu_")) for name in sorted(names)}
    claims = Counter(stem.lower() for stem in short_stems.values())
    uses: Counter[str] = Counter()
    chosen = {}
    for name, short_stem in short_stems.items():
        stem = short_stem if claims[short_stem.lower()] == 1 else _long_stem(name)
        uses[stem.lower()] += 1
        number = uses[stem.lower()]
        chosen[name] = stem if number == 1 else f"{stem}_{number}"
    return chosen


def _long_stem(name: str) -> str:
    return f"{camel_case(name)}Internal" if name.startswith("_") else camel_case(name)
