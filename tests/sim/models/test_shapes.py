import torch
import torch.nn.functional as F

from tests.sim.models.harness import case, randn, table, torch_npu

X, Y = randn(3, 4, 5), randn(3, 2, 5)
REPEATS = torch.tensor([2, 0, 1, 3])


def split(x, sizes):
    """The adapter launches its kernel only for a few long rows that are cut into many parts."""
    parts = [x.new_empty(len(x), size) for size in sizes]
    torch.split_with_sizes_copy(x, sizes, 1, out=parts)
    return parts


def sliced(oracle, *args):
    return case("aclnnStridedSlice", lambda x: torch_npu.npu_indexing(x, *args), X, oracle=oracle, soc="950")


def transposed(oracle, *args):
    function = lambda x: torch_npu.npu_confusion_transpose(x, *args)  # noqa: E731
    return case("aclnnConfusionTranspose", function, X, oracle=oracle, soc="950")


test_like_the_cpu = table(
    case("aclnnCat", lambda x, y: torch.cat([x, y, x], -2), X, Y),
    case("aclnnCat", lambda *parts: torch.cat(parts, 1), X.half(), torch.empty(0), Y),
    case("aclnnStack", lambda x: torch.stack([x, -x], 2), X),
    case("aclnnChunkCat", lambda x, y: torch._chunk_cat([x, y], 0, 2), X, Y),
    case("aclnnSplitWithSize", lambda x: split(x, [2000] * 32 + [1537]), randn(1, 65537)),
    case("aclnnFlip", lambda x: x.flip(0, -1), X),
    case("aclnnRoll", lambda x: (x.roll((1, -2), (0, 2)), x.roll(7)), X),
    case("aclnnTril aclnnInplaceTril", lambda x: (x.tril(1), x.tril_(-1)), X),
    case("aclnnTriu aclnnInplaceTriu", lambda x: (x.triu(-1), x.triu_(1)), X),
    case("aclnnConstantPadNd", lambda x: F.pad(x, (1, 2, -1, 3), value=7), X),
    case("aclnnUnfoldGrad", lambda x: x.unfold(2, 3, 2), X, grad=True),
    case("aclnnRepeat", lambda x: x.repeat(2, 1, 3, 1), X),
    case("aclnnRepeatInterleave", lambda x, n: x.repeat_interleave(n), randn(2, 2), REPEATS),
    case("aclnnRepeatInterleaveInt", lambda x: x.repeat_interleave(2), X),
    case("aclnnRepeatInterleaveIntWithDim", lambda x: x.repeat_interleave(2, 1), X),
    case("aclnnRepeatInterleaveTensor", torch.repeat_interleave, REPEATS),
    case(
        "aclnnRepeatInterleaveWithDim aclnnRepeatInterleaveGrad",
        lambda x, n: x.repeat_interleave(n, 1),
        X,
        REPEATS,
        grad=True,
    ),
    sliced(lambda x: x[1:3, 0:4:2, 1:-1], [1, 0, 1], [3, 4, -1], [1, 2, 1]),
    sliced(lambda x: x[:2, 1:], [1, 1], [2, 2], [1, 1], 1, 2),
    sliced(lambda x: x[..., 2, None], [0, 2, 0], [0, 3, 0], [1, 1, 1], 0, 0, 1, 4, 2),
    sliced(lambda x: x[[2, 1]], [2], [0], [-1]),
    transposed(lambda x: x.permute(2, 0, 1).reshape(5, 12), [2, 0, 1], [5, 12], True),
    transposed(lambda x: x.reshape(12, 5).t(), [1, 0], [12, 5], False),
)
