"""Runs under the simulator. Prints what the C++ and the contract give at the limits, and for `number - tensor`."""

import json

import torch
import torch_npu  # noqa: F401

import npu_ops
from npu_ops.runtime.pytorch.device import describe

TOP = 2**63 - 1
CALLS = [
    *[(0, a, b) for a, b in [(TOP, 0), (TOP, 1), (-TOP, -2)]],
    *[(1, a, b) for a, b in [(-TOP, 1), (-TOP, 2)]],
    *[(2, a, b) for a, b in [(2**31, 2**31), (2**32, 2**31)]],
    *[(3, a, 0) for a in (-TOP, -TOP - 1)],
    *[(4, a, b) for a, b in [(TOP, TOP), (2**20, 2**21)]],
    *[(5, a, b) for a, b in [(32768, 32768), (32768, 32769)]],
    *[(6, a, b) for a, b in [(65535, 1), (65535, 2)]],
    *[(7, a, 0) for a in (65536, 65537, 0)],
    (8, 66, 0),
    (9, TOP - 2, TOP),
    (10, -TOP - 1, 3),
]


def on_device(*args):
    try:
        npu_ops.OPS["edge"].overload(*args)
    except ValueError:
        return "refused"
    except RuntimeError as error:
        return str(error).partition("\n")[0]


def by_contract(*args):
    error = str(npu_ops.OPS["edge"].contract.plan(npu_ops.Env(), *map(describe, args)).error)
    return "refused" if "cannot be evaluated" in error else error


empty = torch.empty(0, device="npu")
found = {
    "device": [on_device(empty, *call) for call in CALLS],
    "contract": [by_contract(empty, *call) for call in CALLS],
}

for jit in (False, True):
    torch.npu.set_compile_mode(jit_compile=jit)
    for dtype in (torch.float32, torch.float16, torch.int32):
        for number in (3, 0.5):
            x = torch.tensor([1, 2, 4], dtype=dtype)
            plan = npu_ops.OPS["flipped"].contract.plan(npu_ops.Env(), describe(x), number)
            assert plan.error is None, plan.error
            results = torch.ops.npu_ops.flipped(x.npu(), number)
            torch.testing.assert_close([result.cpu() for result in results], [number - x, number / x])
torch.npu.set_compile_mode(jit_compile=False)
x = torch.tensor([1.0, 2.0, 4.0]).npu().requires_grad_()
sum(torch.ops.npu_ops.flipped(x, 4.0)).sum().backward()
found["gradient"] = x.grad.cpu().tolist()
print(json.dumps(found))
