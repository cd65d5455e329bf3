"""The results of an ATen op, for descriptors. Contracts import no torch, so the torch side supplies the means."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .signature import Argument
from .unpredicted import PlanEnds

# Takes an overload's name, such as "sum.dim_IntList", and its arguments in the schema's order.
Inference = Callable[[str, Sequence[Argument]], Any]

_inference: Inference | None = None


def set_inference(inference: Inference) -> None:
    global _inference
    _inference = inference


def results_of(name: str, args: Sequence[Argument]) -> Any:
    if _inference is None:
        raise PlanEnds(f"only torch can say what aten.{name} gives")
    return _inference(name, args)
