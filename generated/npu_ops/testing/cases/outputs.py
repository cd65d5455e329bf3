"""What a contract says of a call's results, taken tensor by tensor."""

from __future__ import annotations

import math

from ...runtime.contracts.contract import Contract
from ...runtime.contracts.results import tensors_of
from ...runtime.contracts.schema_types import BaseType
from ...runtime.contracts.signature import Output, OutputNumber, Outputs, Result


def tensor_outputs(outputs: Outputs) -> list[Output]:
    """The tensors that are present, those in lists included."""
    return [tensor for output in outputs for tensor in tensors_of(output)]


def holds_values(output: Result) -> bool:
    return isinstance(output, OutputNumber) or any(tensor.written for tensor in tensors_of(output))


def is_empty(output: Output) -> bool:
    """Whether it has no elements, whatever the inputs' values."""
    if not output.open_axes:
        return 0 in output.shape
    return any(size == 0 and axis not in output.open_axes for axis, size in enumerate(output.shape))


def most_elements(outputs: Outputs) -> int:
    return max((math.prod(output.shape) for output in tensor_outputs(outputs)), default=0)


def has_open_size(outputs: Outputs) -> bool:
    """Whether some size depends on the inputs' values."""
    return any(output.open_axes for output in tensor_outputs(outputs))


def is_unpredicted_number(output: Result) -> bool:
    return isinstance(output, OutputNumber) and output.value is None


def has_untraceable_number(contract: Contract, outputs: Outputs) -> bool:
    """Of the numbers that only the device knows, only an int can be a symbol."""
    pairs = zip(contract.output_types, outputs, strict=True)
    return any(
        is_unpredicted_number(each) and kind.base not in (BaseType.INT, BaseType.SYM_INT) for kind, each in pairs
    )


def needs_tracing(outputs: Outputs) -> bool:
    """Whether the fake must make up a symbol for some size or number."""
    return has_open_size(outputs) or any(map(is_unpredicted_number, outputs))
