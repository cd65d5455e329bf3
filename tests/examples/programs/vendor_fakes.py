"""Prints, as JSON, what torch_npu's own ops give: really, and traced before and after `register_vendor_fakes`."""

import json

import torch
import torch_npu
from torch._subclasses import FakeTensorMode

import npu_ops
from opspec.sim import session


def signatures(device):
    x, gamma = (torch.empty(shape, dtype=torch.float16, device=device) for shape in ((2, 4, 16), (4, 16)))
    wide, stats = (torch.empty(shape, device=device) for shape in ((2, 4, 16), (2, 1, 1)))
    # The kernel would refuse the mean that the vendor allocates for a gamma of two axes, whose shape is the point here.
    with session.record(values=False, refusals=False):
        results = {
            "npu_deep_norm_backward": torch_npu.npu_deep_norm_backward(x, x, x, gamma, stats, stats),
            "npu_add_layer_norm": torch_npu.npu_add_layer_norm(x, wide, wide[0], wide[0]),
        }
    return {op: [f"{y.dtype}{list(y.shape)}" for y in outputs] for op, outputs in results.items()}


def traced():
    with FakeTensorMode():
        fake = signatures("npu")
    return {"fake": fake, "meta": signatures("meta")}


report = {"real": signatures("npu"), "before": traced()}
report |= {"registered": npu_ops.register_vendor_fakes(), "after": traced(), "real after": signatures("npu")}
print(json.dumps(report))
