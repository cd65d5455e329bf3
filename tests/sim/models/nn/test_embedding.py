import torch
import torch.nn.functional as F

from tests.sim.models.harness import case, randint, randn, table

LOOKUP = "aclnnEmbedding aclnnEmbeddingDenseBackward"
INDICES = torch.tensor([1, 4, 4, 0, 2, 1, 4])


def bag(mode, offsets, **options):
    def function(weight, indices, offsets):
        return F.embedding_bag(indices, weight, offsets, mode=mode, **options)

    return case("aclnnEmbeddingBag", function, randn(5, 3), INDICES, torch.tensor(offsets), grad=True)


test_like_the_cpu = table(
    case(LOOKUP, F.embedding, randint(0, 5, 2, 6), randn(5, 3), grad=True),
    case(LOOKUP, lambda i, w: F.embedding(i, w, 1, scale_grad_by_freq=True), INDICES.int(), randn(5, 3), grad=True),
    case(LOOKUP, F.embedding, INDICES, randn(5, 3, dtype=torch.bfloat16), grad=True, rtol=0.02, atol=0.02),
    case("aclnnEmbeddingRenorm", lambda i, w: (F.embedding(i, w, max_norm=1.5, norm_type=3), w), INDICES, randn(5, 9)),
    bag("sum", [0, 2, 2, 5]),
    bag("mean", [0, 2, 5, 7], include_last_offset=True),
    bag("mean", [0, 2, 5], padding_idx=4),
    bag("max", [0, 2, 2, 5]),
    case(
        "aclnnEmbeddingBag",
        lambda w, i, s: F.embedding_bag(i, w, mode="sum", per_sample_weights=s),
        randn(5, 3),
        randint(0, 5, 2, 4),
        randn(2, 4),
        grad=True,
    ),
)
