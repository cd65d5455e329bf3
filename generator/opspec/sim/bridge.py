"""The native stand-in's own functions, in a simulated process."""

import ctypes
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_void_p
from functools import cache
from typing import Any

from opspec.sim.settings import Settings

_PROTOTYPES: dict[str, tuple[Any, list[Any]]] = {
    "sim_answer": (None, [c_char_p]),
    "sim_declare": (None, [c_char_p, c_char_p]),
    "sim_extent": (c_size_t, [c_void_p]),
    "sim_fail": (c_int, [c_char_p]),
    "sim_fixed_setting": (c_char_p, [c_char_p]),
    "sim_hold_addresses": (None, [c_int]),
    "sim_next_request": (c_char_p, []),
    "sim_resize": (None, [c_void_p, c_size_t, c_void_p]),
    "sim_set_idle": (c_bool, [c_bool]),
    "sim_take_failure": (c_char_p, []),
    "sim_take_lookups": (c_char_p, []),
}


@cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(Settings.current().library))
    for name, (result, params) in _PROTOTYPES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, params
    return loaded
