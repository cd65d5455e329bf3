import torch

from tests.sim.models.harness import case, randint, randn, table

X = randn(3, 6, 5)
HOLES = X.masked_fill(X > 1, torch.nan)
TIES = randint(0, 3, 9, 2)
EDGES = torch.tensor([0, 1, 1, 2])

test_like_the_cpu = table(
    case("aclnnSort", lambda x: (*x.sort(1), *x.sort(descending=True)), X),
    case("aclnnSort", lambda x: tuple(x.sort(dim=0, stable=True, descending=True)), TIES),
    case("aclnnTopk", lambda x: (*x.topk(2, 1), *x.topk(3, largest=False)), X, hide="aclnnTopkV2"),
    case("aclnnTopkV2", lambda x: (*x.topk(2, 1), *x.topk(3, largest=False)), X, soc="950"),
    case("aclnnKthvalue", lambda x: tuple(x.kthvalue(2, 1, keepdim=True)), X),
    case("aclnnMedian aclnnMedianDim", lambda x: (x.median(), *x.median(1)), X),
    case("aclnnNanMedian aclnnNanMedianDim", lambda x: (x.nanmedian(), *x.nanmedian(1, keepdim=True)), HOLES),
    case("aclnnSearchSorted", lambda edges, x: torch.searchsorted(edges, x, right=True, out_int32=True), EDGES, TIES),
    case("aclnnSearchSorted", lambda x, y: torch.searchsorted(x, y, sorter=x.argsort()), X, randn(3, 6, 2)),
    case("aclnnSearchSorteds", lambda edges: [torch.searchsorted(edges, 1, right=r) for r in (False, True)], EDGES),
    case("aclnnBucketize", lambda x, edges: torch.bucketize(x, edges, right=True), TIES, EDGES, soc="950"),
    case("aclnnUnique", lambda x: (torch._unique(x)[0], *torch._unique(x, return_inverse=True)), TIES),
    case("aclnnUnique2", lambda x: (x.unique(), *x.unique(return_inverse=True, return_counts=True)), TIES),
    case("aclnnUniqueDim", lambda x: x.unique(dim=0, return_inverse=True, return_counts=True), TIES),
    case("aclnnUniqueConsecutive", lambda x: x.unique_consecutive(return_inverse=True, return_counts=True), TIES),
    case("aclnnUniqueConsecutive", lambda x: x.unique_consecutive(dim=0, return_counts=True), TIES // 2),
)
