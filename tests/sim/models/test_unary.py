import torch

from tests.sim.models.harness import case, rand, randint, randn, table

SPECIAL = torch.tensor([0.0, -0.0, 0.5, 1.5, 2.5, -2.5, torch.inf, -torch.inf, torch.nan])

# Each is the tensor method of the same name in lower case, and has an in-place twin.
ANYWHERE = "Ceil Floor Frac Exp Exp2 Expm1 Sin Cos Tan Atan Sinh Cosh Tanh Asinh Sinc Erf Erfc Reciprocal"
BELOW_ONE = "Sqrt Rsqrt Log Log2 Log10 Log1p Asin Acos Atanh Erfinv"


def both_forms(name, x):
    method = name.lower()
    return case(f"aclnn{name} aclnnInplace{name}", lambda x: (getattr(x, method)(), getattr(x.t(), f"{method}_")()), x)


test_with_twins = table(
    *[both_forms(name, 2 * randn(3, 4)) for name in ANYWHERE.split()],
    *[both_forms(name, rand(3, 4, low=0.1, high=0.9)) for name in BELOW_ONE.split()],
    both_forms("Acosh", rand(3, 4, low=1.1, high=5)),
)

test_like_the_cpu = table(
    case("aclnnAbs", torch.abs, randint(-5, 5, 3, 4, dtype=torch.int8)),
    case("aclnnAbs", torch.abs, torch.complex(randn(5), randn(5))),
    case("aclnnAbs", torch.abs, torch.tensor([True, False]), oracle=lambda x: x),
    case("aclnnNeg", torch.neg, randn(3, 4, dtype=torch.bfloat16)),
    case("aclnnSign", torch.sign, randn(3, 4)),
    case("aclnnSign", torch.sgn, torch.complex(randn(5), randn(5))),
    case("aclnnSignbit", torch.signbit, randn(3, 4)),
    case("aclnnAngleV2", torch.angle, torch.complex(randn(5), randn(5))),
    case("aclnnRound", torch.round, SPECIAL, equal_nan=True),
    case("aclnnTrunc", torch.trunc, SPECIAL, equal_nan=True),
    case("aclnnRoundDecimals", lambda x: x.round(decimals=2), randn(3, 4)),
    case("aclnnInplaceRoundDecimals", lambda x: x.round_(decimals=-1), 50 * randn(3, 4)),
    case("aclnnRoundDecimals", lambda x: x.round(decimals=0), randint(-9, 9, 5), oracle=lambda x: x),
    case("aclnnNanToNum", lambda x: x.nan_to_num(1, 2, 3), SPECIAL),
    case("aclnnInplaceNanToNum", lambda x: x.nan_to_num_(), SPECIAL.half()),
    case("aclnnLogit aclnnLogitGrad", torch.logit, rand(3, 4), grad=True),
    case("aclnnLogit aclnnLogitGrad", lambda x: x.logit(0.3), rand(3, 4), grad=True),
)

test_odd_inputs = table(
    case("aclnnExp", torch.exp, randint(-3, 3, 4)),
    case("aclnnSin", torch.sin, torch.tensor([True, False])),
    case("aclnnSqrt", torch.sqrt, torch.tensor(2.0)),
    case("aclnnCos", torch.cos, randn(0, 3)),
    case("aclnnExp", lambda x, out: (torch.exp(x, out=out[:, ::2]), out), randn(3, 2), randn(3, 4)),
)
