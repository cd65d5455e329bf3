import torch

from tests.sim.models.harness import case, rand, randint, randn, table

X = randn(3, 4, 5)
HOLES = X.masked_fill(X > 1, torch.nan)

test_like_the_cpu = table(
    case("aclnnReduceSum", lambda x: (x.sum(), x.sum((0, -1), keepdim=True), x.sum(1, dtype=torch.float16)), X),
    case("aclnnReduceSum", lambda x: (x.sum(), x.sum(1)), X > 0),
    case("aclnnReduceSum", lambda x, y: (x.sum(0), y.sum(0)), torch.tensor(2.0), randn(0, 3)),
    case("aclnnReduceNansum", lambda x: (x.nansum(), x.nansum(1, keepdim=True)), HOLES),
    case("aclnnMean", lambda x: (x.mean(), x.mean((0, 2)), x.half().mean(1, dtype=torch.float32)), X),
    case("aclnnProd aclnnProdDim", lambda x: (x[0].prod(), x.prod(1, keepdim=True)), X),
    case("aclnnProd", torch.prod, randint(2, 9, 6, dtype=torch.int8)),
    case("aclnnLogSumExp", lambda x: (x.logsumexp((0, 2)), x.logsumexp(1, keepdim=True)), X),
    case("aclnnTrace", torch.trace, X[0]),
    case("aclnnAll", lambda x: (x.all(), x.all(1), x.all(-1, keepdim=True)), X > -1),
    case("aclnnAny", lambda x: (x.any(), x.any(1), x.any(-1, keepdim=True)), X > 1),
    case("aclnnMax aclnnMin", lambda x: (x.max(), x.min()), X),
    case("aclnnAmax aclnnAmin", lambda x: (x.amax((0, 2)), x.amin(1, keepdim=True), x.amax()), X),
    case("aclnnMaxDim aclnnMinDim", lambda x: (*x.max(1), *x.min(-1, keepdim=True)), X),
    case("aclnnArgMax aclnnArgMin", lambda x: (x.argmax(), x.argmax(1), x.argmin(0, keepdim=True)), X),
    case("aclnnAminmax", lambda x: (*x.aminmax(), *x.aminmax(dim=1, keepdim=True)), X),
    case("aclnnAminmaxAll aclnnAminmaxDim", lambda x: (*torch._aminmax(x), *torch._aminmax(x, 1, True)), X),
    case("aclnnCumsum", lambda x: (x.cumsum(1), (x > 0).cumsum(-1)), X),
    case("aclnnCumprod", lambda x: x.cumprod(1), X),
    case("aclnnCummax aclnnCummin", lambda x: (*x.cummax(1), *x.cummin(2)), X),
    case("aclnnBincount", lambda x, w: (x.bincount(), x.bincount(w, 9)), randint(0, 5, 20), rand(20)),
    case("aclnnHistc", lambda x: (x.histc(5, -1, 2), x.histc(4)), X),
    case(
        "aclnnHistc",
        lambda x: x.histc(4, 0, 8),
        randint(0, 9, 30).int(),
        oracle=lambda x: x.float().histc(4, 0, 8).int(),
    ),
    case("aclnnRenorm aclnnInplaceRenorm", lambda x: (x.renorm(2, 1, 3.5), x.renorm_(1, 0, 9)), X),
    case("aclnnVarCorrection", lambda x: (x.var(), x.var((0, 2), correction=2, keepdim=True)), X),
    case("aclnnVarMean", lambda x: torch.var_mean(x, 1, correction=0), X),
    case("aclnnStd", lambda x: (x.std(), x.std(1, correction=2, keepdim=True)), X),
    case("aclnnStdMeanCorrection", lambda x: torch.std_mean(x, (0, 1)), X),
    case("aclnnNorm", lambda x: torch.ops.aten.norm(x, 3, [0, 2], True), X),
    case("aclnnLinalgVectorNorm", lambda x: [torch.linalg.vector_norm(x, p, 1) for p in (0, 1.5, -torch.inf)], X),
    case("aclnnLinalgVectorNorm", lambda x: torch.linalg.vector_norm(x, dtype=torch.float32), 300 * X.half()),
)
