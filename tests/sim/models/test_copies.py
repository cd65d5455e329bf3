import pytest
import torch

from tests.sim.models.harness import case, check, launches, randn, table, torch_npu

X = 3 * randn(3, 4)


def made(kernel, factory, *args, **options):
    return case(kernel, lambda x: factory(*args, device=x.device, **options), X)


test_like_the_cpu = table(
    case("aclnnInplaceZero", lambda x: x.zero_(), X),
    case("aclnnInplaceFillScalar", lambda x: x.fill_(2.5), X),
    case("aclnnInplaceFillTensor", lambda x, value: x.fill_(value), X, torch.tensor(7)),
    case("aclnnInplaceFillDiagonal", lambda x: x.fill_diagonal_(9, wrap=True), randn(7, 3)),
    case("aclnnInplaceCopy", lambda x, y: x.t().copy_(y), X, randn(3)),
    case("aclnnInplaceCopy", lambda x, y: x.copy_(y), X.int(), 5 * randn(4)),
    case("aclnnNpuFormatCast", lambda x: torch_npu.npu_format_cast(x, 29), X.half(), oracle=lambda x: x, soc="950"),
    case("ZerosLike", lambda x: x.zero_(), X, jit=True),
    case("Cast", lambda x: x.half(), X, jit=True),
    made("aclnnInplaceOne", torch.ones, 2, 3),
    made("aclnnEye", torch.eye, 3, 5),
    made("aclnnArange", torch.arange, 2, 11, 3),
    made("aclnnArange", torch.arange, 2**60, 2**60 + 3),
    made("aclnnArange", torch.arange, 1, -1, -0.3, dtype=torch.float16),
    made("aclnnRange", torch.range, 1, 4, 0.5),
    made("aclnnLinspace", torch.linspace, -1, 5, 7),
    made("aclnnLinspace", torch.linspace, 0, 10, 4, dtype=torch.int32),
    made("aclnnLogSpace", torch.logspace, -1, 2, 5, 3.0),
)


@launches("aclnnCast")
@pytest.mark.parametrize("dtype", [torch.float16, torch.int32, torch.bool, torch.complex64], ids=str)
def test_cast(dtype):
    check(lambda x: torch_npu.npu_dtype_cast(x, dtype), X, oracle=lambda x: x.to(dtype))


@launches("aclnnCast")
def test_nan_is_cast_to_integer_zero():
    assert torch_npu.npu_dtype_cast(torch.tensor([torch.nan, -2.5]).npu(), torch.int32).tolist() == [0, -2]


@launches("aclnnSleep", soc="950")
def test_sleep_needs_a_positive_time():
    torch.npu._sleep(1000)
    torch.npu.synchronize()
    with pytest.raises(RuntimeError, match="positive"):
        torch.npu._sleep(0)
        torch.npu.synchronize()
