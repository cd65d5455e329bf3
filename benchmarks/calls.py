"""Time per call of fakes and references. It runs under `opspec sim`, in the catalogue's project."""

from __future__ import annotations

from typing import Any

import torch
import torch_npu  # noqa: F401
from measure import per_call, row
from torch._subclasses.fake_tensor import FakeTensorMode

import npu_ops


def arguments(device: str) -> dict[str, tuple[Any, ...]]:
    x, gamma, stats, q = (torch.empty(shape, device=device) for shape in [(2, 4, 8), (8,), (2, 4, 1), (1, 2, 2, 8)])
    return {
        "npu_deep_norm_backward": (x, x, x, gamma, stats, stats, 0.3),
        "npu_add_layer_norm": (x, x, gamma, gamma),
        "npu_rotary_mul_backward": (q, q, q, q),
    }


def pair(name: str) -> tuple[Any, Any]:
    op = npu_ops.OPS[name]
    return op.overload, getattr(getattr(torch.ops, op.contract.vendor), name).default


def compare(work: str, ours: Any, other: Any, args: tuple[Any, ...], target: float, calls: int) -> None:
    times = per_call(lambda: ours(*args), lambda: other(*args), calls)
    row(work, times["ours"], times["other"], target)


def fakes() -> None:
    for name in ("npu_deep_norm_backward", "npu_add_layer_norm", "npu_rotary_mul_backward"):
        with FakeTensorMode() as mode:
            mode.cache_enabled = False  # the cache would answer in place of either kernel
            compare(f"Fake of `{name}`, against the vendor's meta", *pair(name), arguments("npu")[name], 1, calls=20)
        compare("The same on meta tensors", *pair(name), arguments("meta")[name], 1, calls=100)


def reference() -> None:
    op = npu_ops.OPS["npu_add_layer_norm"]
    x, gamma = torch.randn(4096, 4096), torch.randn(4096)
    compare(
        "Reference of `npu_add_layer_norm`, 4096 x 4096, against its formula",
        op.overload,
        op.reference,
        (x, x, gamma, gamma),
        1.2,
        1,
    )


if __name__ == "__main__":
    fakes()
    reference()
