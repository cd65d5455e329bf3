"""What each op's C++ files are called."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable


def _camel(name: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in name.split("_"))


def stems(names: Iterable[str]) -> dict[str, str]:
    """As upstream names them: in camel case, without `npu_`. Ops that would share a file keep more of their names."""
    short = {name: _camel(name.lstrip("_").removeprefix("npu_")) for name in sorted(names)}
    shared = Counter(stem.lower() for stem in short.values())
    chosen: dict[str, str] = {}
    seen: Counter[str] = Counter()
    for name, stem in short.items():
        stem = stem if shared[stem.lower()] == 1 else _camel(name) + "Internal" * name.startswith("_")
        seen[stem.lower()] += 1
        chosen[name] = stem if seen[stem.lower()] == 1 else f"{stem}_{seen[stem.lower()]}"
    return chosen
