"""Manifold-constrained hyper-connections (mHC), which mix several residual streams around each layer."""

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import model
from opspec.sim.models.quant.formats import affine
from opspec.sim.models.versions import Results, versions

_PADDED_WIDTH = 8


def _sections(streams: int, alpha: Tensor) -> list[int]:
    """The widths of the mixes into the layer, out of it, and between the streams. The last may be left out."""
    return [streams, streams, streams * streams][: len(alpha)]


def _each(alpha: Tensor, sections: list[int]) -> Tensor:
    return alpha.repeat_interleave(torch.tensor(sections))


_PRE = "x phi alpha bias gamma norm_epsilon epsilon"
_PRE_RESULTS = "h_in h_post h_res inverse_rms h_mix h_pre"


@versions({"aclnnMhcPre": f"{_PRE} {_PRE_RESULTS}", "aclnnMhcPreV2": f"{_PRE} _inner_precise {_PRE_RESULTS}"})
def mhc_pre(
    x: Tensor,
    phi: Tensor,
    alpha: Tensor,
    bias: Tensor,
    norm_epsilon: float,
    epsilon: float,
    gamma: Tensor | None = None,
    h_mix: Tensor | None = None,
) -> Results:
    x, streams = x.float(), x.shape[-2]
    sections = _sections(streams, alpha)
    inverse_rms = (x.square().mean((-2, -1)) + norm_epsilon).rsqrt()
    mix = affine(x, gamma).flatten(-2) @ phi.T
    pre, post, *res = (mix * inverse_rms[..., None] * _each(alpha, sections) + bias).split_with_sizes(sections, -1)
    pre = pre.sigmoid() + epsilon
    results = {"h_in": (pre[..., None] * x).sum(-2), "h_post": 2 * post.sigmoid()}
    if res:
        results["h_res"] = torch.unflatten(res[0], -1, (streams, streams))
    return results if h_mix is None else results | {"inverse_rms": inverse_rms, "h_mix": mix, "h_pre": pre}


@versions(
    {
        "aclnnMhcPreBackward": "x phi alpha in_grad post_grad res_grad inverse_rms h_mix h_pre h_post gamma x_grad"
        " epsilon dx dphi dalpha dbias dgamma",
        "aclnnMhcPreBackwardV2": "x phi alpha in_grad post_grad res_grad inverse_rms h_mix h_pre h_post gamma x_grad"
        " epsilon _precision dx dphi dalpha dbias dgamma",
    }
)
def mhc_pre_grad(
    x: Tensor,
    phi: Tensor,
    alpha: Tensor,
    in_grad: Tensor,
    post_grad: Tensor,
    inverse_rms: Tensor,
    h_mix: Tensor,
    h_pre: Tensor,
    h_post: Tensor,
    epsilon: float,
    res_grad: Tensor | None = None,
    gamma: Tensor | None = None,
    x_grad: Tensor | None = None,
) -> Results:
    x, sections = x.float(), _sections(x.shape[-2], alpha)
    gate, inverse_rms = h_pre - epsilon, inverse_rms[..., None]
    parts = [(x * in_grad[..., None, :]).sum(-1) * gate * (1 - gate), post_grad * h_post * (1 - h_post / 2)]
    logits_grad = torch.cat(parts if res_grad is None else [*parts, res_grad.flatten(-2)], -1)
    mix_grad = logits_grad * _each(alpha, sections) * inverse_rms
    scaled_grad = (mix_grad @ phi).view(x.shape)
    through_norm = (mix_grad * h_mix).sum(-1, keepdim=True) * inverse_rms.square() / phi.shape[1]
    dx = affine(scaled_grad, gamma, x_grad) - x * through_norm[..., None] + h_pre[..., None] * in_grad[..., None, :]
    return {
        "dx": dx,
        "dphi": mix_grad.flatten(0, -2).T @ affine(x, gamma).reshape(-1, phi.shape[1]),
        "dalpha": torch.stack(
            [part.sum() for part in (logits_grad * h_mix * inverse_rms).split_with_sizes(sections, -1)]
        ),
        "dbias": logits_grad.flatten(0, -2).sum(0),
        "dgamma": None if gamma is None else (scaled_grad * x).sum_to_size(gamma.shape),
    }


@versions({"aclnnMhcPost": "x h_res h_out h_post out"})
def mhc_post(x: Tensor, h_out: Tensor, h_post: Tensor, h_res: Tensor | None = None) -> Results:
    """CANN's page transposes h_res, where torch_npu's does not show it."""
    return {"out": (x if h_res is None else h_res.mT @ x.float()) + h_post[..., None] * h_out[..., None, :]}


@versions({"aclnnMhcPostBackward": "grad x h_res h_out h_post dx dres dout dpost"})
def mhc_post_grad(grad: Tensor, x: Tensor, h_out: Tensor, h_post: Tensor, h_res: Tensor | None = None) -> Results:
    grad = grad.float()
    return {
        "dx": grad if h_res is None else h_res @ grad,
        "dres": None if h_res is None else x.float() @ grad.mT,
        "dout": (grad * h_post[..., None]).sum(-2),
        "dpost": (grad * h_out[..., None, :]).sum(-1),
    }


def _axis(step: int) -> int:
    """The steps normalise rows and columns by turns."""
    return -2 if step % 2 else -1


@model("aclnnMhcSinkhorn")
def sinkhorn(
    x: Tensor, epsilon: float, rounds: int, out: Tensor, saved: Tensor | None, saved_sums: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    """What is saved for the gradient has no documented layout. The first step's sums, which it lacks, hold epsilon."""
    steps, sums = [x.softmax(-1) + epsilon], [torch.full(x.shape[:-1], epsilon)]
    for step in range(1, 2 * rounds):
        sums.append(steps[-1].sum(_axis(step)) + epsilon)
        steps.append(steps[-1] / sums[-1].unsqueeze(_axis(step)))
    matrices, vectors = (F.pad(torch.stack(each), (0, _PADDED_WIDTH - x.shape[-1])).flatten() for each in (steps, sums))
    return steps[-1], matrices, vectors


@model("aclnnMhcSinkhornBackward")
def sinkhorn_grad(grad: Tensor, saved: Tensor, saved_sums: Tensor, out: Tensor) -> Tensor:
    size = grad.shape[-1]
    steps = saved.reshape(-1, *grad.shape[:-1], _PADDED_WIDTH)[..., :size]
    sums = saved_sums.reshape(-1, *grad.shape[:-2], _PADDED_WIDTH)[..., :size]
    for step in range(len(steps) - 1, 0, -1):
        grad = (grad - (grad * steps[step]).sum(_axis(step), keepdim=True)) / sums[step].unsqueeze(_axis(step))
    softmax = steps[0] - sums[0][..., None]
    return softmax * (grad - (grad * softmax).sum(-1, keepdim=True))
