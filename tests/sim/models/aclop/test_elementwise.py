import math

import torch

from tests.sim.models.aclop.jit import case
from tests.sim.models.harness import rand, randint, randn, table

UNARY = """Abs Acos Asin Asinh Atan Atanh Ceil Cos Cosh Erf Erfc Erfinv Exp Expm1 Floor Log1p Neg Reciprocal Sign Sin
Sinh Tan Tanh"""
BINARY = {
    "Add": "add",
    "Sub": "sub",
    "Mul": "mul",
    "RealDiv": "div",
    "FloorMod": "remainder",
    "Mod": "fmod",
    "Atan2": "atan2",
    "Maximum": "maximum",
    "Minimum": "minimum",
}
OF_INTEGERS = {
    "Equal": "eq",
    "NotEqual": "ne",
    "Greater": "gt",
    "GreaterEqual": "ge",
    "Less": "lt",
    "LessEqual": "le",
    "LogicalAnd": "logical_and",
    "LogicalOr": "logical_or",
    "BitwiseAnd": "bitwise_and",
    "BitwiseOr": "bitwise_or",
    "BitwiseXor": "bitwise_xor",
}
SPECIAL = torch.tensor([1.0, math.nan, math.inf, -math.inf])


def integers(low=0):
    return randint(low, 4, 5, 6, dtype=torch.int32)


test_like_the_cpu = table(
    *[case(name, getattr(torch, name.lower()), rand(3, 4, low=-0.9, high=0.9)) for name in UNARY.split()],
    *[
        case(name, getattr(torch, name.lower()), rand(3, 4, low=1, high=9))
        for name in ("Acosh", "Sqrt", "Rsqrt", "Trunc")
    ],
    *[case(kernel, getattr(torch, name), randn(3, 4), randn(4)) for kernel, name in BINARY.items()],
    *[case(kernel, getattr(torch, name), integers(), integers()) for kernel, name in OF_INTEGERS.items()],
    *[case("Log", log, rand(5)) for log in (torch.log, torch.log2, torch.log10)],
    *[case("LogAddExp", op, randn(5), randn(5)) for op in (torch.logaddexp, torch.logaddexp2)],
    case("Pow", torch.pow, rand(5), randn(5)),
    case("Square", lambda x: x**2, randn(5)),
    case("Xlogy", torch.xlogy, randn(5), rand(5)),
    case("FloorDiv", torch.floor_divide, integers(-9), integers(1)),
    case("Invert", torch.bitwise_not, integers()),
    case("LogicalNot", torch.logical_not, integers().bool()),
    case("LeftShift", lambda x, y: x << y, integers(), integers()),
    case("RightShift", lambda x, y: x >> y, integers() * 9, integers()),
    case("TensorEqual", lambda x, y: torch.tensor([x.equal(y), x.equal(x)]), randn(3), randn(3)),
    case("IsFinite", torch.isfinite, SPECIAL),
    case("NanToNum", lambda x: x.nan_to_num(2, 3, 4), SPECIAL),
    case("IsClose", lambda x, y: x.isclose(y, 0.5, 0.1), randn(40), randn(40)),
    case("Round", lambda x: (x.round(), x.round(decimals=1)), 9 * randn(5)),
    case("AxpyV2", lambda x, y: x.add(y, alpha=3), randn(5), randn(5)),
    case("Addcmul", lambda *args: torch.addcmul(*args, value=3), randn(5), randn(5), randn(5)),
    case("Addcdiv", lambda *args: torch.addcdiv(*args, value=3), randn(5), randn(5), randn(5)),
    case("Lerp", torch.lerp, randn(5), randn(5), rand(5)),
    case("ClipByValue", lambda x: torch.nn.functional.hardtanh(x, -0.2, 0.4), randn(9)),
    case("ClipByValueV2", lambda x: x.clamp(-0.2, 0.4), randn(9)),
    case("Select", torch.where, randn(3, 4) > 0, randn(3, 4), randn(4)),
    case("MaskedFill", lambda x, mask: x.masked_fill(mask, 7), randn(3, 4), randn(4) > 0),
)
