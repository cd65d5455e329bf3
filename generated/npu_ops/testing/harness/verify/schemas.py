"""Finds torch_npu's op, or another library's, for one of ours, and compares the two schemas."""

from __future__ import annotations

import keyword
from collections.abc import Iterator
from typing import Any

import torch

from ..against import Against
from ..common.form import FormUnderTest, Values, default_of, find_overload
from .differences import FoundDifference

_RUNS_ON_NPU = ("PrivateUse1", "CompositeImplicitAutograd", "CompositeExplicitAutograd")
_SAME_NAMES = (("self", "input"), ("from_", "from"))  # ours, and the vendor's


def counterpart(form: FormUnderTest) -> Counterpart | None:
    """torch_npu's op."""
    return counterpart_in(form.contract.vendor, form)


def counterpart_in(namespace: str, form: FormUnderTest, against: Against | None = None) -> Counterpart | None:
    """None also for an op with no kernel for the NPU, which torch_npu would run on the CPU."""
    overload = find_overload(namespace, form.name)
    if overload is None:
        overload = _under_another_name(namespace, form)
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    if overload is None or not any(has_kernel(overload.name(), key) for key in _RUNS_ON_NPU):
        return None
    return Counterpart(form, overload, against)


def _under_another_name(namespace: str, form: FormUnderTest) -> Any:
    packet = getattr(getattr(torch.ops, namespace), form.name.partition(".")[0], None)
    for name in packet.overloads() if packet is not None else ():
        overload = getattr(packet, name)
        is_alike = not any(Counterpart(form, overload).signature_differences())
        if is_alike and torch._C._dispatch_has_kernel(overload.name()):
            return overload
    return None


class Counterpart:
    """The vendor's op, which takes the arguments as ours does wherever the schemas differ."""

    is_torch_op = True

    def __init__(self, form: FormUnderTest, overload: Any, against: Against | None = None) -> None:
        self.against = against  # the library that it is in, unless that is torch_npu
        self._overload = overload
        # The registered schema has a SymInt for each int result, so that it can be traced. The op table does not.
        self._schema = torch._C.parse_schema(form.contract.schema)
        self._targets = form.target_names
        self._outputs = form.contract.output_names
        self._theirs = {slot.name: slot for slot in overload._schema.arguments}
        self._mutated = [declared.name for declared in form.contract.inputs if declared.mutated and declared.keyword]
        self._listed: list[str] = []  # our arguments that the vendor takes as one list
        self._names = self._pair_names()

    def _pair_names(self) -> dict[str, str]:
        """The vendor's name for each of our arguments that it has."""
        ours = [slot.name for slot in self._schema.arguments]
        names = {name: name for name in ours if name in self._theirs}
        # The wheel registers `self` as `input`.
        if "self" in ours and "self" not in names and "input" in self._theirs and "input" not in names:
            names["self"] = "input"
        # It names out= targets otherwise, and registers several as one list.
        targets = [name for name in self._mutated if name not in names]
        slots = [slot for slot in self._theirs.values() if slot.kwarg_only and slot.name not in ours]
        slots = [slot for slot in slots if "Tensor" in str(slot.type) and not slot.has_default_value()]
        if len(slots) == 1 and isinstance(slots[0].type, torch.ListType) and targets:
            self._listed = targets
            names |= dict.fromkeys(targets, slots[0].name)
        else:
            names |= {name: slot.name for name, slot in zip(targets, slots, strict=False)}
        for name, theirs in zip(ours, self._theirs, strict=False):
            if name not in names and theirs not in names.values():
                names[name] = theirs
        return names

    @property
    def spelling(self) -> str:
        """How a script calls it."""
        namespace, name, overload = str(self._overload).split(".")
        packet = f"torch.ops.{namespace}.{name}"
        if keyword.iskeyword(overload):
            return f"getattr({packet}, {overload!r})"
        return packet if overload == "default" and namespace != "aten" else f"{packet}.{overload}"

    @property
    def slots(self) -> list[Any]:
        """The arguments of its schema."""
        return list(self._theirs.values())

    def renamed(self, given: Values) -> Values:
        """Our arguments, under the vendor's names."""
        renamed = {self._names[name]: value for name, value in given.items() if name in self._names}
        if self._listed:
            renamed[self._names[self._listed[0]]] = [given[name] for name in self._listed]
        return renamed

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        renamed = self.renamed(dict(zip((slot.name for slot in self._schema.arguments), args, strict=False)) | kwargs)
        positional = []
        for slot in self._theirs.values():
            if slot.kwarg_only or slot.name not in renamed:
                break
            positional.append(renamed.pop(slot.name))
        return self._overload(*positional, **renamed)

    def needs_no_meta(self) -> bool:
        """torch itself fakes an op that only writes to its arguments, and cannot trace what is not its op at all."""
        return not self.is_torch_op or (self._overload._schema.is_mutable and not self._overload._schema.returns)

    def has_autocast(self) -> bool:
        return torch._C._dispatch_has_kernel_for_dispatch_key(self._overload.name(), "AutocastPrivateUse1")

    def differences(self) -> Iterator[FoundDifference]:
        ours, theirs = self._schema, self._overload._schema
        if ours.overload_name != theirs.overload_name:
            yield FoundDifference("overload name", ours.overload_name or "default", theirs.overload_name or "default")
        yield from self.signature_differences()

    def signature_differences(self) -> Iterator[FoundDifference]:
        ours, theirs = self._schema, self._overload._schema
        yield from self._argument_differences()
        if self._listed:
            return  # Such an op returns the list, or nothing.
        if len(ours.returns) != len(theirs.returns):
            yield FoundDifference("result count", str(len(ours.returns)), str(len(theirs.returns)))
            return
        for name, mine, other in zip(self._outputs, ours.returns, theirs.returns, strict=False):
            if _type(mine) != _type(other):
                yield FoundDifference(f"result {name} type", _type(mine), _type(other))
            if mine.name != other.name and not self._targets:
                yield FoundDifference(f"result {name} name", mine.name or "unnamed", other.name or "unnamed")

    def _argument_differences(self) -> Iterator[FoundDifference]:
        ours = {slot.name: slot for slot in self._schema.arguments}
        for name in ours:
            if name not in self._names:
                yield FoundDifference(f"argument {name} presence", "present", "absent")
        for name in self._theirs:
            if name not in self._names.values():
                yield FoundDifference(f"argument {name} presence", "absent", "present")

        # Places are counted among the arguments that both have, so that one that is missing does not move the rest.
        shared = [name for name in ours if name in self._names and name not in self._listed]
        order = [name for name in self._theirs if name in {self._names[mine] for mine in shared}]
        for position, name in enumerate(shared):
            mine, other = ours[name], self._theirs[self._names[name]]
            is_alias = (name, other.name) in _SAME_NAMES or name in self._mutated
            aspects = {
                "name": (name, name if is_alias else other.name),
                "position": (str(position), str(order.index(other.name))),
                "type": (_type(mine), _type(other)),
                "default": (default_of(mine), default_of(other)),
                "keyword": (_passing(mine), _passing(other)),
            }
            # Ours annotate every mutation, and the vendor's only some.
            if other.is_write and not mine.is_write:
                aspects["mutation"] = ("read", "written")
            for aspect, (left, right) in aspects.items():
                if left != right:
                    yield FoundDifference(f"argument {name} {aspect}", left, right)


def _type(slot: Any) -> str:
    """`type` would give SymInt and ScalarType as int."""
    text = str(slot.real_type.str())
    return f"{text} of {slot.N}" if slot.N else text


def _passing(slot: Any) -> str:
    return "keyword-only" if slot.kwarg_only else "positional"
