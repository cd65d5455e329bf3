"""The differences between two runs, under the names by which a spec declares them."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import auto
from typing import NamedTuple

import torch

from ....runtime.backports import StrEnum
from ....runtime.contracts.kinds import EXTRA_COPIES, LAUNCH_ORDER
from ....target.formats import FORMATS
from ..common.recorded import RecordedLaunch, is_recorded_scalar, is_recorded_tensor, names_by_storage, storage
from ..common.tensors import effective_strides
from .traces import CallTrace

ONLY_OURS_RAISES = "only ours raises"
_TEMPORARY = "the temporary "
# What torch_npu's `copy_` launches, with JIT compilation off and on. `Identity` undoes an internal format.
_COPY_KERNELS = (
    "aclnnInplaceCopy",
    "Identity",
    "Transpose",
    "ViewCopy",
    "AsStrided",
    "StridedSlice",
    "Slice",
    "BroadcastTo",
)


class Aspect(StrEnum):
    """In what a launch, one of its arguments, or an output can differ."""

    REFUSAL = auto()
    CACHING = auto()
    PRESENCE = auto()
    LENGTH = auto()
    SHAPE = auto()
    DTYPE = auto()
    VALUE = auto()
    STRIDES = auto()
    FORMAT = auto()
    IDENTITY = auto()


@dataclass(frozen=True)
class FoundDifference:
    name: str  # as a spec's `differences` lists it
    ours: str
    vendor: str
    aspect: Aspect | None = None  # if the two have a launch or an output in common, and that differs
    cause: str = ""  # the name that stands for it and all the call's others, if they have one cause


class _Topic(NamedTuple):
    slot: str  # the kernel's parameter; empty for a whole launch, or for an output
    aspect: Aspect


_Facts = dict[_Topic, str]


def differences(ours: CallTrace, vendor: CallTrace, outputs: Iterable[str]) -> list[FoundDifference]:
    found = list(_differences(ours, vendor, outputs))
    if found and _come_from_copies(found, ours):
        return [replace(each, cause=EXTRA_COPIES) for each in found]
    if found and _come_from_order(found, ours, vendor):
        return [replace(each, cause=LAUNCH_ORDER) for each in found]
    return found


def _come_from_copies(found: list[FoundDifference], ours: CallTrace) -> bool:
    """A copy has other memory and another layout than its source, and may be paired with a copy of the vendor's."""
    copies = [each for each in found if each.name in {f"extra {kernel}" for kernel in _COPY_KERNELS}]
    if not copies:
        # torch_npu copies a contiguous tensor with no launch where JIT compilation is on.
        overlaps = any(len(owners) > 1 for owners in names_by_storage(ours.given).values())
        return overlaps and all(each.aspect is Aspect.IDENTITY and each.ours.startswith(_TEMPORARY) for each in found)
    of_copy = (Aspect.IDENTITY, Aspect.STRIDES, Aspect.FORMAT)
    return all(each in copies or each.aspect in of_copy or each.name.split()[0] in _COPY_KERNELS for each in found)


def _come_from_order(found: list[FoundDifference], ours: CallTrace, vendor: CallTrace) -> bool:
    """Whether each launch has its like on the other side, which reads what the like launches have written."""
    if ours.error or vendor.error or any(each.name.startswith(("output ", "generator ")) for each in found):
        return False
    return _data_flow(ours) == _data_flow(vendor)


def _data_flow(trace: CallTrace) -> Counter[int]:
    """The launches in no order. A tensor is known by the launch that first had it, and so by all that led to that."""
    names = _owners(trace)
    flow: Counter[int] = Counter()
    for launch in trace.launches:
        known = dict(names)
        fingerprint = hash((launch.kernel, *_launch_facts(launch, names).items()))
        names |= {address: f"{name} {fingerprint}" for address, name in names.items() if address not in known}
        flow[fingerprint] += 1
    return flow


def _owners(trace: CallTrace) -> dict[int, str]:
    """By address, the argument or the result whose memory it is."""
    results = {trace.result_prefix + name: value for name, value in trace.results.items()}
    return trace.copies | {address: owners[0] for address, owners in names_by_storage(trace.given, results).items()}


def _differences(ours: CallTrace, vendor: CallTrace, outputs: Iterable[str]) -> Iterator[FoundDifference]:
    if vendor.crashed:
        yield FoundDifference("vendor crashes", ours.ending, vendor.ending)
    elif (ours.error is None) != (vendor.error is None):
        yield FoundDifference(ONLY_OURS_RAISES if ours.error else "only vendor raises", ours.ending, vendor.ending)
    elif ours.error is None:
        yield from _launch_differences(_Launches.of(ours), _Launches.of(vendor))
        for name in outputs:
            mine, theirs = (
                _output_facts(trace.results[name], names_by_storage(trace.given)) for trace in (ours, vendor)
            )
            yield from _compare(f"output {name}", _as_topics(mine), _as_topics(theirs))
        for name, state in ours.generators.items():
            if state != vendor.generators[name]:
                yield FoundDifference("generator state", f"leaves {name} at {state}", f"at {vendor.generators[name]}")


@dataclass(frozen=True)
class _Launches:
    kernels: list[str]
    facts: list[_Facts]

    @staticmethod
    def of(trace: CallTrace) -> _Launches:
        names = _owners(trace)
        facts = [_launch_facts(launch, names) for launch in trace.launches]
        return _Launches([launch.kernel for launch in trace.launches], facts)

    def whole(self) -> list[Hashable]:
        return [(kernel, *facts.items()) for kernel, facts in zip(self.kernels, self.facts, strict=True)]

    def __str__(self) -> str:
        return ", ".join(self.kernels) or "no launch"


def _launch_differences(ours: _Launches, vendor: _Launches) -> Iterator[FoundDifference]:
    pairs = _align(ours, vendor)
    extra = [name for index, name in enumerate(ours.kernels) if index not in pairs]
    missing = [name for index, name in enumerate(vendor.kernels) if index not in pairs.values()]
    for name in dict.fromkeys(extra + missing):
        if extra.count(name) > missing.count(name):
            how = "extra"
        elif extra.count(name) < missing.count(name):
            how = "missing"
        else:
            how = "order of"
        yield FoundDifference(f"{how} {name}", str(ours), str(vendor))
    for mine, theirs in pairs.items():
        yield from _compare(ours.kernels[mine], ours.facts[mine], vendor.facts[theirs])


def _align(ours: _Launches, vendor: _Launches) -> dict[int, int]:
    """Pairs equal launches first, so that one dropped cast does not make every later cast differ."""
    if ours.kernels == vendor.kernels:
        return {index: index for index in range(len(ours.kernels))}
    pairs: dict[int, int] = {}
    exact = difflib.SequenceMatcher(None, ours.whole(), vendor.whole(), autojunk=False)
    for _, our_start, our_end, their_start, their_end in exact.get_opcodes():
        mine, theirs = ours.kernels[our_start:our_end], vendor.kernels[their_start:their_end]
        for block in difflib.SequenceMatcher(None, mine, theirs, autojunk=False).get_matching_blocks():
            for step in range(block.size):
                pairs[our_start + block.a + step] = their_start + block.b + step
    return pairs


def _launch_facts(launch: RecordedLaunch, names: dict[int, str]) -> _Facts:
    """A temporary tensor is added to `names`, named after where it first appears."""
    facts = {
        _Topic("", Aspect.REFUSAL): "refused" if launch.refused else "accepted",
        _Topic("", Aspect.CACHING): "cached" if launch.cached else "uncached",
    }
    if launch.workspace in names:
        facts[_Topic("workspace", Aspect.PRESENCE)] = "present"
        facts[_Topic("workspace", Aspect.IDENTITY)] = names[launch.workspace]
    for slot, value in launch.args.items():
        for aspect, text in _argument_facts(f"{launch.kernel}.{slot}", value, names).items():
            facts[_Topic(slot, aspect)] = text
    return facts


def _argument_facts(place: str, value: object, names: dict[int, str]) -> dict[Aspect, str]:
    if isinstance(value, tuple) and any(map(is_recorded_tensor, value)):
        return _of_list([_argument_facts(place, item, names) for item in value])
    if value is None:
        return {Aspect.PRESENCE: "absent"}
    facts = {Aspect.PRESENCE: "present"}
    if is_recorded_tensor(value):
        facts |= {Aspect.SHAPE: str(list(value.shape)), Aspect.DTYPE: value.dtype}
        if value.value is not None:
            facts[Aspect.VALUE] = str(list(value.value))
        elif 0 not in value.shape:
            facts[Aspect.STRIDES] = f"{effective_strides(value.shape, value.strides)} from {value.offset}"
            facts[Aspect.FORMAT] = value.format
            facts[Aspect.IDENTITY] = names.setdefault(value.address, _TEMPORARY + place)
    elif is_recorded_scalar(value):
        facts |= {Aspect.VALUE: str(value.value), Aspect.DTYPE: value.dtype}
    else:
        facts[Aspect.VALUE] = str(value)
    return facts


def _of_list(items: list[dict[Aspect, str]]) -> dict[Aspect, str]:
    aspects = dict.fromkeys(aspect for item in items for aspect in item)
    return {aspect: f"[{', '.join(item.get(aspect, '-') for item in items)}]" for aspect in aspects}


def _as_topics(facts: dict[Aspect, str]) -> _Facts:
    return {_Topic("", aspect): text for aspect, text in facts.items()}


def _output_facts(tensor: object, arguments: dict[int, list[str]]) -> dict[Aspect, str]:
    """`arguments` has the names of those at each address."""
    if isinstance(tensor, list):
        items = _of_list([_output_facts(item, arguments) for item in tensor])
        return items | {Aspect.PRESENCE: "present", Aspect.LENGTH: str(len(tensor))}
    if tensor is None:
        return {Aspect.PRESENCE: "absent"}
    if not isinstance(tensor, torch.Tensor):
        return {Aspect.PRESENCE: "present", Aspect.VALUE: repr(tensor)}
    facts = {
        Aspect.PRESENCE: "present",
        Aspect.SHAPE: str(list(tensor.shape)),
        Aspect.DTYPE: str(tensor.dtype).removeprefix("torch."),
    }
    if tensor.numel() and tensor.device.type == "npu":
        code = torch.ops.npu.get_npu_format(tensor)
        facts[Aspect.STRIDES] = str(effective_strides(tensor.shape, tensor.stride()))
        facts[Aspect.FORMAT] = next((name for name, known in FORMATS.items() if known.code == code), str(code))
        facts[Aspect.IDENTITY] = arguments.get(storage(tensor), ["a new tensor"])[0]
    return facts


def _compare(subject: str, ours: _Facts, vendor: _Facts) -> Iterator[FoundDifference]:
    length = _Topic("", Aspect.LENGTH)
    # Lists of two lengths differ in all else too.
    has_other_length = length in ours and length in vendor and ours[length] != vendor[length]
    for topic in [length] if has_other_length else ours | vendor:
        # A presence that only one side states is that of a slot which the other lacks.
        unstated = "absent" if topic.aspect is Aspect.PRESENCE else None
        mine, theirs = ours.get(topic, unstated), vendor.get(topic, unstated)
        if mine is None or theirs is None or mine == theirs:
            continue
        shape = _Topic(topic.slot, Aspect.SHAPE)
        follows_from_shape = topic.aspect is Aspect.STRIDES and ours.get(shape) != vendor.get(shape)
        if not follows_from_shape:
            name = " ".join(filter(None, (subject, topic.slot, topic.aspect)))
            yield FoundDifference(name, mine, theirs, topic.aspect)
