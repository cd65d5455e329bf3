"""What the generated table of kernels is built from. It runs inside the simulated process."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping, Sequence

import torch

from opspec.runtime.contracts.kernel import Kernel
from opspec.runtime.contracts.tensor import Tensor
from opspec.runtime.pytorch.device import describe
from opspec.sim.modelling import acl_dtype
from opspec.target.env import Env

Model = Callable[..., Mapping[str, object]]


class SimulatedKernel:
    """A `KernelEntry` made of a declared kernel and its model. `reference` is that of an op which is this kernel."""

    def __init__(self, kernel: Kernel, model: Model | None, reference: Model | None) -> None:
        self.name = kernel.name
        self.params = kernel.params
        self.model = model
        self.reference = reference
        self.has_rules = kernel.requires is not None
        self.is_listed = kernel.listed
        self._kernel = kernel

    def refusal(self, env: Env, args: dict[str, object]) -> str | None:
        if not self.has_rules and not self._kernel.dtypes:
            return self._kernel.refusal(env, {})  # Only the SoC counts.
        described = _with_acl_dtype if self._kernel.listed else describe
        return self._kernel.refusal(env, {name: _on_device(described(value)) for name, value in args.items()})


def _with_acl_dtype(value: object) -> object:
    """The table of kernels goes by the dtype that CANN is told, which for int4 is not the tensor's own."""
    if isinstance(value, list):
        return tuple(map(_with_acl_dtype, value))
    described = describe(value)
    if isinstance(value, torch.Tensor) and isinstance(described, Tensor):
        return described.replace(wrapped=acl_dtype(value))
    return described


def _on_device(described: object) -> object:
    """The simulator shows device memory as CPU tensors, so one with no axes looks like a CPU scalar."""
    if isinstance(described, Tensor) and described.is_cpu_scalar:
        return described.replace(is_cpu_scalar=False)
    return described


class LateReferences:
    """`reference` in a model. The package is imported late, because it imports torch_npu, which loads this table."""

    def __init__(self, package: str) -> None:
        self._package = package

    def __getattr__(self, name: str) -> object:
        return getattr(importlib.import_module(self._package).reference, name)


def assigning(model: Model, names: Sequence[str]) -> Model:
    """Keeps the outputs that the model assigned on this call. The others stay unwritten."""

    def call(env: Env, /, **args: object) -> dict[str, object]:
        values = model(env, *args.values())
        return {name: values[name] for name in names if values[name] is not args[name]}

    return call


def whole_op(package: str, name: str, receivers: Sequence[str], slots: Mapping[str, str]) -> Model:
    """The op's reference, bound by `slots`, which gives the kernel's parameter for each of the op's names."""

    def call(env: Env, /, **args: object) -> dict[str, object]:
        module = importlib.import_module(package)
        op = module.OPS[name]
        given = [args.get(slots.get(declared.name, "")) for declared in op.contract.inputs]
        with torch.no_grad():
            computed = module.runtime.pytorch.reference.compute(op.contract, op.reference, given)
        values = {**dict(zip(receivers, computed.outputs.values(), strict=True)), **computed.mutated}
        return {slots[own]: value for own, value in values.items()}

    return call
