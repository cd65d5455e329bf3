"""The switches of torch and torch_npu that rules can read, as `options.<name>`."""

from typing import NamedTuple


class Option(NamedTuple):
    default: bool
    doc: str
    cpp: str  # the C++ that reads it


OPTIONS = {
    "deterministic": Option(
        default=False,
        doc="`torch.use_deterministic_algorithms` is on",
        cpp="at::globalContext().deterministicAlgorithms()",
    ),
    "internal_formats": Option(
        default=False,
        doc="`torch.npu.config.allow_internal_format` is on",
        cpp="opspec::allows_internal_formats()",
    ),
    "conv_hf32": Option(
        default=True,
        doc="`torch.npu.conv.allow_hf32` is on",
        cpp="at_npu::native::env::IsAllowConvHF32()",
    ),
    "matmul_hf32": Option(
        default=False,
        doc="`torch.npu.matmul.allow_hf32` is on",
        cpp="at_npu::native::env::IsAllowMatmulHF32()",
    ),
    "compatible": Option(
        default=False,
        doc="`torch.npu.use_compatible_impl` is on",
        cpp="at_npu::native::env::CheckCompatibleImpl()",
    ),
    "capturing": Option(
        default=False,
        doc="the current stream is being captured into a graph",
        cpp="opspec::is_capturing()",
    ),
}
DEFAULT_OPTIONS = frozenset(name for name, option in OPTIONS.items() if option.default)
