import torch

from tests.sim.models.harness import case, rand, randint, table

UNARY = """Abs Acos Asin Atan Cos Cosh Erf Erfc Exp Expm1 Log Log10 Log1p Log2 Neg Reciprocal Sigmoid Sign Sin Sinh
Sqrt Tan Tanh"""
BINARY = ("Add", "Sub", "Mul", "Div", "Maximum", "Minimum", "Pow")
NEWER = " ".join(
    [f"aclnnForeach{name}ScalarV2" for name in (*BINARY, "Addcmul", "Addcdiv")]
    + ["aclnnForeachAddListV2", "aclnnForeachSubListV2", "aclnnForeachRoundOffNumberV2"]
)


def tensors(low=0.1, high=0.9):
    return [rand(2, 3, low=low, high=high), rand(low=low, high=high), rand(4, low=low, high=high)]


def both_forms(kernel, name, *args, hide="", **options):
    """The op that returns a list, and then the one that updates its first."""

    def function(first, *rest):
        returned = getattr(torch, f"_foreach_{name.lower()}")(first, *rest, **options)
        getattr(torch, f"_foreach_{name.lower()}_")(first, *rest, **options)
        return returned, first

    return case(f"aclnnForeach{kernel}", function, *args, hide=hide)


def with_numbers_in_a_tensor(name):
    op = getattr(torch, f"_foreach_{name.lower()}")
    numbers = torch.tensor([0.5, -2, 3])
    return case(f"aclnnForeach{name}ScalarList", lambda *lists: op(*lists, numbers), tensors(), tensors(), tensors())


test_like_the_cpu = table(
    *[both_forms(name, name, tensors()) for name in UNARY.split()],
    *[both_forms(name, name, tensors(-2, 2)) for name in ("Abs", "Sign")],
    *[both_forms(f"{name}ScalarV2", name, tensors(), 0.4) for name in BINARY],
    *[both_forms(f"{name}Scalar", name, tensors(), 0.4, hide=NEWER) for name in BINARY],
    *[both_forms(f"{name}ScalarList", name, tensors(), [0.4, 2.0, 0.6]) for name in BINARY],
    *[both_forms(f"{name}List", name, tensors(), tensors()) for name in BINARY[2:]],
    *[both_forms(f"{name}ListV2", name, tensors(), tensors(), alpha=3) for name in ("Add", "Sub")],
    *[both_forms(f"{name}List", name, tensors(), tensors(), alpha=3, hide=NEWER) for name in ("Add", "Sub")],
    *[both_forms(f"{name}ScalarV2", name, tensors(), tensors(), tensors(), 3) for name in ("Addcmul", "Addcdiv")],
    *[
        both_forms(f"{name}Scalar", name, tensors(), tensors(), tensors(), 3, hide=NEWER)
        for name in ("Addcmul", "Addcdiv")
    ],
    *map(with_numbers_in_a_tensor, ("Addcmul", "Addcdiv")),
    *[both_forms("RoundOffNumberV2", name, tensors(-9, 9)) for name in ("round", "floor", "ceil", "trunc", "frac")],
    both_forms("RoundOffNumber", "floor", tensors(-9, 9), hide=NEWER),
    both_forms("LerpList", "lerp", tensors(), tensors(), tensors()),
    both_forms("LerpScalar", "lerp", tensors(), tensors(), 0.3),
    both_forms("MulScalarV2", "mul", [randint(-9, 9, 5, dtype=torch.int32)], 3),
    case("aclnnForeachPowScalarAndTensor", lambda xs: torch._foreach_pow(2.5, xs), tensors()),
    case("aclnnForeachNorm", lambda xs: (torch._foreach_norm(xs, 1), torch._foreach_norm(xs, 2)), tensors(-1, 1)),
    case("aclnnForeachCopy", lambda xs, ys: (torch._foreach_copy_(xs, ys), xs)[1], tensors(), tensors()),
    case("aclnnForeachZeroInplace", lambda xs: (torch._foreach_zero_(xs), xs)[1], tensors()),
)
