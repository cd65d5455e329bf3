"""Sets the options of torch and torch_npu that an environment names, for real."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Iterator
from typing import NamedTuple

import torch

from ....runtime.contracts.contract import Contract
from ....target.env import Env


class _VendorOption(NamedTuple):
    key: str
    on: str
    off: str
    unset: str  # what torch_npu takes it for until it is set


VENDOR_OPTIONS = {
    "internal_formats": _VendorOption("ALLOW_INTERNAL_FORMAT", on="enable", off="disable", unset="enable"),
    "conv_hf32": _VendorOption("ALLOW_CONV_HF32", on="enable", off="disable", unset="enable"),
    "matmul_hf32": _VendorOption("ALLOW_MATMUL_HF32", on="enable", off="disable", unset="disable"),
    "compatible": _VendorOption("TORCH_NPU_USE_COMPATIBLE_IMPL", on="1", off="0", unset="0"),
}


@contextlib.contextmanager
def options_of(env: Env, contract: Contract) -> Iterator[None]:
    """Those that the contract reads or the environment switches. `capturing` is no setting, but a way to call."""
    with contextlib.ExitStack() as stack:
        for name in sorted({*contract.options, *(env.options ^ Env().options)}):
            if name == "deterministic":
                stack.enter_context(_deterministic(env.has_option(name)))
            elif name != "capturing":
                stack.enter_context(_vendor_option(VENDOR_OPTIONS[name], env.has_option(name)))
        yield


@contextlib.contextmanager
def _deterministic(is_on: bool) -> Iterator[None]:
    before = torch.are_deterministic_algorithms_enabled()
    torch._C._set_deterministic_algorithms(is_on)  # The public function imports inductor, which takes seconds.
    try:
        yield
    finally:
        torch._C._set_deterministic_algorithms(before)


@contextlib.contextmanager
def _vendor_option(option: _VendorOption, is_on: bool) -> Iterator[None]:
    native = importlib.import_module("torch_npu")._C
    before = (native._npu_getOption(option.key) or b"").decode() or option.unset
    native._npu_setOption({option.key: option.on if is_on else option.off})
    try:
        yield
    finally:
        native._npu_setOption({option.key: before})
