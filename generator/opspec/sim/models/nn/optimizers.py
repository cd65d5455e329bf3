"""Fused optimizer steps, and the loss scaling of mixed precision."""

from collections.abc import Callable

import torch
from torch import Tensor

from opspec.sim.modelling import model
from opspec.sim.models.computing import updating
from opspec.sim.models.precision import wide


def advance_moments(m: Tensor, v: Tensor, grad: Tensor, beta1: float, beta2: float) -> None:
    m.lerp_(grad, 1 - beta1)
    v.mul_(beta2).addcmul_(grad, grad, value=1 - beta2)


@model("aclnnApplyAdam")
def apply_adam(
    param: Tensor,
    m: Tensor,
    v: Tensor,
    beta1_power: Tensor,
    beta2_power: Tensor,
    lr: Tensor,
    beta1: Tensor,
    beta2: Tensor,
    eps: Tensor,
    grad: Tensor,
    use_locking: bool,
    nesterov: bool,
) -> None:
    grad = wide(grad)
    step_size = float(lr) * (1 - wide(beta2_power)).sqrt() / (1 - float(beta1_power))
    with updating([param, m, v]) as (param, m, v):
        advance_moments(m, v, grad, float(beta1), float(beta2))
        direction = grad.lerp(m, float(beta1)) if nesterov else m
        param -= step_size.reshape(()) * direction / (v.sqrt() + float(eps))


@model("aclnnApplyAdamW")
def apply_adam_w(
    param: Tensor,
    m: Tensor,
    v: Tensor,
    beta1_power: Tensor,
    beta2_power: Tensor,
    lr: Tensor,
    weight_decay: Tensor,
    beta1: Tensor,
    beta2: Tensor,
    eps: Tensor,
    grad: Tensor,
    max_v: Tensor | None,
    amsgrad: bool,
    maximize: bool,
) -> None:
    """The powers are those of the step before. `max_v` is only read, and `v` is left as it was before the maximum."""
    with updating([param, m, v]) as (param, m, v):
        advance_moments(m, v, -wide(grad) if maximize else wide(grad), float(beta1), float(beta2))
        largest = torch.maximum(v, max_v) if amsgrad and max_v is not None else v
        m_hat = m / (1 - float(beta1_power) * float(beta1))
        v_hat = largest / (1 - float(beta2_power) * float(beta2))
        param -= float(lr) * (m_hat / (v_hat.sqrt() + float(eps)) + float(weight_decay) * param)


def _adam_step(step: Callable[..., None], state: list[Tensor], steps_before: Tensor, **options: object) -> None:
    """`state` is a parameter, its gradient, its two moments and, for AMSGrad, the largest second moment."""
    with updating(state) as (param, grad, m, v, *max_v):
        step([param], [grad], [m], [v], max_v, [steps_before.float() + 1], **options)


@model("aclnnApplyAdamWV2")
def apply_adam_w_v2(
    param: Tensor,
    m: Tensor,
    v: Tensor,
    max_v: Tensor | None,
    grad: Tensor,
    steps_before: Tensor,
    lr: float,
    beta1: float,
    beta2: float,
    weight_decay: float,
    eps: float,
    amsgrad: bool,
    maximize: bool,
) -> None:
    state = [param, wide(grad).contiguous(), m, v]
    if amsgrad and max_v is not None:
        state.append(max_v)
    options = {"lr": lr, "beta1": beta1, "beta2": beta2, "weight_decay": weight_decay, "eps": eps}
    _adam_step(torch._fused_adamw_, state, steps_before, **options, amsgrad=amsgrad, maximize=maximize)


@model("aclnnFusedAdam")
def fused_adam(
    params: list[Tensor],
    grads: list[Tensor],
    ms: list[Tensor],
    vs: list[Tensor],
    max_vs: list[Tensor] | None,
    steps_before: list[Tensor],
    grad_scale: Tensor | None,
    found_inf: Tensor | None,
    lr: float,
    beta1: float,
    beta2: float,
    weight_decay: float,
    eps: float,
    amsgrad: bool,
    maximize: bool,
) -> None:
    columns = [params, grads, ms, vs]
    if amsgrad and max_vs:
        columns.append(max_vs)
    options = {"lr": lr, "beta1": beta1, "beta2": beta2, "weight_decay": weight_decay, "eps": eps}
    scaling = {"grad_scale": grad_scale, "found_inf": found_inf}
    for count, *state in zip(steps_before, *columns, strict=True):
        _adam_step(torch._fused_adam_, state, count, **options, **scaling, amsgrad=amsgrad, maximize=maximize)


@model("aclnnFusedSgd")
def fused_sgd(
    params: list[Tensor],
    grads: list[Tensor],
    velocities: list[Tensor] | None,
    grad_scale: Tensor | None,
    weight_decay: float,
    momentum: float,
    lr: float,
    dampening: float,
    nesterov: bool,
    maximize: bool,
    is_first_step: bool,
) -> None:
    for index, (param, grad) in enumerate(zip(params, grads, strict=True)):
        direction = wide(grad)
        if grad_scale is not None:
            direction = direction / float(grad_scale)
            grad.copy_(direction)
        direction = torch.add(-direction if maximize else direction, param, alpha=weight_decay)
        if velocities:
            velocity = direction if is_first_step else momentum * wide(velocities[index]) + (1 - dampening) * direction
            velocities[index].copy_(velocity)
            direction = direction + momentum * velocity if nesterov else velocity
        param.sub_(direction, alpha=lr)


@model("aclnnForeachNonFiniteCheckAndUnscale")
def unscale(grads: list[Tensor], found_inf: Tensor, inverse_scale: Tensor) -> None:
    torch._amp_foreach_non_finite_check_and_unscale_(grads, found_inf, inverse_scale)


@model("aclnnAmpUpdateScale")
def update_scale(
    scale: Tensor, good_steps: Tensor, found_inf: Tensor, growth: float, backoff: float, interval: int, *outputs: Tensor
) -> tuple[Tensor, Tensor]:
    restarted = torch.zeros_like(good_steps)
    if found_inf:
        return scale * backoff, restarted
    if good_steps + 1 != interval:
        return scale, good_steps + 1
    grown = scale * growth
    return grown if grown.isfinite() else scale, restarted
