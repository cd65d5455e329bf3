import math

import pytest
import torch

from tests.sim.models.harness import case, launches, rand, randn, table, torch_npu

ADAM = {"lr": 0.1, "betas": (0.6, 0.8), "eps": 0.01, "weight_decay": 0.3}
SGD = {"lr": 0.1, "momentum": 0.7, "weight_decay": 0.3}


def trained(optimizer, **options):
    def function(params, grads):
        stepper = optimizer(params, **options)
        for step in (3, -1, 0.1):
            for param, grad in zip(params, grads, strict=True):
                param.grad = grad * step + param
            stepper.step()
        return params

    return function


def steps(kernels, optimizer, mode, soc="A2", **options):
    """The oracle is the CPU's loop over single tensors."""
    state = [randn(3, 4), randn(5)], [randn(3, 4), randn(5)]
    oracle = trained(optimizer, foreach=False, **options)
    return case(kernels, trained(optimizer, **{mode: True}, **options), *state, oracle=oracle, soc=soc)


def apply_adam(nesterov):
    def function(param, m, v, grad):
        return torch_npu.npu_apply_adam(0.3, 0.5, 0.1, 0.6, 0.8, 0.01, grad, False, nesterov, out=(param, m, v))

    def oracle(param, m, v, grad):
        m, v = 0.6 * m + 0.4 * grad, 0.8 * v + 0.2 * grad**2
        direction = 0.6 * m + 0.4 * grad if nesterov else m
        return param - 0.1 * math.sqrt(1 - 0.5) / (1 - 0.3) * direction / (v.sqrt() + 0.01), m, v

    return function, randn(9), randn(9), rand(9), randn(9), oracle


def apply_adam_w(amsgrad):
    def function(param, m, v, grad, largest):
        numbers = (0.6**2, 0.8**2, 0.1, 0.3, 0.6, 0.8, 0.01)
        return torch_npu.npu_apply_adam_w(*numbers, grad, largest, amsgrad, amsgrad, out=(param, m, v))

    def oracle(param, m, v, grad, largest):
        optimizer = torch.optim.AdamW([param], amsgrad=amsgrad, maximize=amsgrad, **ADAM)
        optimizer.state[param] = {"step": torch.tensor(2.0), "exp_avg": m, "exp_avg_sq": v, "max_exp_avg_sq": largest}
        param.grad = grad
        optimizer.step()
        return param, m, v

    return function, randn(9), randn(9), rand(9), randn(9), rand(9), oracle


def applied(kernel, row, **device):
    *call, oracle = row
    return case(kernel, *call, oracle=oracle, **device)


test_like_the_cpu = table(
    steps("aclnnForeachLerpScalar aclnnForeachSqrt", torch.optim.Adam, "foreach", **ADAM),
    steps("aclnnApplyAdamWV2", torch.optim.AdamW, "fused", **ADAM),
    steps("aclnnApplyAdamWV2", torch.optim.AdamW, "fused", amsgrad=True, maximize=True, **ADAM),
    steps("aclnnFusedAdam", torch.optim.Adam, "fused", "950", **ADAM),
    steps("aclnnFusedAdam", torch.optim.Adam, "fused", "950", amsgrad=True, maximize=True, **ADAM),
    steps("aclnnFusedSgd", torch.optim.SGD, "fused", dampening=0.2, **SGD),
    steps("aclnnFusedSgd", torch.optim.SGD, "fused", nesterov=True, maximize=True, **SGD),
    *[applied("aclnnApplyAdam", apply_adam(nesterov), soc="950") for nesterov in (False, True)],
    *[applied("aclnnApplyAdamW", apply_adam_w(amsgrad), soc="950") for amsgrad in (False, True)],
)


def unscaled(grads, found, inverse_scale):
    torch._amp_foreach_non_finite_check_and_unscale_(grads, found, inverse_scale)
    return grads, found


def updated_scale(scale, good_steps, found):
    return torch._amp_update_scale_(scale, good_steps, found, 3.0, 0.25, 4), good_steps


test_loss_scaling = table(
    *[
        case(
            "aclnnForeachNonFiniteCheckAndUnscale",
            unscaled,
            [randn(3), torch.tensor([1, last])],
            torch.zeros(1),
            rand(1),
        )
        for last in (2.0, math.inf)
    ],
    *[
        case(
            "aclnnAmpUpdateScale",
            updated_scale,
            torch.tensor([scale]),
            torch.tensor([good]).int(),
            torch.tensor([found]),
        )
        for scale, good, found in [(8.0, 1, 0.0), (8.0, 3, 0.0), (8.0, 3, 1.0), (3e38, 3, 0.0)]
    ],
)


@launches("aclnnForeachNonFiniteCheckAndUnscale")
def test_a_grad_scaler_skips_the_step_that_overflows():
    weight = torch.ones(2).npu().requires_grad_()
    optimizer = torch.optim.SGD([weight], lr=0.5)
    scaler = torch.amp.GradScaler("npu", init_scale=4.0)
    for factor in (math.inf, 3.0):
        optimizer.zero_grad()
        scaler.scale((weight * factor).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
    assert weight.tolist() == pytest.approx([-0.5, -0.5])
    assert scaler.get_scale() == 2.0
