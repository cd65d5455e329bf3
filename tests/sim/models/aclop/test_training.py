import pytest
import torch

from tests.sim.models.harness import case, launches, rand, randn, table, torch_npu
from tests.sim.models.nn.test_optimizers import applied, apply_adam, apply_adam_w


def bert_adam(mode):
    def function(param, m, v, grad):
        return torch_npu.npu_bert_apply_adam(0.1, 0.6, 0.8, 0.01, grad, 1.0, 4.0, 0.3, 0.05, mode, out=(param, m, v))

    def oracle(param, m, v, grad):
        grad, step = (grad, 0.05) if mode else (grad / 4, 0.1)
        m, v = 0.6 * m + 0.4 * grad, 0.8 * v + 0.2 * grad**2
        return param * (1 - 0.1 * 0.3) - step * m / (v.sqrt() + 0.01), m, v

    return case("ApplyAdamV2", function, randn(9), randn(9), rand(9), randn(9), oracle=oracle)


test_steps = table(
    applied("ApplyAdamD", apply_adam(nesterov=True)),
    applied("ApplyAdamW", apply_adam_w(amsgrad=True)),
    bert_adam(0),
    bert_adam(1),
)


@launches(
    "NPUAllocFloatStatus NPUGetFloatStatusV2 NPUClearFloatStatusV2 NPUGetFloatDebugStatus NPUClearFloatDebugStatus"
)
def test_no_overflow_is_flagged():
    flags = torch_npu.npu_alloc_float_status(torch.ones(1).npu())
    assert flags.tolist() == [0] * 8
    for mode in (0, 1):
        torch_npu.npu_clear_float_status(flags, mode)
        assert torch_npu.npu_get_float_status(flags, mode).tolist() == [0] * 8


@launches("NPUGetFloatStatus NPUClearFloatStatus", soc="910A")
def test_the_910a_writes_its_flags_to_the_tensor_that_it_is_given():
    assert torch_npu.npu_get_float_status(torch.ones(8).npu()).tolist() == [0] * 8
    assert torch_npu.npu_clear_float_status(torch.ones(8).npu()).tolist() == [0] * 8


@launches("IFMR")
@pytest.mark.parametrize(
    ("with_offset", "steps", "offset"), [(False, range(-127, 128), 0), (True, range(-55, 201), -73)]
)
def test_the_search_finds_the_step_of_data_that_is_quantized_already(with_offset, steps, offset):
    data = torch.tensor(steps) * 0.5
    counts = data.histc(1024).cumsum(0).int()
    tensors = [each.npu() for each in (data, data.min(), data.max(), counts)]
    found = torch_npu.npu_ifmr(*tensors, 0.999999, 0.999999, 0.7, 1.3, 0.01, with_offset)
    assert found[0].item() == pytest.approx(0.5, rel=2e-3)
    assert found[1].item() == offset
