"""Traces a compiler's or a linker's complaint back to the specs that the faulty C++ was generated from."""

import re
from collections.abc import Sequence
from pathlib import Path

from .project import EXTERNAL_FOLDER, BuildError, OpSources

# The lines in which g++ gives the place of an error, or a place that led to it.
_COMPILER_PLACE = re.compile(r"error: |required from here|in expansion of macro|\bfrom \S+:\d+[,:]$")
_LINKER_PLACE = "in function `"


def blame(output: str, root: Path, ops: Sequence[OpSources]) -> BuildError:
    """The error for a build that failed and printed `output`."""
    # The user fixes the project's own C++, and not the copy that was compiled.
    output = output.replace(f"./{EXTERNAL_FOLDER}", "").replace(EXTERNAL_FOLDER, "")
    at_fault = {op for line in output.splitlines() for op in _named_by(line, ops)}
    if not at_fault:
        return BuildError(f"the extension in {root} does not build:\n{output}")
    places = sorted(f"{op.spec}: the C++ generated for `{op.name}` does not build" for op in at_fault)
    return BuildError("\n".join([*places, output]), f"the C++ files are under {root}")


def _named_by(line: str, ops: Sequence[OpSources]) -> list[OpSources]:
    if _COMPILER_PLACE.search(line):
        return [op for op in ops if any(f"{path}:" in line for path in (op.registration, *op.sources))]
    if _LINKER_PLACE in line:
        # One op's name may be part of another's, so the longest is the one that is meant.
        named = [op for op in ops if op.name in line]
        if named:
            return [max(named, key=lambda op: len(op.name))]
    return []
