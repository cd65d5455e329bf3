"""Optimizer steps, overflow flags, and the search for a quantization's scale."""

import torch
from torch import Tensor

from opspec.sim.modelling import InOut, Out, model
from opspec.sim.models.computing import Results, updating
from opspec.sim.models.nn import optimizers
from opspec.sim.models.precision import wide

_INT8 = torch.iinfo(torch.int8)


@model("ApplyAdamD")
def apply_adam(
    var: InOut,
    m: InOut,
    v: InOut,
    beta1_power: Tensor,
    beta2_power: Tensor,
    lr: Tensor,
    beta1: Tensor,
    beta2: Tensor,
    epsilon: Tensor,
    grad: Tensor,
    *,
    use_locking: bool = False,
    use_nesterov: bool = False,
) -> None:
    numbers = (beta1_power, beta2_power, lr, beta1, beta2, epsilon)
    optimizers.apply_adam(var, m, v, *numbers, grad, use_locking, use_nesterov)


@model("ApplyAdamW")
def apply_adam_w(
    var: InOut,
    m: InOut,
    v: InOut,
    beta1_power: Tensor,
    beta2_power: Tensor,
    lr: Tensor,
    weight_decay: Tensor,
    beta1: Tensor,
    beta2: Tensor,
    epsilon: Tensor,
    grad: Tensor,
    max_v: Tensor | None,
    *,
    amsgrad: bool = False,
    maximize: bool = False,
) -> None:
    numbers = (beta1_power, beta2_power, lr, weight_decay, beta1, beta2, epsilon)
    optimizers.apply_adam_w(var, m, v, *numbers, grad, max_v, amsgrad, maximize)


@model("ApplyAdamV2")
def apply_bert_adam(
    var: InOut,
    m: InOut,
    v: InOut,
    lr: Tensor,
    beta1: Tensor,
    beta2: Tensor,
    epsilon: Tensor,
    grad: Tensor,
    max_grad_norm: Tensor,
    global_grad_norm: Tensor,
    weight_decay: Tensor,
    step_size: Tensor | None,
    *,
    adam_mode: str,
) -> None:
    """Adam with no correction of bias. Its own mode clips the gradient, and mBART's has a step size."""
    grad = wide(grad)
    if adam_mode == "adam" and 0 < float(max_grad_norm) < float(global_grad_norm):
        grad = grad * (float(max_grad_norm) / float(global_grad_norm))
    step = lr if adam_mode == "adam" or step_size is None else step_size
    with updating([var, m, v]) as (var, m, v):
        optimizers.advance_moments(m, v, grad, float(beta1), float(beta2))
        var -= float(step) * m / (v.sqrt() + float(epsilon)) + float(lr) * float(weight_decay) * var


_NEVER_SET = "No overflow sets the flags: the simulator's floats become infinite, and never saturate."


@model("NPUAllocFloatStatus")
def allocate_flags(flags: Out) -> None:
    flags.zero_()


@model("NPUGetFloatStatusV2", "NPUGetFloatDebugStatus", differs=_NEVER_SET)
def read_flags(flags: Out) -> None:
    flags.zero_()


@model("NPUGetFloatStatus", "NPUClearFloatStatus", differs=_NEVER_SET)
def clear_given_flags(flags: Tensor, y: Out) -> None:
    flags.zero_()
    y.zero_()


@model("NPUClearFloatStatusV2", "NPUClearFloatDebugStatus")
def clear_flags() -> None:
    """There is nothing to clear, since nothing sets the flags."""


@model("IFMR")
def search_scale(
    data: Tensor,
    lowest: Tensor,
    highest: Tensor,
    cumulative_counts: Tensor,
    scale: Out,
    offset: Out,
    *,
    min_percentile: float,
    max_percentile: float,
    search_range: list[float],
    search_step: float,
    with_offset: bool,
) -> Results:
    """Tries multiples of the histogram's upper percentile as the top of int8's range, for the least squared error."""
    data = wide(data)

    def percentile(share: float) -> float:
        below = (cumulative_counts / data.numel() < share).float().mean()
        return float(lowest) + float(below) * (float(highest) - float(lowest))

    bottom, top = percentile(1 - min_percentile), percentile(max_percentile)
    start, end = search_range
    factors = start + search_step * torch.arange(round((end - start) / search_step) + 1)
    if with_offset:
        scales = (factors * max(top, 0) - min(bottom, 0)) / (_INT8.max - _INT8.min)
        offsets = _INT8.min - (min(bottom, 0) / scales).round()
    else:
        scales = factors * max(top, abs(bottom)) / _INT8.max
        offsets = torch.zeros_like(scales)
    errors = [
        ((((data / step).round() + zero).clamp(_INT8.min, _INT8.max) - zero) * step - data).square().sum()
        for step, zero in zip(scales, offsets, strict=True)
    ]
    best = torch.stack(errors).argmin()
    return scales[best], offsets[best]
