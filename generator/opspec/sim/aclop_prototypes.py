"""An aclop kernel's prototype, read from its model's signature."""

import inspect
import types
import typing
from collections.abc import Callable

import torch
from torch import Tensor
from torch._ops import OpOverload

from opspec.runtime.contracts.kernel import Param
from opspec.runtime.contracts.kinds import Role
from opspec.sim.modelling import Model

_TYPES: dict[object, str] = {
    Tensor: "Tensor",
    list[Tensor]: "Tensor[]",
    bool: "bool",
    int: "int64_t",
    float: "float",
    str: "char*",
    torch.dtype: "dtype",
    list[bool]: "bool[]",
    list[int]: "int[]",
    list[float]: "float[]",
    list[list[int]]: "int[][]",
}


def prototype(model: Model) -> tuple[Param, ...]:
    if not model.takes_outputs:
        return _tensors_only(model.function)
    parameters = inspect.signature(model.function, eval_str=True).parameters.values()
    return tuple(map(_param, parameters))


def _param(parameter: inspect.Parameter) -> Param:
    """A trailing underscore lets an attribute have a name that Python has taken."""
    annotation, role = parameter.annotation, Role.IN
    optional = parameter.default is not parameter.empty
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        (annotation,) = (member for member in typing.get_args(annotation) if member is not types.NoneType)
        optional = True
    if typing.get_origin(annotation) is typing.Annotated:
        annotation, role = typing.get_args(annotation)
    return Param(parameter.name.removesuffix("_"), _TYPES[annotation], role, optional)


def _tensors_only(op: Callable[..., object]) -> tuple[Param, ...]:
    """An input for each argument that `op` requires, and no attributes."""
    if isinstance(op, OpOverload):
        inputs = [argument.name for argument in op._schema.arguments if not argument.has_default_value()]
        outputs = len(op._schema.returns)
    else:
        inputs = [name for name, each in inspect.signature(op).parameters.items() if each.default is each.empty]
        outputs = 1
    results = ["out"] if outputs == 1 else [f"out{index}" for index in range(outputs)]
    return (*map(Param, inputs), *(Param(name, role=Role.OUT) for name in results))
