"""Keeps Inductor from replacing a call of one of the package's ops with a call of its out= variant.

torch 2.13 does that wherever it finds the `out` tag, which the variant needs in order to be traced itself. The
replacement fails for symbolic sizes and for a target that is not named `out`, and passes all tensors before any number.
"""

from __future__ import annotations

import functools
from typing import Any

from torch._library import _out_variant

from .namespace import DEFINED


@functools.cache
def hide_out_variants() -> None:
    to_out_variant = _out_variant.to_out_variant

    def unless_ours(op: Any) -> Any:
        return None if op.name() in DEFINED else to_out_variant(op)

    _out_variant.to_out_variant = unless_ours
