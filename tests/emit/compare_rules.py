"""Runs under the simulator. Prints each call for which a rule's C++ and its Python disagree, then the totals."""

import collections
import random
import sys

import torch
import torch_npu  # noqa: F401

import npu_ops
from npu_ops.runtime.contracts.errors import CheckError
from npu_ops.runtime.contracts.run import Run
from npu_ops.runtime.pytorch.device import describe


def outcome(function, *args):
    """The probe op raises with the rule's value as its message."""
    try:
        function(*args)
    except IndexError:
        return "index error"
    except (ValueError, ZeroDivisionError):
        return "value error"
    except (CheckError, RuntimeError) as error:
        return str(error).partition("\n")[0]


rng = random.Random(1)
tensors = [
    torch.empty(shape, dtype=dtype, device="npu")
    for shape in ([], [3], [2, 0], [4, 1, 5])
    for dtype in (torch.half, torch.int32)
]
images = torch.empty([2, 3, 4, 5], device="npu")
tensors += [images, images.permute(0, 3, 1, 2), images[1:, :, ::2], images[:, :1].expand(2, 3, 4, 5)]
tensors += [torch.empty([3, 4], device="npu").t(), torch.empty([2, 3, 1, 2, 4], device="npu").permute(0, 4, 1, 2, 3)]
ORDERS = [torch.contiguous_format, torch.channels_last, torch.channels_last_3d, torch.preserve_format]
probe = npu_ops.OPS["probe"]
totals = collections.Counter()
for which in range(int(sys.argv[1])):
    for _ in range(12):
        args = [
            rng.choice(tensors),
            rng.randint(-4, 4),
            rng.randint(-7, 7),
            rng.choice([0.0, -1.5, 2.25, 1e-3]),
            rng.random() < 0.5,
        ]
        args += [
            [rng.randint(-3, 5) for _ in range(rng.randint(0, 7))],
            rng.choice([None, -2, 3]),
            rng.choice(["fast", "x", "快aÉ"]),
            [rng.randint(-3, 5) for _ in range(rng.randint(0, 5))],
            rng.choice(ORDERS),
            which,
        ]
        compiled = outcome(probe.overload, *args)
        python = outcome(probe.contract.op_api, Run(npu_ops.Env()), *map(describe, args))
        if compiled == python:
            totals["values" if python.startswith("=") else "errors"] += 1
        else:
            print("differs:", which, [describe(arg) for arg in args], compiled, python)
print(dict(totals))
