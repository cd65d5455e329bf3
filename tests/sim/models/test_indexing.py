import pytest
import torch
import torch.nn.functional as F

from tests.sim.models.harness import case, launches, randint, randn, table, torch_npu

X, SOURCE = randn(3, 4, 5), randn(3, 4, 5)
MASK = X[0] > 0
ROWS = torch.tensor([2, 0])
REPEATED = torch.tensor([2, 0, 2, 1])
DISTINCT = randn(3, 4, 5).argsort(1)[:, :2]
COLLIDING = randint(0, 2, 3, 4, 5)
NONE = torch.tensor([], dtype=torch.int64)


def assigned(x, index, value):
    x[:, index] = value
    return x


def coalesced(indices, values):
    sparse = torch.sparse_coo_tensor(indices, values, (3, 3, 5)).coalesce()
    return sparse.indices(), sparse.values()


test_reading = table(
    case("aclnnNonzero", lambda x: (x.nonzero(), (x & ~x).nonzero()), MASK),
    case("aclnnNonzeroV2 aclnnIndex", lambda x, mask: x[:, mask], X, MASK),
    case("aclnnIndex", lambda x, rows: (x[rows], x[:, rows], x[rows, :, rows], x[rows[:, None], -rows]), X, ROWS),
    case("aclnnIndex", lambda x, rows, none: (x[:, rows], x[none], x[:, none]), COLLIDING, ROWS, NONE),
    case("aclnnMaskedSelect", torch.masked_select, X, MASK),
    case("aclnnIndexSelect", lambda x, rows: x.index_select(1, rows), X, REPEATED.int()),
    case("aclnnGather", lambda x, index: x.gather(1, index), X, DISTINCT),
    case("aclnnTake", torch.take, X, randint(-60, 60, 2, 3)),
    case(
        "aclnnGatherV3",
        lambda x, at: torch_npu.npu_gather_sparse_index(x, at),
        X[0],
        COLLIDING[0],
        oracle=lambda x, at: x[at],
    ),
    case("aclnnOneHot", lambda x: F.one_hot(x, 6), DISTINCT),
)

test_writing = table(
    case("aclnnInplaceMaskedFillScalar", lambda x, mask: x.masked_fill(mask, -torch.inf), X.half(), MASK),
    case(
        "aclnnInplaceMaskedFillTensor", lambda x, mask, value: x.masked_fill_(mask, value), X, MASK, torch.tensor(7.0)
    ),
    case("aclnnInplaceMaskedScatter", lambda x, mask, source: x.masked_scatter_(mask, source), X, MASK, SOURCE),
    case("aclnnInplacePut", lambda x, at, source: x.put_(at, source, accumulate=True), X, REPEATED, randn(4)),
    case("aclnnInplacePut", lambda x, at, source: x.put_(at, source), X, ROWS, randn(2)),
    case("aclnnIndexPutImpl", assigned, X, ROWS, randn(2, 5)),
    case("aclnnIndexPutImpl", assigned, COLLIDING, NONE, torch.tensor(7)),
    case("aclnnIndexPutImpl", lambda x, at, values: x.index_put_((at,), values, True), X, REPEATED, randn(4, 1, 5)),
    case("aclnnIndexAdd", lambda x, at, source: x.index_add(1, at, source, alpha=2), X, REPEATED, SOURCE),
    case(
        "aclnnIndexAddV2",
        lambda x, at, source: torch.ops.npu._npu_index_add(x, at, source),
        X[0],
        REPEATED.int(),
        SOURCE[0],
        oracle=lambda x, at, source: x.index_add(0, at, source),
    ),
    case("aclnnIndexCopy", lambda x, at, source: x.index_copy(1, at, source), X, ROWS, SOURCE[:, :2]),
    case("aclnnInplaceIndexCopy", lambda x, at, source: x.index_copy_(1, at, source), X, ROWS, SOURCE[:, :2]),
    case(
        "aclnnIndexFill aclnnInplaceIndexFill", lambda x, at: (x.index_fill(1, at, 7), x.index_fill_(2, at, 8)), X, ROWS
    ),
    case(
        "aclnnIndexFillTensor aclnnInplaceIndexFillTensor",
        lambda x, at: (x.index_fill(1, at, 7), x.index_fill_(2, at, 8)),
        X,
        ROWS,
        soc="950",
    ),
    case("aclnnScatter", lambda x, at, src: torch.scatter(x, 1, at, src, out=x * 0), X, DISTINCT, SOURCE),
    case("aclnnInplaceScatter", lambda x, at, src: x.scatter_(1, at, src), X, DISTINCT, SOURCE),
    case("aclnnInplaceScatter", lambda x, at, src: x.scatter_(0, at, src), randn(0), NONE, randn(0)),
    case("aclnnScatterValue", lambda x, at: torch.scatter(x, 1, at, 1.5, out=x * 0), X, DISTINCT),
    case("aclnnInplaceScatterValue", lambda x, at: x.scatter_(1, at, 1.5), X, DISTINCT),
    case("aclnnScatterAdd", lambda x, at, src: x.scatter_add(1, at, src), X, COLLIDING, SOURCE),
    case("aclnnScatterReduce", lambda x, at, src: x.scatter_reduce(1, at, src, "sum"), X, COLLIDING, SOURCE),
    case("aclnnInplaceScatterReduce", lambda x, at, src: x.scatter_reduce_(1, at, src, "sum"), X, COLLIDING, SOURCE),
    case(
        "aclnnScatterNdUpdate",
        lambda x, at, updates: torch_npu.npu_scatter_nd_update(x, at, updates),
        X,
        torch.tensor([[2, 1], [0, 3]]),
        randn(2, 5),
        oracle=lambda x, at, updates: x.index_put((at[:, 0], at[:, 1]), updates),
    ),
    case("aclnnCoalesceSparse", coalesced, torch.tensor([[2, 0, 2, 1], [1, 2, 1, 0]]), X[0]),
)


@launches("aclnnIndexAddV2")
def test_alpha_is_left_out_where_the_kernel_may_ignore_it():
    with pytest.raises(RuntimeError, match="leaves out alpha"):
        torch.ops.npu._npu_index_add(X[0].npu(), REPEATED.int().npu(), SOURCE[0].npu(), alpha=2).cpu()
