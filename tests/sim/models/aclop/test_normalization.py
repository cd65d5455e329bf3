import torch
import torch.nn.functional as F

from tests.sim.models import harness
from tests.sim.models.aclop.jit import case
from tests.sim.models.harness import rand, randn, table, torch_npu
from tests.sim.models.nn.test_normalization import (
    at_once,
    batch,
    batch_norm,
    in_steps,
    shared_statistics,
    shared_sums,
    tracked_statistics,
)

CLOSE = {"grad": True, "rtol": 1e-4, "atol": 1e-4}
FLAT = "BNTrainingReduce BNTrainingUpdate BNTrainingUpdateGrad BNTrainingReduceGrad"


def normalized_sequences(axes):
    def oracle(x, lengths):
        parts = [sample[:, :length] for sample, length in zip(x, lengths, strict=True)]
        means = torch.stack([part.mean(axes, keepdim=True) for part in parts])
        return (x - means) / (torch.stack([part.std(axes, keepdim=True) for part in parts]) + 1e-5)

    def function(x, lengths):
        return torch_npu.npu_normalize_batch(x, lengths, len(axes) - 1)

    return harness.case("NormalizeBatch", function, randn(2, 3, 6), torch.tensor([4, 6]).int(), oracle=oracle)


test_like_the_cpu = table(
    case(FLAT, batch_norm(True), randn(3, 3, 4, 5), randn(3), randn(3), **CLOSE),
    case(FLAT.replace("BN", "BN3D"), batch_norm(True), randn(2, 3, 2, 4, 5), randn(3), randn(3), **CLOSE),
    case("BNInfer BNInferGrad", batch_norm(False), randn(3, 3, 4, 5), randn(3), randn(3), **CLOSE),
    case(
        "LayerNorm LayerNormGrad",
        lambda x, w, b: F.layer_norm(x, (4, 5), w, b),
        randn(3, 4, 5),
        randn(4, 5),
        randn(4, 5),
        **CLOSE,
    ),
    case(
        "GroupNorm",
        lambda x, w, b: torch.native_group_norm(x, w, b, 3, 6, 5, 2, 0.1),
        randn(3, 6, 5),
        randn(6),
        randn(6),
        soc="910A",
    ),
    case(
        "GroupNormSwish",
        lambda x, w, b: torch.native_group_norm(x, w, b, 3, 6, 5, 2, 0.1),
        randn(3, 6, 5),
        randn(6),
        randn(6),
    ),
)

test_statistics_of_several_devices = table(
    *[
        case(kernels, function, batch(), randn(3), rand(3), oracle=tracked_statistics, rtol=1e-4, atol=1e-4)
        for kernels, function in [
            ("ReduceMeanWithCount SyncBatchNormGatherStatsWithCounts SyncBNTrainingUpdate", shared_statistics),
            ("SyncBatchNormGatherStats", shared_sums),
        ]
    ],
    case(
        "SyncBatchNormBackwardReduce SyncBatchNormBackwardElemt",
        in_steps,
        batch(),
        randn(3),
        randn(3),
        batch(),
        oracle=at_once,
        rtol=1e-4,
        atol=1e-4,
    ),
)

test_default_routes = table(
    harness.case(
        "LayerNormV3",
        lambda x, w, b: torch_npu.npu_layer_norm_eval(x, (5,), w, b, 0.1),
        randn(3, 5),
        randn(5),
        randn(5),
        oracle=lambda x, w, b: F.layer_norm(x, (5,), w, b, 0.1),
    ),
    normalized_sequences([1]),
    normalized_sequences([0, 1]),
)
