"""What one run of an op did, and the named differences between two runs."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from ....target.formats import FORMATS
from ..common.compare import first_line
from ..common.devices import Simulator, storage
from ..common.form import Values
from ..device.launches import names_by_storage
from ..results import Watch


class FoundDifference(NamedTuple):
    name: str  # as a spec's `differences` lists it
    ours: str
    vendor: str


@dataclass
class Trace:
    given: Values = field(default_factory=dict)
    results: Values = field(default_factory=dict)
    launches: list[Any] = field(default_factory=list)
    error: str | None = None
    crashed: bool = False
    copies: dict[int, str] = field(default_factory=dict)  # by address, tensors that stand for an argument
    result_prefix: str = ""  # before a result's name, where an argument has the same

    @property
    def is_accepted(self) -> bool:
        """Whether the call returns, and no kernel's declaration refuses a launch."""
        return self.error is None and not any(launch.refused for launch in self.launches)

    def describe_launches(self) -> list[dict[str, str]]:
        """Each launch's facts by "slot aspect". A temporary tensor is named after where it first appears."""
        results = {self.result_prefix + name: value for name, value in self.results.items()}
        names = {address: owners[0] for address, owners in names_by_storage(self.given, results).items()}
        names = self.copies | names
        described = []
        for launch in self.launches:
            facts = {"refusal": "refused" if launch.refused else "accepted"}
            facts["caching"] = "cached" if launch.cached else "uncached"
            for slot, value in launch.args.items():
                facts |= _facts(launch.kernel, slot, value, names)
            described.append(facts)
        return described


@dataclass(frozen=True)
class Tracer:
    """Runs calls with the kernels' refusals off, so that launches can be compared on every SoC."""

    device: Simulator
    watch: Watch

    def run(self, key: str, given: Values, call: Callable[[], Values], models: bool = False) -> Trace:
        """`key` tells the call from all others. Without `models`, the kernels write nothing."""
        trace = Trace(given)
        try:
            with self.watch(key), self.device.record(values=False, refusals=False, models=models) as seen:
                trace.launches = seen if seen is not None else []
                trace.results = call()
        except Exception as error:
            trace.error, trace.crashed = first_line(error), isinstance(error, ChildProcessError)
        return trace


def _facts(kernel: str, slot: str, value: Any, names: dict[int, str]) -> dict[str, str]:
    if isinstance(value, tuple) and any(hasattr(item, "address") for item in value):
        items = [_facts(kernel, slot, item, names) for item in value]
        keys = dict.fromkeys(key for item in items for key in item)
        return {key: f"[{', '.join(item.get(key, '-') for item in items)}]" for key in keys}
    facts = {"presence": "absent" if value is None else "present"}
    if hasattr(value, "address"):
        facts |= {"shape": str(list(value.shape)), "dtype": value.dtype}
        if value.value is not None:
            facts["value"] = str(list(value.value))
        elif 0 not in value.shape:
            strides = [stride for size, stride in zip(value.shape, value.strides, strict=True) if size > 1]
            facts |= {"strides": f"{strides} from {value.offset}", "format": value.format}
            facts["identity"] = names.setdefault(value.address, f"the temporary {kernel}.{slot}")
    elif hasattr(value, "dtype"):
        facts |= {"value": str(value.value), "dtype": value.dtype}
    elif value is not None:
        facts["value"] = str(value)
    return {f"{slot} {aspect}": text for aspect, text in facts.items()}


def differences(ours: Trace, vendor: Trace, outputs: Iterable[str]) -> Iterator[FoundDifference]:
    if vendor.crashed:
        yield FoundDifference("vendor crashes", ours.error or "returns", str(vendor.error))
    elif (ours.error is None) != (vendor.error is None):
        name = "only ours raises" if ours.error else "only vendor raises"
        yield FoundDifference(name, ours.error or "returns", vendor.error or "returns")
    elif ours.error is None:
        yield from _launch_differences(ours, vendor)
        for name in outputs:
            yield from _compare(f"output {name} ", _output_facts(ours, name), _output_facts(vendor, name))


def _launch_differences(ours: Trace, vendor: Trace) -> Iterator[FoundDifference]:
    kernels = [[launch.kernel for launch in trace.launches] for trace in (ours, vendor)]
    shown = [", ".join(names) or "no launch" for names in kernels]
    facts = [ours.describe_launches(), vendor.describe_launches()]
    pairs = _align(kernels, facts)
    extra = [name for index, name in enumerate(kernels[0]) if index not in pairs]
    missing = [name for index, name in enumerate(kernels[1]) if index not in pairs.values()]
    for name in dict.fromkeys(extra + missing):
        surplus = extra.count(name) - missing.count(name)
        yield FoundDifference(f"{'extra' if surplus > 0 else 'missing' if surplus else 'order of'} {name}", *shown)
    for mine, theirs in pairs.items():
        yield from _compare(f"{kernels[0][mine]} ", facts[0][mine], facts[1][theirs])


def _align(kernels: list[list[str]], facts: list[list[dict[str, str]]]) -> dict[int, int]:
    """Pairs equal launches first, so that one dropped cast does not make every later cast differ."""
    whole = [
        [(name, *fact.items()) for name, fact in zip(*side, strict=True)] for side in zip(kernels, facts, strict=True)
    ]
    if kernels[0] == kernels[1]:
        return {index: index for index in range(len(kernels[0]))}
    pairs: dict[int, int] = {}
    for _, a, a_end, b, b_end in difflib.SequenceMatcher(None, whole[0], whole[1], autojunk=False).get_opcodes():
        by_name = difflib.SequenceMatcher(None, kernels[0][a:a_end], kernels[1][b:b_end], autojunk=False)
        for i, j, count in by_name.get_matching_blocks():
            pairs |= {a + i + step: b + j + step for step in range(count)}
    return pairs


def _output_facts(trace: Trace, name: str) -> dict[str, str]:
    tensor = trace.results[name]
    if not isinstance(tensor, torch.Tensor):
        return {"presence": "absent"}
    facts = {"presence": "present", "shape": str(list(tensor.shape)), "dtype": str(tensor.dtype).removeprefix("torch.")}
    if tensor.numel() and tensor.device.type == "npu":
        code = torch.ops.npu.get_npu_format(tensor)
        facts["strides"] = str([stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1])
        facts["format"] = next((name for name, known in FORMATS.items() if known.code == code), str(code))
        facts["identity"] = names_by_storage(trace.given).get(storage(tensor), ["a new tensor"])[0]
    return facts


def _compare(prefix: str, ours: dict[str, str], vendor: dict[str, str]) -> Iterator[FoundDifference]:
    for key in dict.fromkeys([*ours, *vendor]):
        slot, _, aspect = key.rpartition(" ")
        # A presence that only one side states is that of a slot which the other lacks.
        mine, theirs = (facts.get(key, "absent" if aspect == "presence" else None) for facts in (ours, vendor))
        shape = f"{slot} shape".lstrip()
        follows_from_shape = aspect == "strides" and ours.get(shape) != vendor.get(shape)
        if mine is not None and theirs is not None and mine != theirs and not follows_from_shape:
            yield FoundDifference(prefix + key, mine, theirs)
