import pytest
import torch

from tests.sim.models.harness import case, check, launches, randn, table, torch_npu

test_like_the_cpu = table(
    case("aclnnInplaceZero", lambda x: x.zero_(), randn(3, 4)),
    case("aclnnInplaceOne", lambda x: torch.ones(2, 3, device=x.device), randn(3, 4)),
    case("aclnnInplaceFillScalar", lambda x: x.fill_(2.5), randn(3, 4)),
    case("aclnnInplaceCopy", lambda x, y: x.t().copy_(y), randn(3, 4), randn(3)),
    case("ZerosLike", lambda x: x.zero_(), randn(3, 4), jit=True),
    case("Cast", lambda x: x.half(), randn(3, 4), jit=True),
)


@launches("aclnnCast")
@pytest.mark.parametrize("dtype", [torch.float16, torch.int32, torch.bool], ids=str)
def test_cast(dtype):
    check(lambda x: torch_npu.npu_dtype_cast(x, dtype), 3 * randn(3, 4), oracle=lambda x: x.to(dtype))
