"""What the generated table of kernels is built from. It runs inside the simulated process."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from typing import Any

import torch

from opspec.runtime.contracts.kernel import Kernel
from opspec.runtime.pytorch.device import describe
from opspec.target.env import Env

Model = Callable[..., dict[str, Any]]


class SimulatedKernel:
    def __init__(self, kernel: Kernel, model: Model | None) -> None:
        self.name, self.params, self.model = kernel.name, kernel.params, model
        self._kernel = kernel

    def refusal(self, env: Env, args: dict[str, object]) -> str | None:
        return self._kernel.refusal(env, {name: _on_device(describe(value)) for name, value in args.items()})


def _on_device(described: Any) -> Any:
    """The simulator shows device memory as CPU tensors."""
    return described.replace(is_cpu_scalar=False) if getattr(described, "is_cpu_scalar", False) else described


class References:
    """`reference` in a model. The package is imported late, because it imports torch_npu, which loads this table."""

    def __init__(self, package: str) -> None:
        self._package = package

    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module(self._package).reference, name)


def assigning(model: Model, names: Sequence[str]) -> Model:
    """Keeps the outputs that the model assigned on this call. The others stay unwritten."""

    def call(env: Env, /, **args: Any) -> dict[str, Any]:
        values = model(env, *args.values())
        return {name: values[name] for name in names if values[name] is not args[name]}

    return call


def whole_op(package: str, name: str, receivers: Sequence[str]) -> Model:
    """The op's reference, bound by the prototype's parameter names."""

    def call(env: Env, /, **args: Any) -> dict[str, Any]:
        module = importlib.import_module(package)
        op = module.OPS[name]
        given = [args.get(input.name) for input in op.contract.inputs]
        with torch.no_grad():
            outputs, mutated = module.runtime.pytorch.reference.compute(op.contract, op.reference, given)
        return {**dict(zip(receivers, outputs.values(), strict=True)), **mutated}

    return call
