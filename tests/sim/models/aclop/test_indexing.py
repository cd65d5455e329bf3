import torch
import torch.nn.functional as F

from tests.sim.models import harness
from tests.sim.models.aclop.jit import case
from tests.sim.models.harness import randint, randn, table, torch_npu

ROWS = torch.tensor([2, 0, 2])
SIGNS = torch.tensor([5.0, 4, 3, 2, 0, -1, -2, 4, 3, 2, 1, 0, -1, -2])


def filled_ranges(x, start, end, values):
    for starts, ends, value in zip(start, end, values, strict=True):
        x = torch.where((torch.arange(5) >= starts[:, None]) & (torch.arange(5) < ends[:, None]), value, x)
    return x


test_like_the_cpu = table(
    case("MaskedSelect", torch.masked_select, randn(3, 4), randn(3, 4) > 0),
    case("MaskedScatter", torch.masked_scatter, randn(3, 4), randn(3, 4) > 0, randn(12)),
    case("NonZero", torch.nonzero, randn(3, 4) > 0),
    case("GatherV2", lambda x, index: x.index_select(1, index), randn(2, 3, 4), ROWS),
    case("GatherV2 EmbeddingDenseGrad", lambda i, w: F.embedding(i, w, 1), randint(0, 4, 2, 5), randn(4, 3), grad=True),
    case(
        "GatherElements ScatterElements",
        lambda x, index: x.gather(1, index),
        randn(3, 4),
        randint(0, 4, 3, 5),
        grad=True,
    ),
    case("ScatterElements", lambda x, index, y: x.scatter(1, index, y), randn(3, 4), ROWS[:, None], randn(3, 1)),
    case("InplaceIndexAdd", lambda x, index, y: x.index_add(1, index, y, alpha=2), randn(2, 4), ROWS, randn(2, 3)),
    case("Index IndexPutV2", lambda x, index: x[:, index], randn(2, 3, 4), ROWS, grad=True),
    case("Index IndexPutV2", lambda x, index: x[index, :, index], randn(3, 2, 4), ROWS, grad=True),
    case("IndexPutV2", lambda x, mask: x.index_put((mask,), x.new_tensor(7.0)), randn(3, 4), randn(3, 4) > 0),
    case("Gather", torch.take, randn(3, 4), ROWS),
    case(
        "GatherV2D RangeD ScatterUpdate",
        lambda i, w: (F.embedding(i, w, max_norm=1.5), w),
        torch.tensor([2, 0]),
        randn(4, 9),
    ),
    case("ScatterNdUpdate", lambda x, index, y: x.put_(index, y), randn(3, 4), torch.tensor([7, 1]), randn(2)),
    case("ScatterNdAdd", lambda x, index, y: x.put_(index, y, True), randn(3, 4), ROWS, randn(3)),
    case("IndexFillD", lambda x, index: x.index_fill(1, index, 7), randn(3, 4), ROWS),
    *[
        case(
            "EmbeddingBag",
            lambda *args, mode=mode: F.embedding_bag(*args, mode=mode),
            randint(0, 4, 6),
            randn(4, 3),
            torch.tensor([0, 2]),
        )
        for mode in ("sum", "mean", "max")
    ],
)

test_default_routes = table(
    harness.case(
        "MaskedFillRange",
        lambda *args: torch_npu.npu_masked_fill_range(*args, 1),
        randn(3, 5),
        randint(0, 3, 2, 3, dtype=torch.int32),
        randint(3, 5, 2, 3, dtype=torch.int32),
        randn(2),
        oracle=filled_ranges,
    ),
    harness.case(
        "SignBitsPack",
        lambda x: torch_npu.npu_sign_bits_pack(x, 2),
        SIGNS,
        oracle=lambda x: torch.tensor([[0b10011111], [0b1111]], dtype=torch.uint8),
    ),
    harness.case(
        "SignBitsUnpack",
        lambda x: torch_npu.npu_sign_bits_unpack(x, 2, torch.float32),
        torch.tensor([0b10011111, 0b1111], dtype=torch.uint8),
        oracle=lambda x: torch.where(F.pad(SIGNS, (0, 2), value=-1) < 0, -1.0, 1.0).view(2, 8),
    ),
)
