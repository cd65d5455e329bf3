"""Time per call of adapters, fakes and references. It runs under `opspec sim`, in the catalogue's project."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from typing import Any

import torch
import torch_npu  # noqa: F401
from measure import medians, row
from torch._subclasses.fake_tensor import FakeTensorMode

import npu_ops
from opspec.sim import session


def arguments(device: str, requires_grad: bool = False) -> dict[str, tuple[Any, ...]]:
    shapes = [(2, 4, 8), (8,), (2, 4, 1), (4,), (1, 2, 2, 8)]
    x, gamma, stats, channels, q = (torch.empty(shape, device=device, requires_grad=requires_grad) for shape in shapes)
    return {
        "npu_deep_norm_backward": (x, x, x, gamma, stats, stats, 0.3),
        "native_batch_norm_backward": (x, x, *[channels] * 5, True, 1e-5, [True] * 3),
        "npu_add_layer_norm": (x, x, gamma, gamma),
        "npu_rotary_mul_backward": (q, q, q, q),
        "batch_norm_stats": (x, 1e-5),
    }


def pair(name: str) -> tuple[Any, Any]:
    op = npu_ops.OPS[name]
    return op.overload, getattr(getattr(torch.ops, op.contract.vendor), name).default


def compare(work: str, ours: Any, other: Any, args: tuple[Any, ...], target: float | None, calls: int = 300) -> None:
    def timed(function: Callable[..., Any]) -> float:
        torch.npu.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            function(*args)
        return (time.perf_counter() - start) / calls

    times = medians({"ours": lambda: timed(ours), "other": lambda: timed(other)}, 41)
    row(work, times["ours"], times["other"], target)


def adapters() -> None:
    with session.idle():
        for label, context, target in (
            ("below Autograd", torch._C._AutoDispatchBelowAutograd, 1.05),
            ("full call", contextlib.nullcontext, None),
        ):
            for name, args in arguments("npu").items():
                with context():
                    compare(f"`{name}`, {label}, against the vendor's", *pair(name), args, target)
        name = "npu_add_layer_norm"
        compare(
            f"`{name}`, recording for autograd, against the vendor's", *pair(name), arguments("npu", True)[name], None
        )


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
    adapters()
    fakes()
    reference()
