import torch
import torch.nn.functional as F

from tests.sim.models import harness
from tests.sim.models.aclop.jit import case
from tests.sim.models.harness import randint, randn, table, torch_npu

FRACTAL_NZ = 29


def into_a_view(x, y):
    x[1:, ::2] = y
    return x


def in_another_format(x):
    torch_npu.npu.config.allow_internal_format = True
    try:
        return torch_npu.npu_format_cast(x, FRACTAL_NZ)
    finally:
        torch_npu.npu.config.allow_internal_format = False


def into_a_view_of_another_format(x, y):
    return into_a_view(in_another_format(x), y)


test_like_the_cpu = table(
    case("Identity", into_a_view_of_another_format, randn(3, 20), randn(2, 10), oracle=into_a_view),
    case("OnesLike", lambda x: torch_npu.one_(x), randn(2, 3), oracle=torch.ones_like),
    case("Fill", lambda x: x.fill_(3), randn(2, 3)),
    case("Transpose", lambda x: x.permute(2, 0, 1).contiguous(), randn(2, 3, 4)),
    case("BroadcastTo", lambda x: x.expand(2, 3, 4).contiguous(), randn(3, 1)),
    case("Slice", lambda x: x[1:3, 2:].contiguous(), randn(4, 5)),
    case(
        "StridedSlice",
        lambda x: torch_npu.npu_indexing(x, [0, 1], [3, 6], [1, 2]),
        randn(4, 6),
        oracle=lambda x: x[:3, 1::2],
    ),
    case("AsStrided", lambda x: x.as_strided((3, 4), (2, 3), 1).contiguous(), randn(4, 6)),
    case("ViewCopy", into_a_view, randn(4, 6), randn(3, 3)),
    case("Identity", in_another_format, randn(4, 6), oracle=lambda x: x),
    case("Tile", lambda x: x.repeat(2, 1, 3), randn(2, 3)),
    case("ReverseV2", lambda x: x.flip(0, 2), randn(2, 3, 4)),
    case("LinSpace", lambda x: torch.linspace(-1, 3, 7, device=x.device), randn(1)),
    case(
        "Range", lambda x: (torch.arange(2, 9, 3, device=x.device), torch.arange(1, 0, -0.3, device=x.device)), randn(1)
    ),
    case("Eye", lambda x: torch.eye(2, 3, device=x.device), randn(1)),
    case("ConcatD", lambda x, y: torch.cat([x, y], 1), randn(2, 3), randn(2, 1)),
    case("Pack", lambda x, y: torch.stack([x, y], 1), randn(2, 3), randn(2, 3)),
    case("Roll", lambda x: x.roll((1, -1), (0, 1)), randn(3, 4)),
    case("Tril Triu", lambda x: (x.tril(1), x.triu(-1)), randn(3, 4)),
    case("OneHot", lambda x: F.one_hot(x, 5), randint(0, 5, 2, 3)),
    case("PadV3", lambda x: F.pad(x, (1, 2, 0, 3), value=7), randn(2, 3, 4)),
    case("MirrorPad PadV3Grad", lambda x: F.pad(x, (1, 2, 0, 3), "reflect"), randn(1, 2, 4, 5), grad=True),
    case("PadV3 PadV3Grad", lambda x: F.pad(x, (1, 2, 0, 3), "replicate"), randn(1, 2, 4, 5), grad=True),
    case("FillDiagonal", lambda x: x.fill_diagonal_(7, True), randn(7, 3)),
    case(
        "RepeatInterleave",
        lambda x, counts: (x.repeat_interleave(2, 1), x.repeat_interleave(counts, 0)),
        randn(2, 3),
        torch.tensor([3, 1]),
    ),
    case("LogSpaceD", lambda x: torch.logspace(-1, 3, 7, 2, device=x.device), randn(1)),
    case("ShuffleChannel", lambda x: F.channel_shuffle(x, 2), randn(2, 6, 3, 2)),
)

test_default_routes = table(
    harness.case(
        "Pad", lambda x: torch_npu.npu_pad(x, [1, 0, 2, 3]), randn(2, 3), oracle=lambda x: F.pad(x, (2, 3, 1, 0))
    ),
    harness.case(
        "OneHotD",
        lambda x: torch_npu.npu_one_hot(x, -1, 5, 7, 2),
        randint(0, 5, 3, dtype=torch.int32),
        oracle=lambda x: F.one_hot(x.long(), 5) * 5.0 + 2,
    ),
    harness.case(
        "ConfusionTransposeD",
        lambda x: torch_npu.npu_confusion_transpose(x, (0, 2, 1), (2, 3, 4), False),
        randn(6, 4),
        oracle=lambda x: x.view(2, 3, 4).mT,
        grad=True,
    ),
    harness.case(
        "ConfusionTransposeD",
        lambda x: torch_npu.npu_confusion_transpose(x, (0, 2, 1), (8, 3), True),
        randn(2, 3, 4),
        oracle=lambda x: x.mT.reshape(8, 3),
    ),
    harness.case(
        "StrideAdd",
        lambda x, y: torch_npu.npu_stride_add(x, y, 1, 0, 1),
        randn(2, 32, 2, 3),
        randn(2, 32, 2, 3),
        oracle=lambda x, y: x[:, 16:] + y[:, :16],
    ),
)
