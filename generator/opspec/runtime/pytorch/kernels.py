"""The kernels that an op has in Python, apart from its fake, its Autograd kernel and its autocast kernel."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import torch

from ..contracts.contract import Contract
from .calls import describe_call, device_of_call
from .inference import infer_on
from .reference import Mathematics, run_reference
from .values import as_results, bind_torch, by_input_name, returned_by, tensors_in

Kernel = Callable[..., Any]

_BACKEND_KEYS = {"npu": torch._C.DispatchKey.PrivateUse1, "meta": torch._C.DispatchKey.Meta}


def cpu_kernel(contract: Contract, reference: Mathematics | None) -> Kernel:
    def kernel(*args: Any, **kwargs: Any) -> Any:
        bound = bind_torch(contract, args, kwargs)
        results = run_reference(contract, reference, bound)
        targets = [bound[position] for position in contract.target_positions]
        if not targets:
            return returned_by(contract, results)
        for target, result in zip(tensors_in(targets), tensors_in(results), strict=True):
            if target.shape != result.shape:
                target.resize_(result.shape)
            target.copy_(result)
        return returned_by(contract, targets)

    return kernel


def choosing_device(contract: Contract, op: Any, on_cpu: Kernel) -> Kernel:
    """For the calls in which the dispatcher finds no tensor of the device that they are for."""

    def kernel(*args: Any, **kwargs: Any) -> Any:
        device = device_of_call(contract, contract.bind(args, kwargs))
        if device.type == "cpu":
            return on_cpu(*args, **kwargs)
        if device.type not in _BACKEND_KEYS:
            raise NotImplementedError(f"{contract.name} cannot run on {device}")
        if device.type == "npu":
            sys.modules["torch_npu"].npu.init()
        return op.redispatch(torch._C.DispatchKeySet(_BACKEND_KEYS[device.type]), *args, **kwargs)

    return kernel


def counting_writes(contract: Contract, op: Any) -> Kernel:
    """Bumps the version of what the op writes, so that autograd notices a saved tensor that has changed."""
    mutated = [position for position, declared in enumerate(contract.inputs) if declared.mutated]

    def kernel(keyset: torch.DispatchKeySet, *args: Any, **kwargs: Any) -> Any:
        bound = contract.bind(args, kwargs)
        torch.autograd.graph.increment_version(tensors_in([bound[position] for position in mutated]))
        with torch._C._AutoDispatchBelowADInplaceOrView():
            return op.redispatch(keyset & torch._C._after_ADInplaceOrView_keyset, *args, **kwargs)

    return kernel


def composite(contract: Contract, hidden: Any) -> Kernel:
    """Calls the hidden op, and puts the aliases among its results."""

    def kernel(*args: Any, **kwargs: Any) -> Any:
        bound = contract.bind(args, kwargs)
        values = by_input_name(contract, bound)
        values |= dict(zip(contract.made_outputs, as_results(hidden(*args, **kwargs)), strict=False))
        outputs = infer_on(contract, device_of_call(contract, bound), describe_call(contract, bound))
        results = []
        for name, output in zip(contract.output_names, outputs, strict=True):
            is_absent_alias = name in contract.aliases and output is None
            results.append(None if is_absent_alias else values[contract.aliases.get(name, name)])
        return returned_by(contract, results)

    return kernel
