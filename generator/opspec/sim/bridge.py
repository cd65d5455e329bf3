"""The native stand-in's own functions, in a simulated process."""

import ctypes
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_void_p
from functools import cache

from opspec.sim.settings import SimulatorSettings

_CType = type[c_bool | c_char_p | c_int | c_size_t | c_void_p]


@cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(SimulatorSettings.current().library))

    def declare(name: str, *params: _CType, returns: _CType | None = None) -> None:
        function = getattr(loaded, name)
        function.argtypes = params
        function.restype = returns

    declare("sim_answer", c_char_p)
    declare("sim_declare", c_char_p)
    declare("sim_extent", c_void_p, returns=c_size_t)
    declare("sim_fail", c_char_p, returns=c_int)
    declare("sim_fixed_setting", c_char_p, returns=c_char_p)
    declare("sim_hold_addresses", c_int)
    declare("sim_next_request", returns=c_char_p)
    declare("sim_resize", c_void_p, c_size_t, c_void_p)
    declare("sim_set_idle", c_bool, returns=c_bool)
    declare("sim_take_failure", returns=c_char_p)
    declare("sim_take_lookups", returns=c_char_p)
    return loaded
