"""The generators that a call may draw from. Every run starts them from a known seed, so that two runs can agree."""

from __future__ import annotations

import ctypes
import importlib
from collections.abc import Hashable, Mapping

import torch

SEED = 20240229


def rewind(values: Mapping[str, object], device: str, seed: int = SEED) -> None:
    """The default generator and those among the arguments get different seeds, so that it shows which one is used."""
    for index, generator in enumerate(_in_reach(values, device).values()):
        generator.manual_seed(seed + index)


def states(values: Mapping[str, object], device: str) -> dict[str, Hashable]:
    """The state of each, by the name that a report gives it."""
    return {name: _state(generator) for name, generator in _in_reach(values, device).items()}


def advanced(before: Mapping[str, Hashable], values: Mapping[str, object], device: str) -> list[str]:
    """Those that have been drawn from since they had the states `before`."""
    return [name for name, state in states(values, device).items() if state != before[name]]


def _in_reach(values: Mapping[str, object], device: str) -> dict[str, torch.Generator]:
    default = torch.default_generator
    if device == "npu":
        npu = importlib.import_module("torch_npu").npu
        default = npu.default_generators[npu.current_device()]
    # `isinstance` with torch.Generator runs Python code, and this is asked of every argument of every call.
    given = {name: value for name, value in values.items() if type(value) is torch.Generator}
    return {"the default generator": default} | given


def _state(generator: torch.Generator) -> Hashable:
    if generator.device.type == "cpu":
        state = generator.get_state()
        return ctypes.string_at(state.data_ptr(), state.nbytes)
    return f"the seed {generator.initial_seed()} and the offset {generator.get_offset()}"
