import torch

from tests.sim.models.harness import case, rand, randint, randn, table

X, Y, Z = 3 * randn(3, 4), randn(4), randn(3, 1)
POSITIVE = rand(3, 4, low=0.5, high=3)


def both_forms(name, method, *args, **keywords):
    def call(x, *rest):
        return getattr(x, method)(*rest, **keywords), getattr(x, f"{method}_")(*rest, **keywords)

    return case(f"aclnn{name} aclnnInplace{name}", call, *args)


test_with_twins = table(
    both_forms("Add", "add", X, Y, alpha=2),
    both_forms("Adds", "add", X, 1.5, alpha=2),
    both_forms("Sub", "sub", X, Y, alpha=2),
    both_forms("Subs", "sub", X, 1.5, alpha=2),
    both_forms("Mul", "mul", X, Y),
    both_forms("Muls", "mul", X, 1.5),
    both_forms("Div", "div", X, Y),
    both_forms("Divs", "div", X, 1.5),
    both_forms("DivMod", "div", X, Y, rounding_mode="trunc"),
    both_forms("DivMod", "div", randint(-9, 9, 8), randint(2, 5, 8), rounding_mode="floor"),
    both_forms("DivMods", "div", X, 1.5, rounding_mode="floor"),
    both_forms("DivMods", "div", X, 1.5, rounding_mode=None),
    both_forms("FloorDivide", "floor_divide", X, Y),
    both_forms("FloorDivides", "floor_divide", X, 1.5),
    both_forms("FmodTensor", "fmod", X, Y),
    both_forms("FmodScalar", "fmod", X, 1.5),
    both_forms("RemainderTensorTensor", "remainder", X, Y),
    both_forms("RemainderTensorScalar", "remainder", X, -1.5),
    both_forms("PowTensorTensor", "pow", POSITIVE, Y),
    both_forms("PowTensorScalar", "pow", POSITIVE, 1.5),
    both_forms("Atan2", "atan2", X, Y),
    both_forms("XLogYScalarOther", "xlogy", X, 1.5),
    both_forms("Addcmul", "addcmul", X, Y, Z, value=0.5),
    both_forms("Addcdiv", "addcdiv", X, Y, Z, value=0.5),
    both_forms("Lerp", "lerp", X, Y, Z),
    both_forms("Lerps", "lerp", X, Y, 0.3),
    both_forms("ClampMax", "clamp_max", X, 0.5),
    both_forms("ClampMaxTensor", "clamp_max", X, Y),
    both_forms("ClampMinTensor", "clamp_min", X, Y),
)

test_like_the_cpu = table(
    case("aclnnAddV3", lambda x: torch.add(torch.tensor(1.5), x, alpha=2), X, soc="950"),
    case("aclnnRsub", lambda x, y: torch.rsub(x, y, alpha=2), X, Y),
    case("aclnnRsubs", lambda x: torch.rsub(x, 1.5, alpha=2), X),
    case("aclnnRemainderScalarTensor", lambda x: torch.remainder(2.5, x), X),
    case("aclnnGcd", torch.gcd, randint(-40, 40, 9), randint(1, 40, 9)),
    case("aclnnPowScalarTensor", lambda x: 1.5**x, X),
    case("aclnnLogAddExp", torch.logaddexp, X, Y),
    case("aclnnLogAddExp2", torch.logaddexp2, X, Y),
    case("aclnnXLogYTensor", torch.xlogy, Y, POSITIVE),
    case("aclnnXLogYScalarSelf", lambda x: torch.xlogy(1.5, x), POSITIVE),
    case("aclnnMaximum aclnnMinimum", lambda x, y: (x.maximum(y), x.minimum(y)), X, Y),
    case("aclnnClamp", lambda x: (x.clamp(-1, 2), x.clamp(max=1), x.clamp(2, -1)), X),
    case("aclnnClampTensor", lambda x, y, z: (x.clamp(y, z), x.clamp(min=y)), X, Y, Z),
    case("aclnnClampMin", lambda x: x.clamp_min(0.5), X),
    case("aclnnComplex", torch.complex, X, Y),
    case("aclnnPolar", torch.polar, POSITIVE, X),
)

test_promotion = table(
    case("aclnnAdd", torch.add, X.half(), Y),
    case("aclnnAdd", torch.add, X.half(), torch.tensor(2.0)),
    case("aclnnAdd", torch.add, X > 0, Y > 0),
    case("aclnnAdds", lambda x: x + 0.5, X.int()),
    case("aclnnAdds", lambda x: x + 1, torch.tensor([2**60])),
    case("aclnnInplaceAdd", lambda x, y: x.add_(y), X.bfloat16(), Y),
    case("aclnnDiv", torch.div, X.long(), randint(1, 5, 4, dtype=torch.int32)),
    case("aclnnMuls", lambda x: x * (1 + 2j), torch.complex(X, POSITIVE)),
    case("aclnnMul", lambda x, y, out: torch.mul(x, y, out=out), X.int(), Y.int(), POSITIVE),
    case("aclnnInplaceMul", lambda x: x.mul_(x), X),
)
