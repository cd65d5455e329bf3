"""The package under test, whose name is a setting of the project, and its contract runtime."""

import importlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

__all__ = [
    "calls",
    "contracts",
    "coverage",
    "drawing",
    "dtypes",
    "edges",
    "envs",
    "library",
    "package",
    "picks",
    "references",
    "rules",
]

_NAME = json.loads((Path(__file__).parents[2] / "extension" / "ops.json").read_bytes())["package"]

package: Any = importlib.import_module(_NAME)
library: Any = importlib.import_module(f"{_NAME}._library")
references: Any = importlib.import_module(f"{_NAME}._reference")

if TYPE_CHECKING:
    from ...package.contracts import _calls as calls
    from ...package.contracts import _cases as drawing
    from ...package.contracts import _contract as contracts
    from ...package.contracts import _coverage as coverage
    from ...package.contracts import _dtypes as dtypes
    from ...package.contracts import _edges as edges
    from ...package.contracts import _env as envs
    from ...package.contracts import _pick as picks
    from ...package.contracts import _rules as rules
else:
    calls, drawing, contracts, coverage, dtypes, edges, envs, picks, rules = (
        importlib.import_module(f"{_NAME}.contracts._{name}")
        for name in ("calls", "cases", "contract", "coverage", "dtypes", "edges", "env", "pick", "rules")
    )
