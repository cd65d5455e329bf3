import torch

from tests.sim.models.harness import case, randint, table
from tests.sim.models.test_arithmetic import both_forms

X, Y = randint(-2, 3, 5, 6), randint(-2, 3, 6)
SPECIAL = torch.tensor([0.0, 1.0, torch.inf, -torch.inf, torch.nan])
COMPARISONS = ["Eq", "Ne", "Lt", "Le", "Gt", "Ge"]

test_with_twins = table(
    *[both_forms(f"{name}Tensor", name.lower(), X.float(), Y.float()) for name in COMPARISONS],
    *[both_forms(f"{name}Scalar", name.lower(), X.int(), 1) for name in COMPARISONS],
    both_forms("LogicalNot", "logical_not", X.float()),
    both_forms("LogicalAnd", "logical_and", X, Y),
    both_forms("LogicalOr", "logical_or", X, Y),
    both_forms("BitwiseAndTensor", "bitwise_and", X, Y),
    both_forms("BitwiseAndScalar", "bitwise_and", X, 6),
    both_forms("BitwiseXorTensor", "bitwise_xor", X, Y),
    both_forms("BitwiseXorScalar", "bitwise_xor", X, 6),
)

test_like_the_cpu = table(
    case("aclnnLtScalar", lambda x: x < 0.5, X),
    # CANN lacks the aclnn kernel that this call asks for.
    case("LessEqual", lambda x: torch.tensor(1) >= x, X),
    case("aclnnEqual", lambda x: (torch.equal(x, x + 0), torch.equal(x, x.flip(0))), X),
    case("aclnnIsClose", lambda x, y: x.isclose(y, rtol=0.5, atol=0.1), X.float(), Y.float()),
    case("aclnnIsClose", lambda x: (x.isclose(x), x.isclose(x, equal_nan=True)), SPECIAL),
    case("aclnnIsFinite aclnnIsPosInf aclnnIsNegInf", lambda x: (x.isfinite(), x.isposinf(), x.isneginf()), SPECIAL),
    case("aclnnIsInScalarTensor", lambda x: (torch.isin(1, x), torch.isin(9, x, invert=True)), X),
    case("aclnnIsInTensorScalar", lambda x: torch.isin(x, 1, invert=True), X),
    case("aclnnLogicalXor", torch.logical_xor, X, Y),
    case("aclnnSWhere", torch.where, X > 0, X.half(), Y.float()),
    case("aclnnBitwiseNot", lambda x: (~x, ~(x > 0)), X),
    case("aclnnBitwiseOrTensor aclnnBitwiseOrScalar", lambda x, y: (x | y, x | 4), X, Y),
    case("aclnnLeftShift aclnnLeftShifts", lambda x, y: (x << y, x << 3), X, Y + 2, soc="950"),
    case("aclnnRightShift", lambda x, y: (x >> y, x >> 3), 37 * X, Y + 2, soc="950"),
)
