"""The elementwise kernels that refuse an output which cannot hold their result, such as an integer one for a cosine.

The facts are from each kernel's `aclnn_*.cpp` in CANN's ops-math c41933244. An in-place kernel checks as its twin does.
Any other kernel casts its result to whatever the output is, as `aclnnMuls` does before the 950.
"""

from collections.abc import Iterable, Sequence
from enum import Enum, IntEnum, auto

from torch import Tensor

from opspec.runtime.contracts.kinds import Role
from opspec.sim.kernels import ParamEntry
from opspec.sim.modelling import acl_dtype


class _Category(IntEnum):
    """A value can be cast to its own category, and to a later one."""

    BOOL = auto()
    INTEGER = auto()
    FLOATING = auto()
    COMPLEX = auto()


class _Result(Enum):
    """What a kernel takes its result's category to be, when it checks the output."""

    UNCHECKED = auto()
    OF_TENSORS = auto()
    OF_TENSORS_AND_SCALARS = auto()
    FLOATING = auto()


# The kernels, without `aclnn`, by their checks before the 950 and on it.
_KERNELS = {
    (_Result.FLOATING, _Result.FLOATING): """
        Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Erfc Exp Exp2 Expm1 Log Log10 Log1p Log2 LogAddExp LogAddExp2
        Reciprocal Rsqrt Sin Sinc Sinh Sqrt Tan Tanh XLogYScalarOther XLogYScalarSelf""",
    (_Result.OF_TENSORS_AND_SCALARS, _Result.OF_TENSORS_AND_SCALARS): """
        Add Adds PowTensorScalar RemainderTensorScalar Rsub Rsubs Sub Subs""",
    (_Result.OF_TENSORS, _Result.OF_TENSORS): """
        AddV3 Addcdiv Addcmul ClampMaxTensor ClampMinTensor ClampTensor Div Maximum Minimum PowScalarTensor
        PowTensorTensor RemainderTensorTensor""",
    (_Result.OF_TENSORS, _Result.OF_TENSORS_AND_SCALARS): "Clamp ClampMax ClampMin Divs RemainderScalarTensor",
    # On the 950, whether the two divisions check depends on their mode.
    (_Result.OF_TENSORS, _Result.UNCHECKED): "DivMod DivMods Mul",
    (_Result.UNCHECKED, _Result.OF_TENSORS_AND_SCALARS): "FloorDivide FloorDivides Muls",
}
CHECKS = {f"aclnn{name}": checks for checks, names in _KERNELS.items() for name in names.split()}


def refusal(kernel: str, params: Sequence[ParamEntry], family: str, args: Iterable[object]) -> str | None:
    """`args` are as a model takes them."""
    checks = CHECKS.get(kernel.replace("Inplace", ""))
    if checks is None:
        return None
    earlier, on_950 = checks
    given = list(zip(params, args, strict=True))
    operands = [value for param, value in given if param.role is not Role.OUT]
    result = _result_category(on_950 if family == "Ascend950" else earlier, operands)
    for param, output in given:
        if param.role is not Role.IN and isinstance(output, Tensor) and _category(output) < result:
            return f"its result is {result.name.lower()}, and cannot be cast to {acl_dtype(output)} for `{param.name}`"
    return None


def _result_category(result: _Result, operands: Sequence[object]) -> _Category:
    match result:
        case _Result.UNCHECKED:
            return _Category.BOOL
        case _Result.FLOATING:
            return _Category.FLOATING
        case _Result.OF_TENSORS:
            return max((_category(each) for each in operands if isinstance(each, Tensor)), default=_Category.BOOL)
        case _Result.OF_TENSORS_AND_SCALARS:
            return max(map(_category, operands))


def _category(operand: object) -> _Category:
    """An integer that is no tensor counts for nothing, since a sum of bools has one for `alpha`."""
    if isinstance(operand, Tensor):
        if operand.is_complex():
            return _Category.COMPLEX
        if "float" in acl_dtype(operand):  # Torch shows some floats as bytes.
            return _Category.FLOATING
        return _Category.BOOL if acl_dtype(operand) == "bool" else _Category.INTEGER
    if isinstance(operand, complex):
        return _Category.COMPLEX
    return _Category.FLOATING if isinstance(operand, float) else _Category.BOOL
