"""What the native stand-in sends to the simulated device, and the values in it.

A request is a line of fields, of which the first is its kind. An aclnn call then has the kernel's name, the JSON of
each argument, two flags and an address; an aclop call is one JSON object. Strings and numbers in JSON are the hex of
their bytes in C.
"""

import json
import struct
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from typing import TypedDict

from opspec.runtime.backports import StrEnum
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
_SCALAR_CODES = {"float64": "d", "int64": "q"}  # the usual ones, which need no torch
_ARRAY_TYPES = {"int[]": "q", "float[]": "f", "bool[]": "?"}


class RequestKind(StrEnum):
    CHECK = "check"  # would the kernel take this call?
    RUN = "run"
    ACCEPTED = "accepted"  # run a call that a check has accepted
    REFUSED = "refused"  # record a call that a check has refused
    ACLOP = "aclop"


class Precedent(IntEnum):
    """Which later launches a kernel is sure to accept, having accepted one. The stand-in does not ask about those."""

    NONE = 0
    SAME_ARGUMENTS = 1
    SAME_TYPES = 2


class SentValue(TypedDict, total=False):
    """An argument. Its other keys depend on its `kind`, which is a prototype's type or "register" for bare bytes."""

    kind: str
    bytes: str
    items: list["SentValue | None"]
    dtype: int
    format: int
    shape: str
    strides: str
    storage: str  # the storage's shape
    address: int
    room: int  # the bytes of device memory at the address
    offset: int


class SentAttribute(TypedDict):
    name: str
    value: SentValue


class SentCall(TypedDict, total=False):
    kind: str  # "aclnn" or "aclop"
    name: str
    # An aclnn call:
    arguments: list[SentValue | None]
    complete: bool  # whether the caller passed just the declared arguments
    cached: bool
    workspace: int
    # An aclop call:
    inputs: list[SentValue | None]
    outputs: list[SentValue | None]
    attributes: list[SentAttribute]


def read_call(kind: RequestKind, fields: Sequence[bytes]) -> SentCall:
    if kind is RequestKind.ACLOP:
        call: SentCall = json.loads(fields[0])
        return {**call, "name": decode_text(call["name"])}
    name, *arguments, complete, cached, workspace = fields
    return {
        "kind": "aclnn",
        "name": name.decode(),
        "arguments": json.loads(b"[%b]" % b",".join(arguments)),
        "complete": complete == b"1",
        "cached": cached == b"1",
        "workspace": int(workspace or 0),
    }


def typed(sent: SentValue | None, kind: str) -> SentValue | None:
    """The bare bytes of a register take the type that is declared for them."""
    return {**sent, "kind": kind} if sent is not None and sent["kind"] == "register" else sent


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
        data = bytes.fromhex(sent["bytes"])
        code = _SCALAR_CODES.get(dtype)
        return ScalarArg((struct.unpack(code, data) if code else memory.elements(data, dtype))[0], dtype)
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
    return _tensor_of(
        sent.get("address", 0),
        sent.get("offset", 0),
        sent["shape"],
        sent.get("strides"),
        sent["dtype"],
        sent["format"],
        sent.get("bytes"),
    )


@lru_cache(maxsize=256)
def _tensor_of(
    address: int, offset: int, shape: str, strides: str | None, dtype: int, format: int, content: str | None
) -> TensorArg:
    """Each is asked for again as its launch is checked, recorded and computed."""
    sizes = decode_sizes(shape)
    return TensorArg(
        address=address,
        offset=offset,
        shape=sizes,
        strides=contiguous_strides(sizes) if strides is None else decode_sizes(strides),
        dtype=dtype_name(dtype),
        format=format_name(format),
        value=None if content is None else memory.elements(bytes.fromhex(content), dtype_name(dtype)),
    )


@lru_cache(maxsize=4096)
def decode_sizes(encoded: str) -> tuple[int, ...]:
    return tuple(size for (size,) in struct.iter_unpack("q", bytes.fromhex(encoded)))
