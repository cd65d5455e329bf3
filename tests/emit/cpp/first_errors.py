"""Runs under the simulator. Prints the error that the C++ and the contract each give for every faulty call."""

import itertools
import json
import sys

import torch
import torch_npu  # noqa: F401

import npu_ops
from npu_ops.runtime.pytorch.device import describe


def kind_of(error):
    cause = getattr(error, "cause", error)  # the contract wraps the errors of rules
    if isinstance(cause, IndexError):
        return "index"
    if isinstance(cause, ValueError | ZeroDivisionError):
        return "value"
    return str(cause).partition("\n")[0]


x = torch.empty(2, device="npu")
op = npu_ops.OPS["ordered"]
rows = []
for which in range(int(sys.argv[1])):
    for a, b, c in itertools.product((9, 0), (0, 1), (-1, 1)):
        if (a, b, c) == (0, 1, 1):
            continue  # nothing is wrong with it
        args = [x, which, [1], a, b, c]
        try:
            op.overload(*args)
            compiled = "no error"
        except Exception as error:
            compiled = kind_of(error)
        contract = kind_of(op.contract.plan(npu_ops.Env(), *map(describe, args)).error)
        rows.append([which, a, b, c, compiled, contract])
print(json.dumps(rows))
