"""What the native stand-in sends to the simulated device, and the values in it.

A request is JSON. Its names, strings and numbers are the hex of their bytes in C.
"""

import struct
from enum import StrEnum
from typing import TypedDict

from opspec.sim import memory
from opspec.sim.codes import dtype_name, format_name
from opspec.sim.records import RecordedValue, ScalarArg, TensorArg, contiguous_strides

# The types that are passed by value, each with its code in `struct`.
NUMBER_TYPES = {
    "bool": "?",
    "int8_t": "b",
    "uint8_t": "B",
    "int32_t": "i",
    "uint32_t": "I",
    "int64_t": "q",
    "uint64_t": "Q",
    "float": "f",
    "double": "d",
    "dtype": "i",
}
_ARRAY_TYPES = {"int[]": "q", "float[]": "f", "bool[]": "?"}


class RequestKind(StrEnum):
    CHECK = "check"  # would the kernel take this call?
    RUN = "run"
    REFUSED = "refused"  # record a call that a check has refused


class SentValue(TypedDict, total=False):
    """An argument. Its other keys depend on its `kind`, which is a prototype's type or "register" for bare bytes."""

    kind: str
    bytes: str
    items: list["SentValue | None"]
    dtype: int
    format: int
    shape: str
    strides: str
    address: int
    offset: int


class SentCall(TypedDict, total=False):
    kind: str  # "aclnn" or "aclop"
    name: str
    # An aclnn call:
    arguments: list[SentValue | None]
    complete: bool  # whether the caller passed just the declared arguments
    cached: bool
    # An aclop call:
    inputs: list[SentValue | None]
    outputs: list[SentValue | None]
    attributes: list[tuple[str, SentValue]]


class Request(TypedDict, total=False):
    kind: str
    call: SentCall
    reason: str  # why it was refused


def decode_text(encoded: str) -> str:
    return bytes.fromhex(encoded).decode(errors="replace")


def decode(sent: SentValue | None) -> RecordedValue:
    """The argument as a launch's record holds it. One that has no value, such as a stale handle, gives its kind."""
    if sent is None:
        return None
    kind = sent["kind"]
    if kind == "Tensor":
        return _tensor(sent)
    if kind == "Scalar":
        dtype = dtype_name(sent["dtype"])
        return ScalarArg(memory.elements(bytes.fromhex(sent["bytes"]), dtype)[0], dtype)
    if kind in NUMBER_TYPES:
        (number,) = struct.unpack_from(NUMBER_TYPES[kind], bytes.fromhex(sent["bytes"]))
        return dtype_name(number) if kind == "dtype" else number
    if kind in _ARRAY_TYPES:
        return tuple(item for (item,) in struct.iter_unpack(_ARRAY_TYPES[kind], bytes.fromhex(sent["bytes"])))
    if kind == "char*":
        return decode_text(sent["bytes"])
    if "items" in sent:
        return tuple(map(decode, sent["items"]))
    return kind


def _tensor(sent: SentValue) -> TensorArg:
    shape = _sizes(sent["shape"])
    dtype = dtype_name(sent["dtype"])
    return TensorArg(
        address=sent.get("address", 0),
        offset=sent.get("offset", 0),
        shape=shape,
        strides=_sizes(sent["strides"]) if "strides" in sent else contiguous_strides(shape),
        dtype=dtype,
        format=format_name(sent["format"]),
        value=memory.elements(bytes.fromhex(sent["bytes"]), dtype) if "bytes" in sent else None,
    )


def _sizes(encoded: str) -> tuple[int, ...]:
    return tuple(size for (size,) in struct.iter_unpack("q", bytes.fromhex(encoded)))
