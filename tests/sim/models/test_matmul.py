import torch

from tests.sim.models.harness import case, randn, table, torch_npu

A, B, C = randn(3, 4), randn(4, 5), randn(3, 5)
AS, BS = randn(2, 3, 4), randn(2, 4, 5)
SCALES = {"beta": 0.5, "alpha": 2}
FRACTAL_NZ = 29


def with_nz_weight(kernel, function, *args):
    def on_device(*args):
        torch_npu.npu.config.allow_internal_format = True
        return function(*args[:-1], torch_npu.npu_format_cast(args[-1], FRACTAL_NZ))

    halves = [arg.half() for arg in args]
    return case(kernel, on_device, *halves, oracle=function, soc="950", atol=1e-2, rtol=1e-2)


test_like_the_cpu = table(
    case("aclnnDot", torch.dot, A[0], A[1]),
    case("aclnnMv", torch.mv, A, A[0]),
    case("aclnnMm", torch.mm, A, B, grad=True),
    case("aclnnMm", torch.mm, randn(3, 0), randn(0, 5)),
    case("aclnnMm", lambda a, b, out: torch.mm(a, b, out=out.t()), A, B, randn(5, 3)),
    case("aclnnMm", torch.mm, A.half(), B, oracle=lambda a, b: (a.float() @ b).half()),
    case("aclnnBatchMatMul", torch.bmm, AS, BS, grad=True),
    case("aclnnMatmul", torch.matmul, AS, B, grad=True),
    case("aclnnMatmul", torch.matmul, randn(3, 1, 3, 4), BS, grad=True),
    case("aclnnMatmul", lambda a, v: (a @ v, v @ a.mT, v @ v, v @ a[0].t()), AS, A[0]),
    case("aclnnMatmul", torch.matmul, AS.bfloat16(), BS.bfloat16()),
    case("aclnnAddmm", lambda c, a, b: torch.addmm(c, a, b, **SCALES), C[0], A, B),
    case("aclnnAddmm", lambda c, a, b: torch.addmm(c, a, b, beta=0), C * torch.nan, A, B),
    case("aclnnInplaceAddmm", lambda c, a, b: c.addmm_(a, b, **SCALES), C, A, B),
    case("aclnnBaddbmm", lambda c, a, b: torch.baddbmm(c, a, b, **SCALES), C, AS, BS),
    case("aclnnAddbmm", lambda c, a, b: torch.addbmm(c, a, b, **SCALES), C, AS, BS),
    case("aclnnAddmv", lambda c, a, v: torch.addmv(c, a, v, **SCALES), randn(3), A, randn(4)),
    case("aclnnAddr aclnnInplaceAddr", lambda c, u, v: (c.addr(u, v, **SCALES), c.addr_(u, v)), C, randn(3), randn(5)),
    with_nz_weight("aclnnMatmulWeightNz", torch.mm, A, B),
    with_nz_weight("aclnnAddmmWeightNz", torch.addmm, C, A, B),
    with_nz_weight("aclnnBatchMatMulWeightNz", torch.bmm, AS, BS),
)
