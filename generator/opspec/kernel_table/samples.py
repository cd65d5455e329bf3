"""Launches that the simulator's models are known to compute. They show the shapes and values that a kernel takes."""

import functools
from collections import defaultdict
from pathlib import Path

FILE = Path(__file__).with_name("samples.txt")


def sample_launches(kernel: str) -> list[str]:
    """The arguments of each, written as a call's are."""
    return _by_kernel().get(kernel, [])


@functools.cache
def _by_kernel() -> dict[str, list[str]]:
    launches = defaultdict(list)
    for line in FILE.read_text("utf-8").splitlines():
        if not line.startswith("#"):
            kernel, _, arguments = line.partition(" | ")
            launches[kernel].append(arguments)
    return launches
