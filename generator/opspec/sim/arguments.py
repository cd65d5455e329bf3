"""Matches the stand-in's description of a call with the kernel's parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from opspec.runtime.contracts.kinds import Role
from opspec.sim.kernels import ParamEntry
from opspec.sim.known import KnownKernel
from opspec.sim.prototypes import INTEGER_TYPES, TENSOR_TYPES
from opspec.sim.records import RecordedValue
from opspec.sim.requests import SentCall, SentValue, decode, decode_text, typed

# aclop has one kind of integer attribute and one kind of float attribute.
_ATTRIBUTE_KINDS = {"double": "float"} | dict.fromkeys(INTEGER_TYPES, "int64_t")


@dataclass
class BoundCall:
    """A launch's arguments by name, and the first way in which they do not fit the declaration."""

    name: str
    args: dict[str, RecordedValue] = field(default_factory=dict)
    sent: dict[str, SentValue | None] = field(default_factory=dict)
    fault: str | None = None

    def reject(self, fault: str) -> None:
        if self.fault is None:
            self.fault = fault

    def bind(self, param: ParamEntry, sent: SentValue | None, kind: str) -> None:
        """Gives the parameter its argument, which should be of this kind."""
        sent = self.sent[param.name] = typed(sent, kind)
        self.args[param.name] = decode(sent)
        if fault := _mismatch(param, sent, kind):
            self.reject(fault)


def _mismatch(param: ParamEntry, sent: SentValue | None, kind: str) -> str | None:
    if sent is None:
        return None if param.optional else f"`{param.name}` is required, but the launch does not give it"
    if sent["kind"] != kind:
        return f"`{param.name}` is declared as {param.type}, but got {sent['kind']}"
    for item in sent.get("items", []):
        if item is not None and item["kind"] != kind.removesuffix("[]"):
            return f"`{param.name}` is declared as {param.type}, but holds {item['kind']}"
    return None


def bind_call(sent: SentCall, kernel: KnownKernel | None) -> BoundCall:
    """The arguments of a kernel that is not declared are named by their positions."""
    call = BoundCall(sent["name"])
    if sent["kind"] == "aclop":
        _bind_aclop(call, sent, kernel)
    elif kernel is None:
        call.args = _numbered("arg", sent["arguments"])
    else:
        for param, argument in zip(kernel.params, sent["arguments"], strict=True):
            call.bind(param, argument, param.type)
        if not sent["complete"]:
            call.reject(incomplete_call(len(kernel.params)))
    return call


def incomplete_call(declared: int) -> str:
    """The fault of a launch whose arguments do not end where the declaration's do."""
    return f"the launch does not pass the {declared} declared arguments with their types"


def _bind_aclop(call: BoundCall, sent: SentCall, kernel: KnownKernel | None) -> None:
    attributes = {decode_text(attribute["name"]): attribute["value"] for attribute in sent["attributes"]}
    if kernel is None:
        call.args = _numbered("input", sent["inputs"]) | _numbered("output", sent["outputs"])
    else:
        _bind_tensors(call, [param for param in kernel.params if param.type in TENSOR_TYPES], sent)
        for param in kernel.params:
            if param.type not in TENSOR_TYPES:
                call.bind(param, attributes.pop(param.name, None), _ATTRIBUTE_KINDS.get(param.type, param.type))
        for name in attributes:
            # A leading underscore marks a hint to CANN's scheduler, which any kernel may get.
            if not name.startswith("_"):
                call.reject(f"it has no attribute `{name}`")
    call.args |= {name: decode(value) for name, value in attributes.items()}


def _bind_tensors(call: BoundCall, params: Sequence[ParamEntry], sent: SentCall) -> None:
    """A tensor that is updated in place is both an input and an output."""
    _bind_operands(call, "input", [param for param in params if param.role != Role.OUT], sent["inputs"])
    as_inputs = {param.name: call.args[param.name] for param in params if param.role == Role.INOUT}
    _bind_operands(call, "output", [param for param in params if param.role != Role.IN], sent["outputs"])
    for name, tensor in as_inputs.items():
        if call.args[name] != tensor:
            call.reject(f"`{name}` is updated in place, but its input and its output are different tensors")


def _bind_operands(call: BoundCall, side: str, params: Sequence[ParamEntry], sent: list[SentValue | None]) -> None:
    """aclop passes tensors in one flat list. Those that single parameters leave are shared equally among the lists."""
    lists = [param for param in params if param.type == "Tensor[]"]
    spare = max(len(sent) - (len(params) - len(lists)), 0)
    rest = list(sent)
    for param in params:
        if param.type == "Tensor[]":
            length = spare // len(lists)
            call.bind(param, {"kind": param.type, "items": rest[:length]}, param.type)
            del rest[:length]
        else:
            call.bind(param, rest.pop(0) if rest else None, param.type)
    if rest:
        taken = len(sent) - len(rest)
        call.reject(f"it takes {taken} {side}s, but got {len(sent)}")
        call.args |= _numbered(side, rest, start=taken)


def _numbered(prefix: str, sent: list[SentValue | None], start: int = 0) -> dict[str, RecordedValue]:
    return {f"{prefix}{index}": decode(value) for index, value in enumerate(sent, start)}
