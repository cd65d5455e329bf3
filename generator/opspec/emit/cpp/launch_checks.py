"""Which arguments of a launch its C++ checks, and in what order it evaluates them."""

from __future__ import annotations

from enum import IntEnum, auto

from opspec.lang import ir, types
from opspec.runtime.contracts.kinds import Role
from opspec.runtime.contracts.limits import NARROW_TYPES, fits
from opspec.spec.model.kernel import CType, Kernel, Param


def unconverted(value: ir.Expr) -> ir.Expr:
    """The number inside `c_int32(...)` and its like. Any other value is itself."""
    if isinstance(value, ir.Apply) and value.builtin.name in types.C_TYPES:
        return value.args[0]
    return value


def may_not_fit(c_type: CType, number: ir.Expr) -> bool:
    dtype = NARROW_TYPES.get(c_type)
    if dtype is None or number.type.required not in (types.INT, types.FLOAT):
        return False
    return not (isinstance(number, ir.Const) and isinstance(number.value, int | float) and fits(number.value, dtype))


def checks_host_values(values: ir.Expr, dtype: ir.Expr) -> bool:
    """Whether the values in `host(values, dtype)` are checked to fit the dtype."""
    return values.type == types.SCALAR or not (isinstance(dtype, ir.Const) and dtype.value == "int64")


def is_checked(param: Param, value: ir.Expr) -> bool:
    """Whether the launch can refuse the argument because it does not fit the parameter."""
    if value.type == types.HOST and isinstance(value, ir.Apply):
        return checks_host_values(*value.args[:2])
    if isinstance(value, ir.Const) and value.value is None:
        return False
    return param.type is CType.FLOATS or may_not_fit(param.type, unconverted(value))


def is_optional_string(param: Param, value: ir.Expr) -> bool:
    """Whether it is a string that may or may not be absent at run time."""
    return param.type is CType.STRING and value.type.optional and not isinstance(value, ir.Const)


class Phase(IntEnum):
    """When a launch's C++ evaluates an argument. Within a phase, it follows the prototype's order."""

    LOCAL = auto()
    OPTIONAL_STRING = auto()
    COMMAND_INPUT = auto()
    COMMAND_ATTRIBUTE = auto()


def phase(kernel: Kernel, param: Param, value: ir.Expr) -> Phase:
    if kernel.is_aclnn:
        return Phase.OPTIONAL_STRING if is_optional_string(param, value) else Phase.LOCAL
    if not param.is_tensor:
        return Phase.COMMAND_ATTRIBUTE
    if param.role is Role.IN or value.type in (types.HOST, types.TENSORS):
        return Phase.COMMAND_INPUT
    return Phase.LOCAL
