"""The switches of torch and torch_npu that rules can read, as they are now. options.cpp is the extension's side."""

from __future__ import annotations

import sys

import torch

from ...target.options import DEFAULT_OPTIONS

# For each of torch_npu's options: its name there, and the value that turns it on.
_OF_TORCH_NPU = {
    "internal_formats": ("ALLOW_INTERNAL_FORMAT", b"enable"),
    "conv_hf32": ("ALLOW_CONV_HF32", b"enable"),
    "matmul_hf32": ("ALLOW_MATMUL_HF32", b"enable"),
    "compatible": ("TORCH_NPU_USE_COMPATIBLE_IMPL", b"1"),
}


def current_options() -> frozenset[str]:
    """Those that are on. Without torch_npu, its options have their defaults."""
    is_on = dict.fromkeys(DEFAULT_OPTIONS, True)
    is_on["deterministic"] = torch.are_deterministic_algorithms_enabled()
    if (torch_npu := sys.modules.get("torch_npu")) is not None:
        if torch_npu.npu.is_initialized():
            is_on["capturing"] = torch_npu.npu.is_current_stream_capturing()
            is_on["internal_formats"] = True  # by now torch_npu has turned it off, on the SoCs where it does
        for name, (key, on) in _OF_TORCH_NPU.items():
            if value := torch_npu._C._npu_getOption(key):
                is_on[name] = value == on
    return frozenset(name for name, on in is_on.items() if on)
