import torch
import torch.nn.functional as F

from tests.sim.models.harness import case, check, launches, rand, randn, table, torch_npu

BATCH_NORM = "aclnnBatchNorm aclnnBatchNormBackward"
CLOSE = {"rtol": 1e-4, "atol": 1e-4}
EPS = 0.1
AXES = (0, 2, 3)


def batch_norm(training):
    mean, variance = randn(3), rand(3)

    def function(x, *affine):
        running = [each.to(x.device, copy=True) for each in (mean, variance)]
        return F.batch_norm(x, *running, *affine, training=training, momentum=0.3, eps=EPS), running

    return function


def saved(x):
    return torch.native_batch_norm(x, None, None, None, None, True, 0.1, EPS)[1:]


def statistics(x):
    return x.mean(AXES), (x.var(AXES, correction=0) + EPS).rsqrt()


def shared_statistics(x, *running):
    """As two devices with unequal parts of the batch would compute them."""
    parts = x[:1], x[1:]
    means, invstds = map(torch.stack, zip(*[torch.batch_norm_stats(part, EPS) for part in parts], strict=True))
    counts = x.new_tensor([part[:, 0].numel() for part in parts])
    return torch.batch_norm_gather_stats_with_counts(x, means, invstds, *running, 0.3, EPS, counts), running


def shared_sums(x, *running):
    parts = x[:1], x[1:]
    sums, squares = map(torch.stack, zip(*[torch_npu.batch_norm_reduce(part, EPS) for part in parts], strict=True))
    counts = x.new_tensor([part[:, 0].numel() for part in parts])
    return torch_npu.batch_norm_gather_stats_update(x, sums, squares, *running, 0.3, EPS, counts), running


def tracked_statistics(x, *running):
    F.batch_norm(x, *running, training=True, momentum=0.3, eps=EPS)
    return statistics(x), running


def in_steps(x, weight, bias, grad):
    mean, invstd = torch.batch_norm_stats(x, EPS)
    total, centred, *of_affine = torch.batch_norm_backward_reduce(grad, x, mean, invstd, weight, True, True, True)
    counts = torch.tensor([20, 40], dtype=torch.int32, device=x.device)
    of_x = torch.batch_norm_backward_elemt(grad, x, mean, invstd, weight, total, centred, counts)
    return torch.batch_norm_elemt(x, weight, bias, mean, invstd, EPS), of_x, *of_affine


def at_once(x, weight, bias, grad):
    y, pullback = torch.func.vjp(
        lambda x, *affine: F.batch_norm(x, None, None, *affine, True, eps=EPS), x, weight, bias
    )
    return y, *pullback(grad)


def batch():
    return randn(3, 3, 4, 5) * 2 + 1


test_like_the_cpu = table(
    case(BATCH_NORM, batch_norm(True), batch(), randn(3), randn(3), grad=True, **CLOSE),
    case(BATCH_NORM, batch_norm(True), batch(), randn(3), randn(3), grad=True, soc="950", **CLOSE),
    case(BATCH_NORM, batch_norm(False), batch(), randn(3), randn(3), grad=True, **CLOSE),
    case(BATCH_NORM, batch_norm(True), randn(5, 3), grad=True, **CLOSE),
    case(BATCH_NORM, batch_norm(True), batch().half(), randn(3), randn(3), grad=True, rtol=1e-2, atol=1e-2),
    case(
        BATCH_NORM,
        lambda x, w, b: F.instance_norm(x, weight=w, bias=b),
        batch(),
        randn(3),
        randn(3),
        grad=True,
        **CLOSE,
    ),
    case("aclnnBatchNorm", saved, batch(), oracle=lambda x: (x.mean(AXES), x.var(AXES, correction=0))),
    case("aclnnBatchNorm", saved, batch(), oracle=statistics, soc="950"),
    case(
        "aclnnBatchNormStats aclnnBatchNormGatherStatsWithCounts",
        shared_statistics,
        batch(),
        randn(3),
        rand(3),
        oracle=tracked_statistics,
    ),
    case(
        "aclnnBatchNormReduce aclnnSyncBatchNormGatherStats",
        shared_sums,
        batch(),
        randn(3),
        rand(3),
        oracle=tracked_statistics,
    ),
    case(
        "aclnnBatchNormElemt aclnnBatchNormReduceBackward aclnnBatchNormElemtBackward",
        in_steps,
        batch(),
        randn(3),
        randn(3),
        batch(),
        oracle=at_once,
        **CLOSE,
    ),
    case(
        "aclnnLayerNorm aclnnLayerNormBackward",
        lambda x, w, b: F.layer_norm(x, (4, 5), w, b, EPS),
        batch(),
        randn(4, 5),
        randn(4, 5),
        grad=True,
    ),
    case(
        "aclnnLayerNorm aclnnLayerNormBackward",
        lambda x: F.layer_norm(x.mT, (4,)),
        batch().half(),
        grad=True,
        rtol=1e-2,
        atol=1e-2,
    ),
    case("aclnnLayerNorm", lambda x: F.layer_norm(x, (4,)), randn(2, 0, 4)),
    case(
        "aclnnGroupNorm aclnnGroupNormBackward",
        lambda x, w, b: F.group_norm(x, 2, w, b, EPS),
        randn(3, 6, 5),
        randn(6),
        randn(6),
        grad=True,
    ),
    case("aclnnGroupNorm aclnnGroupNormBackward", lambda x: F.group_norm(x, 3), randn(3, 6, 5), grad=True),
)


# The adapter reads the option once, so this test hides a kernel to have a process of its own.
@launches("aclnnFastLayerNorm", hide="aclnnLayerNormBackward")
def test_the_compatible_layer_norm():
    torch_npu.npu.use_compatible_impl(True)
    check(lambda x, weight, bias: F.layer_norm(x, (5,), weight, bias, EPS), batch(), randn(5), randn(5))
