"""Finds a kernel's model. Only the topics that spell the kernel's name, in quotes, are imported."""

import importlib
import re
from functools import cache
from pathlib import Path

from opspec.sim import models
from opspec.sim.modelling import DEFINED, Model


def find(kernel: str) -> Model | None:
    for topic in topics_naming(kernel):
        importlib.import_module(topic)
    defined = DEFINED.get(kernel, [])
    if len(defined) > 1:
        raise ValueError(f"{kernel} has {len(defined)} models, among {', '.join(topics_naming(kernel))}")
    return defined[0] if defined else None


def everything() -> dict[str, Model]:
    for topic in sources():
        importlib.import_module(topic)
    return {kernel: defined[0] for kernel, defined in sorted(DEFINED.items())}


def topics_naming(kernel: str) -> list[str]:
    return quoted_words().get(kernel.encode(), [])


@cache
def quoted_words() -> dict[bytes, list[str]]:
    """Each word that stands alone in quotes, with the topics that have it."""
    found: dict[bytes, list[str]] = {}
    for topic, source in sources().items():
        for word in set(re.findall(rb'"(\w+)(?=")', source)):
            found.setdefault(word, []).append(topic)
    return found


@cache
def sources() -> dict[str, bytes]:
    """The text of each topic, by the name of its module."""
    folder = Path(models.__file__).parent
    return {
        ".".join([models.__name__, *path.relative_to(folder).with_suffix("").parts]): path.read_bytes()
        for path in sorted(folder.rglob("*.py"))
        if path.stem != "__init__"
    }
