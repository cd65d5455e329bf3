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
    made("aclnnLinspace", torch.linspace, -3.7, 9.2, 7, dtype=torch.int32),
    made("aclnnLogSpace", torch.logspace, -1, 2, 5, 3.0),
)


@launches("aclnnCast")
@pytest.mark.parametrize("dtype", [torch.float16, torch.int32, torch.bool, torch.complex64], ids=str)
def test_cast(dtype):
    check(lambda x: torch_npu.npu_dtype_cast(x, dtype), X, oracle=lambda x: x.to(dtype))


@launches("aclnnCast")
def test_nan_is_cast_to_integer_zero():
    assert torch_npu.npu_dtype_cast(torch.tensor([torch.nan, -2.5]).npu(), torch.int32).tolist() == [0, -2]


@launches("aclnnCast", soc="950")
@pytest.mark.parametrize(
    ("name", "rounded"),
    [
        ("hifloat8", [0.3125, -1.25, 2.5, 5.5]),
        ("float4_e2m1fn_x2", [0.5, -1.5, 3.0, 6.0]),
        ("float4_e1m2fn_x2", [0.25, -1.25, 1.75, 1.75]),
    ],
)
def test_cast_through_a_dtype_that_torch_lacks(name, rounded):
    dtype = getattr(torch_npu, name)
    narrow = torch_npu.npu_dtype_cast(torch.tensor([0.3, -1.3, 2.6, 5.4]).npu(), dtype)
    assert torch_npu.npu_dtype_cast(narrow, torch.float32, dtype).tolist() == rounded


@launches("aclnnCast", soc="950")
def test_cast_packs_int4_and_leaves_out_overflow():
    values = torch.tensor([1, -8, 7, -1], dtype=torch.int32).npu()
    assert torch_npu.npu_dtype_cast(values, torch_npu.int4).cpu().view(torch.uint8).tolist() == [0x81, 0xF7]
    with pytest.raises(RuntimeError, match="leaves out values that int4 cannot hold"):
        torch_npu.npu_dtype_cast(values + 1, torch_npu.int4).cpu()


@launches("aclnnSleep", soc="950")
def test_sleep_needs_a_positive_time():
    torch.npu._sleep(1000)
    torch.npu.synchronize()
    with pytest.raises(RuntimeError, match="positive"):
        torch.npu._sleep(0)
        torch.npu.synchronize()
