"""Match the stand-in's description of a call with the kernel's parameters."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from opspec.sim import memory
from opspec.sim.codes import dtype_name, format_name
from opspec.sim.kernels import Kernel, Param
from opspec.sim.records import ScalarArg, TensorArg, contiguous_strides

Json = dict[str, Any]

_NUMBERS = {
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
_ARRAYS = {"int[]": "q", "float[]": "f", "bool[]": "?"}

# aclop has one kind of integer attribute and one kind of float attribute.
_ATTRIBUTE_KINDS = {"double": "float"} | {name: "int64_t" for name in _NUMBERS if "int" in name}


@dataclass
class Call:
    """A launch's arguments by name, and the first way in which they do not fit the declaration."""

    name: str
    args: dict[str, object] = field(default_factory=dict)
    fault: str | None = None

    def reject(self, fault: str) -> None:
        self.fault = self.fault or fault

    def bind(self, param: Param, given: Json | None, kind: str) -> None:
        if given is not None and given["kind"] == "register":
            given = {**given, "kind": kind}
        self.args[param.name] = _decode(given)
        if given is None:
            if not param.optional:
                self.reject(f"`{param.name}` is required, but the launch does not give it")
        elif given["kind"] != kind:
            self.reject(f"`{param.name}` is declared as {param.type}, but got {given['kind']}")
        elif stray := [item for item in given.get("items", ()) if item and item["kind"] != kind.removesuffix("[]")]:
            self.reject(f"`{param.name}` is declared as {param.type}, but holds {stray[0]['kind']}")


def text(encoded: str) -> str:
    return bytes.fromhex(encoded).decode(errors="replace")


def letters(kernel: Kernel) -> str:
    """Tells the stand-in where each aclnn argument arrives: as a handle, an integer, a float or a string."""
    special = {"float": "f", "double": "f", "char*": "s"}
    return "".join(special.get(param.type, "i" if param.type in _NUMBERS else "h") for param in kernel.params)


def read(described: Json, kernel: Kernel | None) -> Call:
    call = Call(text(described["name"]))
    if described["kind"] == "aclop":
        _read_aclop(call, described, kernel)
    elif kernel is None:
        call.args = _numbered("arg", described["arguments"])
    else:
        for param, given in zip(kernel.params, described["arguments"], strict=True):
            call.bind(param, given, param.type)
        if not described["complete"]:
            call.reject(f"the launch does not pass the {len(kernel.params)} declared arguments with their types")
    return call


def for_model(call: Call, kernel: Kernel) -> dict[str, object]:
    """The arguments as torch code takes them."""

    def convert(name: str, value: object) -> object:
        if isinstance(value, tuple):
            return [convert(f"{name}[{index}]", item) for index, item in enumerate(value)]
        if isinstance(value, TensorArg):
            return memory.view(name, value, aclop=not kernel.name.startswith("aclnn"))
        return value.value if isinstance(value, ScalarArg) else value

    args = {param.name: convert(param.name, call.args[param.name]) for param in kernel.params}
    for param in kernel.params:
        if param.type == "dtype" and (name := args[param.name]) is not None:
            args[param.name] = None if name == "undefined" else memory.torch_dtype(str(name))
    return args


def _read_aclop(call: Call, described: Json, kernel: Kernel | None) -> None:
    attributes = {text(name): value for name, value in described["attributes"]}
    if kernel is None:
        call.args = _numbered("input", described["inputs"]) | _numbered("output", described["outputs"])
    else:
        tensors = [param for param in kernel.params if param.type in ("Tensor", "Tensor[]")]
        _bind_operands(call, "input", [param for param in tensors if param.role != "out"], described["inputs"])
        read = {param.name: call.args[param.name] for param in tensors if param.role == "inout"}
        _bind_operands(call, "output", [param for param in tensors if param.role != "in"], described["outputs"])
        if moved := [name for name, tensor in read.items() if call.args[name] != tensor]:
            call.reject(f"`{moved[0]}` is updated in place, but its input and its output are different tensors")
        for param in kernel.params:
            if param not in tensors:
                call.bind(param, attributes.pop(param.name, None), _ATTRIBUTE_KINDS.get(param.type, param.type))
        # A leading underscore marks a hint to CANN's scheduler, which any kernel may get.
        if stray := [name for name in attributes if not name.startswith("_")]:
            call.reject(f"it has no attribute `{stray[0]}`")
    call.args |= {name: _decode(value) for name, value in attributes.items()}


def _bind_operands(call: Call, side: str, params: Sequence[Param], given: list[Json | None]) -> None:
    lists = sum(param.type == "Tensor[]" for param in params)
    length = max(len(given) - (len(params) - lists), 0) // max(lists, 1)
    rest = list(given)
    for param in params:
        if param.type == "Tensor[]":
            call.bind(param, {"kind": param.type, "items": rest[:length]}, param.type)
            del rest[:length]
        else:
            call.bind(param, rest.pop(0) if rest else None, param.type)
    if rest:
        call.reject(f"it takes {len(given) - len(rest)} {side}s, but got {len(given)}")
        call.args |= _numbered(side, rest, start=len(given) - len(rest))


def _numbered(prefix: str, given: list[Json | None], start: int = 0) -> dict[str, object]:
    return {f"{prefix}{index}": _decode(item) for index, item in enumerate(given, start)}


def _decode(given: Json | None) -> object:
    if given is None:
        return None
    kind = given["kind"]
    data = bytes.fromhex(given.get("bytes", ""))
    if kind == "Tensor":
        shape, dtype = _array("q", given["shape"]), dtype_name(given["dtype"])
        return TensorArg(
            address=given.get("address", 0),
            offset=given.get("offset", 0),
            shape=shape,
            strides=_array("q", given["strides"]) if "strides" in given else contiguous_strides(shape),
            dtype=dtype,
            format=format_name(given["format"]),
            value=memory.elements(data, dtype) if "bytes" in given else None,
        )
    if kind == "Scalar":
        dtype = dtype_name(given["dtype"])
        return ScalarArg(memory.elements(data, dtype)[0], dtype)
    if kind in _NUMBERS:
        (number,) = struct.unpack_from(_NUMBERS[kind], data)
        return dtype_name(number) if kind == "dtype" else number
    if kind in _ARRAYS:
        return _array(_ARRAYS[kind], given["bytes"])
    if kind == "char*":
        return text(given["bytes"])
    return tuple(map(_decode, given["items"])) if "items" in given else kind


def _array(code: str, encoded: str) -> tuple[Any, ...]:
    return tuple(item for (item,) in struct.iter_unpack(code, bytes.fromhex(encoded)))
