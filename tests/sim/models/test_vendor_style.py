"""Tests written with torch_npu.testing, as Huawei's and their users' are, on tensors in each common format."""

import importlib

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from tests.sim.models.harness import launches, torch_npu

NCHW, ND, NC1HWC0, FRACTAL_NZ = 0, 2, 3, 29


def vendor(module):
    return importlib.import_module(f"torch_npu.testing.{module}")


def arithmetic(x, y):
    x[1:] += y[1:]
    return torch.cat([x * y, F.relu(x - y)], 1).amax(2)


@launches("aclnnMul Mul Identity")
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32])
def test_an_internal_format_takes_the_aclop_route(dtype):
    torch_npu.npu.config.allow_internal_format = True
    np.random.seed(0)
    try:
        for layout in (NCHW, ND, NC1HWC0, FRACTAL_NZ):
            pairs = [vendor("common_utils").create_common_tensor([dtype, layout, (2, 3, 4, 5)], -9, 9) for _ in "xy"]
            on_cpu, on_npu = zip(*pairs, strict=True)
            assert layout in (NCHW, ND) or torch_npu.get_npu_format(on_npu[0]) == layout
            vendor("testcase").TestCase().assertRtolEqual(arithmetic(*on_cpu), arithmetic(*on_npu))
    finally:
        torch_npu.npu.config.allow_internal_format = False


@launches("aclnnFusedInferAttentionScoreV3")
def test_an_unwanted_lse_may_have_the_dtype_of_the_query():
    x = torch.randn(1, 2, 16, 32).half()
    out = [torch.empty_like(x).npu(), torch.empty(1).half().npu()]
    torch_npu.npu_fused_infer_attention_score.out(*[x.npu()] * 3, num_heads=2, input_layout="BNSD", out=out)
    expected = F.scaled_dot_product_attention(*[x.float()] * 3, scale=1).half()
    vendor("testcase").TestCase().assertRtolEqual(expected, out[0])
