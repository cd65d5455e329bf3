"""PyTorch's own sample inputs, for an ATen op whose spec does not say what to test it with."""

from __future__ import annotations

import contextlib
import functools
import importlib
import itertools
import random
from collections.abc import Iterator
from typing import Any

import torch

from ....runtime.contracts.calls import Sample, conform
from ....runtime.contracts.contract import Contract
from ....runtime.contracts.kinds import FormKind
from ....runtime.contracts.placement import Arrangement
from ....runtime.contracts.schema_types import BaseType
from ....target.dtypes import find_dtype
from ...cases.case import MAX_ELEMENTS
from ...cases.changes import fitting_layout, with_tensors_changed
from ...cases.picks import states_domain

_SAMPLED_DTYPES = (torch.float32, torch.float16, torch.bfloat16, torch.int32, torch.int64, torch.bool)
MAX_SAMPLES = 24  # for each dtype
_SEED_OF_EACH_SAMPLE = 1234  # as in PyTorch's own tests


def applies(contract: Contract) -> bool:
    return contract.vendor == "aten" and not states_domain(contract)


@functools.cache
def _database() -> dict[str, list[Any]]:
    """PyTorch's OpInfo records by ATen name. Importing them takes seconds."""
    found: dict[str, list[Any]] = {}
    for info in importlib.import_module("torch.testing._internal.common_methods_invocations").op_db:
        for name in dict.fromkeys([info.aten_name, info.name.rpartition(".")[2], info.name.replace(".", "_")]):
            found.setdefault(name, []).append(info)
    return found


def known_calls(contract: Contract) -> list[list[Any]]:
    """The samples that fit the schema, without out= targets."""
    found = []
    name = contract.name.partition(".")[0]
    for sample in _samples(name.removesuffix("_") if contract.kind is FormKind.INPLACE else name):
        with contextlib.suppress(ValueError):
            found.append(_bind(contract, [sample.input, *sample.args], sample.kwargs))
    found[1::3] = [[with_tensors_changed(arg, _strided) for arg in args] for args in found[1::3]]
    return found


def _strided(tensor: Sample) -> Sample:
    return tensor.changed(layout=fitting_layout(tensor.shape, Arrangement.STRIDED))


@functools.cache
def _samples(name: str) -> list[Any]:
    found: list[Any] = []
    for info, dtype in itertools.product(_database().get(name, ()), _SAMPLED_DTYPES):
        if dtype in info.supported_dtypes("cpu"):
            found += itertools.islice(_samples_of(info, dtype), MAX_SAMPLES)
    return found


def _samples_of(info: Any, dtype: torch.dtype) -> Iterator[Any]:
    """`info.sample_inputs` gives these too, but spends far longer in searching the stack for a running unit test."""
    _seed(0)
    samples = iter(info.sample_inputs_func(info, "cpu", dtype, False))
    _seed(_SEED_OF_EACH_SAMPLE)
    for sample in samples:
        yield sample
        _seed(_SEED_OF_EACH_SAMPLE)


def _seed(seed: int) -> None:
    torch.default_generator.manual_seed(seed)
    random.seed(seed)
    importlib.import_module("numpy.random").seed(seed)


def _bind(contract: Contract, args: list[Any], kwargs: dict[str, Any]) -> list[Any]:
    inputs = [declared for declared in contract.inputs if not declared.target]
    given = dict(zip((declared.name for declared in inputs), args, strict=False)) | kwargs
    if len(given) != len(args) + len(kwargs) or given.keys() - {declared.name for declared in inputs}:
        raise ValueError("the sample is for another overload")
    # The samples are made for the CPU, which stands for the device here.
    given |= {declared.name: "npu" for declared in inputs if declared.type.base is BaseType.DEVICE}
    return [conform(declared, _describe(given.get(declared.name, declared.default))) for declared in inputs]


def _describe(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_describe, value))
    if isinstance(value, torch.dtype | torch.memory_format | torch.layout):
        return str(value)
    if not isinstance(value, torch.Tensor):
        return value
    dtype = find_dtype(str(value.dtype))
    if dtype is None or value.layout != torch.strided or value.numel() > MAX_ELEMENTS:
        raise ValueError("the harness cannot make this tensor")
    sample = Sample(tuple(value.shape), dtype)
    sample.data = value.flatten().tolist()
    return sample
