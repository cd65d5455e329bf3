"""The native stand-in's own functions, in a simulated process."""

import ctypes
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_void_p
from functools import cache
from pathlib import Path

from opspec.sim.settings import SimulatorSettings

_CType = type[c_bool | c_char_p | c_int | c_size_t | c_void_p]

# c10_npu::NPUCachingAllocator::allocator and at_npu::native::OpCommand::RunOpApiV2.
_ALLOCATOR = "_ZN7c10_npu19NPUCachingAllocator9allocatorE"
_RUN_OP_API = (
    "_ZN6at_npu6native9OpCommand10RunOpApiV2ERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEERKSt8functionIFivEEb"
)


@cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(SimulatorSettings.current().library))

    def declare(name: str, *params: _CType, returns: _CType | None = None) -> None:
        function = getattr(loaded, name)
        function.argtypes = params
        function.restype = returns

    declare("sim_declare", c_char_p)
    declare("sim_fail", c_char_p, returns=c_int)
    declare("sim_fixed_setting", c_char_p, returns=c_char_p)
    declare("sim_hold_addresses", c_int)
    declare("sim_next_request", c_char_p, c_int, returns=c_char_p)
    declare("sim_resize", c_void_p, c_size_t, c_void_p)
    declare("sim_set_idle", c_bool, returns=c_bool)
    declare("sim_take_failure", returns=c_char_p)
    declare("sim_take_lookups", returns=c_char_p)
    declare("sim_watch_allocator", c_void_p, c_void_p, returns=c_bool)
    declare("sim_withhold", c_char_p)
    return loaded


def watch_allocator(torch_npu: Path) -> bool:
    """Has the stand-in poison what the caching allocator hands out. Says whether this torch_npu allows that."""
    vendor = ctypes.CDLL(str(torch_npu / "lib" / "libtorch_npu.so"))
    if not (hasattr(vendor, _ALLOCATOR) and hasattr(vendor, _RUN_OP_API)):
        return False
    return bool(library().sim_watch_allocator(c_void_p.in_dll(vendor, _ALLOCATOR), vendor[_RUN_OP_API]))
