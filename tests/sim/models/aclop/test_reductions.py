import math

import torch
import torch.nn.functional as F

from tests.sim.models import harness
from tests.sim.models.aclop.jit import case
from tests.sim.models.harness import randn, table, torch_npu

REDUCING = {
    "ReduceSum": torch.sum,
    "ReduceMean": torch.mean,
    "ReduceMax": torch.amax,
    "ReduceMin": torch.amin,
    "ReduceLogSumExp": torch.logsumexp,
}


def cube():
    return randn(3, 4, 5)


def with_int32_indices(op):
    return lambda x: (op(x, 1).values, op(x, 1).indices.int())


test_like_the_cpu = table(
    *[case(kernel, lambda x, op=op: (op(x, (0, 2)), op(x, 1, True)), cube()) for kernel, op in REDUCING.items()],
    case("ReduceAll ReduceAny", lambda x: (x.all(0), x.any(0), x.any()), cube() > 0),
    case("ReduceProd", lambda x: (x.prod(1), x[0].prod()), cube()),
    case("ReduceMeanD ReduceStdWithMean", lambda x: (x.std(1), x.std((0, 2), correction=0)), cube()),
    case("ReduceStdV2Update", lambda x: (x.var(1), x.var(2, correction=0, keepdim=True)), cube()),
    *[
        case("LpNormReduceV2 LpNormUpdateV2", lambda x, p=p: torch.ops.aten.norm(x, p, [1]), cube().relu())
        for p in (0, 3, math.inf, -math.inf)
    ],
    case("ArgMaxV2 ArgMin", lambda x: (x.argmax(1), x.argmin(2, True), x.argmax()), cube()),
    case("ArgMaxWithValue ArgMinWithValue", lambda x: (*x.max(1), *x.min(2, True)), cube()),
    case("Cumsum Cumprod", lambda x: (x.cumsum(1), x.cumprod(2)), cube()),
    case("Sort", lambda x: tuple(x.sort(1, True)), cube()),
    case("TopKV2", lambda x: tuple(x.topk(2, 1, False)), cube()),
    case("MatMul", lambda x, y: x.T @ y, randn(4, 3), randn(4, 5), grad=True),
    case("MatMul", F.linear, randn(2, 3), randn(4, 3), randn(4), grad=True),
    case("BatchMatMul", lambda x, y: x @ y.mT, cube(), randn(3, 2, 5), grad=True),
    case("MatMulV2", lambda *args: torch_npu.npu_linear(*args), randn(2, 3), randn(4, 3), randn(4), oracle=F.linear),
    case("Dot", torch.dot, randn(5), randn(5)),
    case("Cummax Cummin", lambda x: (*x.cummax(1), *x.cummin(2)), cube()),
    case(
        "SearchSorted", lambda x, y: torch.searchsorted(x, y, right=True), torch.arange(5.0), torch.tensor([2, 0.5, 9])
    ),
    case("Histogram", lambda x: x.histc(4, -1, 2), cube()),
    case("Bincount", lambda x, weights: x.bincount(weights, 6), torch.tensor([1, 3, 1]), randn(3)),
    case("UniqueWithCountsAndSorting", lambda x: x.unique(True, True, True), cube().round()),
    case("UniqueWithCountsExt2", lambda x: x.unique(True, True, True, 1), randn(2, 9).sign()),
    case(
        "UniqueConsecutive",
        lambda x: (x.unique_consecutive(True, True), x.unique_consecutive(True, True, 1)),
        randn(2, 9).sign(),
    ),
    case("ReduceMax ReduceMin", lambda x: (x.amax(), x.amin()), cube()),
)

test_default_routes = table(
    harness.case(
        "SortV2", lambda x: torch_npu.npu_sort_v2(x, 1, True), cube(), oracle=lambda x: x.sort(1, True).values
    ),
    harness.case(
        "ArgMaxWithValue ArgMaxGrad",
        lambda x: torch_npu.npu_max(x, 1),
        cube(),
        oracle=with_int32_indices(torch.max),
        grad=True,
    ),
    harness.case(
        "BatchMatMul",
        lambda x, y: torch_npu.npu_bmmV2(x, y, []),
        cube(),
        randn(3, 5, 2),
        oracle=torch.matmul,
        grad=True,
    ),
)
