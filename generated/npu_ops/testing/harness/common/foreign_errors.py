"""Tells apart errors of torch, torch_npu and C++ code that have no type of their own.

This is the only place where the harness depends on the words of such a message.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

_TRIPPED = re.compile(
    r"is invalid for input of size|negative dimension|must match the (existing )?size|permute\("
    r"|does not support automatic differentiation|ArrayRef: invalid (index|slice)"
)


def needs_aclop(error: Exception) -> bool:
    """torch_npu's dispatcher found no aclop on this SoC for one of ATen's own ops."""
    return "only support aclnn operator" in str(error)


def lacks_a_kernel(error: Exception, hidden: Iterable[str]) -> bool:
    """An op needs one of the hidden kernels, or falls back to something that cannot run here."""
    words = (*hidden, "the simulator cannot compute", "not in libopapi.so")
    return needs_aclop(error) or any(each in str(error) for each in words)


def failure_of_a_model(error: Exception) -> bool:
    """The simulator says that a kernel's model has raised."""
    return re.search(r"the model of \w+ (failed with|leaves out) ", str(error)) is not None


def is_refused_by_a_meta(error: Exception | None) -> bool:
    """A contract has asked torch what an ATen op gives, and that has raised."""
    return re.search(r"aten\.\S+ refuses its arguments", str(error)) is not None


def has_no_tensor_argument(error: Exception | str) -> bool:
    """With only empty lists of tensors, torch's dispatcher refuses a call before the op sees it."""
    return "There were no tensor arguments" in str(error)


def lacks_hand_written_code(error: Exception) -> bool:
    """The extension has no way to reach the vendor's code for this route."""
    return isinstance(error, NotImplementedError) and "hand-written" in str(error)


def lacks_meta_kernel(error: Exception) -> bool:
    return isinstance(error, NotImplementedError) and "Meta" in str(error)


def stubbed_function(message: str) -> str | None:
    """What a team's library called and has only a stub for, such as a device kernel. The words are stubs.cpp's."""
    found = re.search(r"the library calls `(.+)`, which neither it nor the simulator has", message)
    return found[1] if found else None


def is_internal_assertion(message: str) -> bool:
    return "INTERNAL ASSERT FAILED" in message


def is_from_tensor_arithmetic(message: str) -> bool:
    """The error is one of ATen's views, allocation, broadcasting or autograd, and so no check of an adapter's."""
    return _TRIPPED.search(message) is not None


def kernel_lacking_dtype(error: BaseException | None) -> str | None:
    """The kernel that the simulator refused because this SoC lacks a dtype that others have, as the 310P bfloat16."""
    while error is not None:
        if refusal := re.search(r"(aclnn\w+) does not take \w+ for \w+ on ", str(error)):
            return refusal[1]
        error = error.__context__
    return None
