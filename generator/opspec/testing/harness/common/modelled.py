"""What a call gives when its steps are run in Python, on CPU tensors, with each kernel's model in the kernel's place.

The simulator runs the same models. Agreement with it shows that the C++ hands them the right data, and no more.
"""

from __future__ import annotations

import functools
import importlib
import importlib.util
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import torch

from ....runtime.contracts.contract import Contract, labelled
from ....runtime.contracts.dispatch import Dispatch, dispatch
from ....runtime.contracts.kernel import Kernel, Param
from ....runtime.contracts.kinds import Route
from ....runtime.contracts.rules import DEVICE_SETTING, to_float32
from ....runtime.contracts.run import Results, Run
from ....runtime.contracts.signature import Argument, tensors_among
from ....runtime.contracts.tensor import Number, Shape, Tensor
from ....runtime.pytorch.aten_inference import call_aten
from ....runtime.pytorch.device import describe
from ....runtime.pytorch.values import find_overload
from ....target.dtypes import DTYPES
from ....target.env import Env
from ...cases.case import Case
from ...cases.private_copies import PrivateCopies
from . import tensors
from .compare import first_line
from .form import FormUnderTest, Values
from .live_tensors import LIVE_RULES, LiveTensor, operand, unwritten


class NotModelled(Exception):
    """The call's values cannot be had in this way. The message says why."""


class Declined(NotModelled):
    """A model raises for its launch. It is not one that the kernel takes, or is in a mode that the model leaves out."""


class Mistyped(Declined):
    """A tensor is passed as a dtype of another size. The simulator reads its bytes as it is told to."""


class Random(NotModelled):
    def __init__(self) -> None:
        super().__init__("its values are random")


def results_on_models(form: FormUnderTest, case: Case, values: Values) -> Values:
    """The outputs and the mutated inputs of a call whose plan has no error."""
    if importlib.util.find_spec("opspec") is None:
        raise NotModelled("the kernels' models come with opspec, which is not installed")
    given = tensors.place(form, case, values, "cpu", grads=())
    contract = _live_contract(form.contract.outputs.__module__, form.name)
    args = [
        _live(labelled(declared.name, arg), given[declared.name])
        for declared, arg in zip(contract.inputs, case.args, strict=True)
    ]
    try:
        results = _LiveRun(case.env, tensors.flat(given)).backend(contract, dispatch(contract, case.env, args), args)
    except NotModelled:
        raise
    except Exception as error:
        raise NotModelled(f"on the CPU, a step raises `{first_line(error)}`") from None
    mutated = {name: given[name] for name in form.mutated if name not in form.target_names}
    return mutated | dict(zip(contract.output_names, map(operand, results), strict=True))


@functools.cache
def _copies(package: str) -> PrivateCopies:
    return PrivateCopies(package, {"rules": LIVE_RULES})


def _live_contract(module: str, name: str) -> Contract:
    contract: Contract = _copies(module.rpartition(".")[0]).of(module).CONTRACTS[name]
    return contract


def _live(described: Any, value: Any) -> Any:
    if isinstance(described, tuple):
        return tuple(map(_live, described, value))
    if not isinstance(described, Tensor):
        return described
    data = torch.as_tensor(value, dtype=getattr(torch, described.dtype))
    return LiveTensor(described.replace(value=data.item() if described.is_cpu_scalar else None), data)


def _on_host() -> ModuleType:
    return importlib.import_module("opspec.sim.on_host")


class _LiveRun(Run):
    def __init__(self, env: Env, callers: Sequence[torch.Tensor]) -> None:
        super().__init__(env)
        self._callers = callers

    def backend(self, contract: Contract, chosen: Dispatch, args: Sequence[Argument]) -> Results:
        results = self.enter(contract, chosen, args)
        if results is None:
            raise NotModelled("the steps reach hand-written code")
        return results

    def allocate(self, name: str, shape: Shape, dtype: str, format: str = "ND", strides: Shape | None = None) -> Tensor:
        return unwritten(super().allocate(name, shape, dtype, format, strides))

    def resize(self, target: Tensor, shape: Shape) -> Tensor:
        assert isinstance(target, LiveTensor)
        if target.shape != tuple(shape):
            target.hold(unwritten(Tensor(shape, target.dtype)).data)
        return target

    def write(self, written: Argument, source: Argument = None) -> None:
        targets = _live_among(written)
        sources = source if isinstance(source, tuple) else [source] * len(targets)
        for target, each in zip(targets, sources, strict=True):
            if each is None:
                target.write_through()
            elif isinstance(each, LiveTensor):
                target.data.copy_(each.data.clone())
            else:
                target.data.fill_(operand(each))

    def private(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(self.private, value))
        storages = (tensor.untyped_storage() for tensor in self._callers)
        is_callers = value is not None and any(value.data.untyped_storage() is storage for storage in storages)
        return value.clone() if is_callers else value

    def launch(
        self, kernel: Kernel, *values: Argument, workspace: Tensor | None = None, resized: tuple[str, ...] = ()
    ) -> None:
        model = _on_host().model_of(kernel)
        if model is None:
            raise NotModelled(f"no `model` for {kernel.name}")
        try:
            args = [_model_argument(kernel, param, value) for param, value in zip(kernel.params, values, strict=True)]
            _on_host().compute(model, args, self.env)
        except _on_host().WrongItemSize as error:
            raise Mistyped(f"{kernel.name} cannot be computed, since {error}") from None
        except Exception as error:
            raise Declined(f"the model of {kernel.name} raises `{first_line(error)}`") from None
        for param, value, arg in zip(kernel.params, values, args, strict=True):
            if param.name in resized and isinstance(value, LiveTensor):
                shape = _on_host().reported_shape(arg)
                value.hold(value.data.flatten()[: Tensor(shape, value.dtype).numel()].reshape(shape))

    def _elements(self, tensor: Tensor, count: int) -> tuple[Number, ...]:
        assert isinstance(tensor, LiveTensor)
        return tuple(tensor.data.flatten().tolist())

    def _draw(self, increment: int) -> None:
        raise Random

    def aten(self, name: str, *args: Argument, writes: Sequence[int] = (), waits: bool = False) -> Any:
        op = find_overload("aten", name)
        if torch.Tag.nondeterministic_seeded in op.tags:
            raise Random
        returned = call_aten(op, args, operand, torch.device("cpu"))
        for target in (each for position in writes for each in _live_among(args[position])):
            target.hold(target.data)  # It may have been resized.
        return _from_aten(returned, _live_among(*args))

    def hand_to_aten(self, *args: Argument) -> Any:
        raise NotModelled("the steps hand the call to ATen")

    def call(self, op: str, name: str, route: str, *args: Argument) -> Any:
        callee = _live_contract(self._sibling(op, name).outputs.__module__, name)
        results = _LiveRun(self.env, self._callers).backend(callee, Dispatch(Route(route), why=""), args)
        return results[0] if len(results) == 1 else results


def _live_among(*args: Argument) -> list[LiveTensor]:
    return [tensor for tensor in tensors_among(args) if isinstance(tensor, LiveTensor)]


def _from_aten(result: Any, operands: Sequence[LiveTensor]) -> Any:
    if isinstance(result, list | tuple):
        return tuple(_from_aten(item, operands) for item in result)
    if not isinstance(result, torch.Tensor):
        return describe(result)
    for each in operands:
        if result.untyped_storage() is each.data.untyped_storage():
            return LiveTensor(each, result, each.copied)
    on_host = bool(operands) and all(each.is_cpu for each in operands)
    is_scalar = on_host and not result.ndim
    like = Tensor((), "float32", on_host=on_host, is_cpu_scalar=is_scalar, value=result.item() if is_scalar else None)
    return LiveTensor(like, result)


def _model_argument(kernel: Kernel, param: Param, value: Argument) -> object:
    """What the simulator would make of the argument, once torch_npu has passed it on."""
    if value is None or (value == () and param.type == "Tensor[]"):
        return None
    if value is DEVICE_SETTING:
        return 0
    if isinstance(value, tuple):
        return [_model_argument(kernel, param, item) for item in value]
    if isinstance(value, LiveTensor):
        # OpCommand gives an axis to a tensor on the device that has none.
        data = value.data if value.shape or kernel.is_aclnn or value.value is not None else value.data.unsqueeze(0)
        acl_format = "FRACTAL_NZ" if value.format == "NZ" else value.npu_format
        return _on_host().as_argument(data, value.wrapped or DTYPES[value.dtype].acl, acl_format)
    if param.type == "dtype":
        return _on_host().memory.torch_dtype(DTYPES[value].acl if value in DTYPES else value)
    return to_float32(value) if param.type in ("float", "float[]") and isinstance(value, float) else value
