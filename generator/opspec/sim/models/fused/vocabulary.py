"""Cross entropy over a vocabulary that is divided among devices, in the steps between which they exchange sums."""

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import Unmodelled
from opspec.sim.models.seeded import unpack_mask
from opspec.sim.models.versions import Results, versions


def _logits(x: Tensor, weight: Tensor) -> Tensor:
    return (x.float() @ weight.float().T).to(x.dtype).float()


def _softmax(logits: Tensor, peak: Tensor, total: Tensor) -> Tensor:
    return (logits - peak[:, None]).exp() / total[:, None]


def _refuse_smoothing(smoothing: float) -> None:
    if smoothing:
        raise Unmodelled("label smoothing, which CANN does not support either")


@versions({"aclnnFusedLinearOnlineMaxSum": "x weight target first end peak total predicted mask own_target logits"})
def local_statistics(
    x: Tensor, weight: Tensor, target: Tensor, first: int, end: int, logits: Tensor | None = None
) -> Results:
    """The mask has a bit for each token, set where its target is on another device.

    The kernel's source leaves `end` out of this device's part, although its page includes it.
    """
    values = _logits(x, weight)
    peak = values.amax(-1)
    elsewhere = (target < first) | (target >= end)
    own = (target - first).masked_fill(elsewhere, 0)
    bits = F.pad(elsewhere, (0, -len(target) % 8), value=True).view(-1, 8)
    return {
        "peak": peak,
        "total": (values - peak[:, None]).exp().sum(-1),
        "predicted": (values.gather(1, own.long()[:, None])[:, 0] - peak).masked_fill(elsewhere, 0),
        "mask": (bits << torch.arange(8)).sum(1),
        "own_target": own,
        "logits": None if logits is None else values,
    }


@versions({"aclnnFusedCrossEntropyLossWithMaxSum": "peak total predicted smoothing _x _weight logits loss softmax"})
def loss_from_statistics(
    peak: Tensor, total: Tensor, predicted: Tensor, smoothing: float, logits: Tensor | None = None
) -> Results:
    _refuse_smoothing(smoothing)
    return {"loss": total.log() - predicted, "softmax": None if logits is None else _softmax(logits, peak, total)}


@versions(
    {"aclnnFusedLinearCrossEntropyLossGrad": "grad x weight mask own_target smoothing peak total softmax dx dweight"}
)
def loss_grad(
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    mask: Tensor,
    own_target: Tensor,
    smoothing: float,
    peak: Tensor | None = None,
    total: Tensor | None = None,
    softmax: Tensor | None = None,
) -> Results:
    _refuse_smoothing(smoothing)
    if softmax is None:
        if peak is None or total is None:
            raise ValueError("either the softmax or its statistics are needed")
        softmax = _softmax(_logits(x, weight), peak, total)
    is_own = ~unpack_mask(mask, [len(x), 1])
    logits_grad = softmax.scatter_add(1, own_target.long()[:, None], -is_own.float()) * grad[:, None]
    return {"dx": logits_grad @ weight.float(), "dweight": logits_grad.T @ x.float()}
