"""The kernels that come with the simulator: a prototype from the table of kernels, with a model from `models/`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from torch import Tensor
from torch._ops import OpOverload

from opspec.kernel_table import lookup
from opspec.runtime.contracts.kernel import Param
from opspec.runtime.contracts.kinds import Role, is_aclnn
from opspec.sim import aclop_prototypes, modelling, registry
from opspec.sim.modelling import Model, Shrunk, acl_dtype
from opspec.target.env import Env

Call = Callable[[Sequence[object]], object]  # of all a launch's arguments, in order


class ShippedKernel:
    """A `KernelEntry`."""

    def __init__(self, name: str, params: Sequence[Param], model: Model | None) -> None:
        self.name = name
        self.params = params
        self._facts = lookup.find(name)
        self._written = [param.name for param in params if param.role is not Role.IN]
        self._call = None if model is None else _caller(name, params, model)
        self.model: Callable[..., Mapping[str, object]] | None = None if model is None else self._compute

    def refusal(self, env: Env, args: dict[str, object]) -> str | None:
        if self._facts is None:
            return None
        # Adapters pass a tensor with no elements, of any dtype, in place of one that is absent.
        tensors = {name: value[0] if isinstance(value, list) and value else value for name, value in args.items()}
        dtypes = {
            name: acl_dtype(tensor) for name, tensor in tensors.items() if isinstance(tensor, Tensor) and tensor.numel()
        }
        return self._facts.refusal(env.family, dtypes)

    def _compute(self, env: Env, /, **args: object) -> Mapping[str, object]:
        assert self._call is not None
        modelling.running.env = env
        returned = self._call([args[param.name] for param in self.params])
        if returned is None:
            return {}
        values = returned if isinstance(returned, tuple) else (returned,)
        if len(values) != len(self._written):
            raise ValueError(f"it gives {len(values)} values for the outputs {', '.join(self._written)}")
        return {name: _fitted(args[name], value) for name, value in zip(self._written, values, strict=True)}


@cache
def find(name: str) -> ShippedKernel | None:
    model = registry.find(name)
    if not is_aclnn(name):
        return None if model is None else ShippedKernel(name, aclop_prototypes.prototype(model), model)
    facts = lookup.find(name)
    # CANN's sources are often silent on what may be null, so a null is left for the model to judge.
    return (
        None if facts is None else ShippedKernel(name, [replace(param, optional=True) for param in facts.params], model)
    )


def _fitted(output: object, value: object) -> object:
    if not isinstance(value, Shrunk):
        return value
    if isinstance(output, Tensor):
        if value.value.numel() > output.numel():
            raise ValueError(f"{value.value.numel()} elements do not fit an output of {output.numel()}")
        output.resize_(value.value.shape)
    return value.value


def _caller(name: str, params: Sequence[Param], model: Model) -> Call:
    function = model.function
    if not model.takes_outputs:
        return _inputs_caller(params, function)
    if not is_aclnn(name):
        return _aclop_caller(params, function)
    if model.twin_of is None:
        return lambda args: function(*args)
    positions = _twin_positions(params, model.twin_of)
    return lambda args: function(*[args[position] for position in positions])


def _inputs_caller(params: Sequence[Param], op: Callable[..., object]) -> Call:
    # cube_math_type lets the device lower the precision of a matrix product, which a model never does.
    inputs = [
        position
        for position, param in enumerate(params)
        if param.role is not Role.OUT and param.name.replace("_", "").lower() != "cubemathtype"
    ]
    keywords: dict[str, int] = {}
    if isinstance(op, OpOverload):
        arguments = zip(op._schema.arguments, inputs, strict=False)
        keywords = {argument.name: position for argument, position in arguments if argument.kwarg_only}
    positional = [position for position in inputs if position not in keywords.values()]
    return lambda args: op(*[args[at] for at in positional], **{name: args[at] for name, at in keywords.items()})


def _aclop_caller(params: Sequence[Param], function: Callable[..., object]) -> Call:
    code = function.__code__
    count = code.co_argcount
    attributes = code.co_varnames[count : len(params)]
    defaults = function.__kwdefaults__ or {}

    def call(args: Sequence[object]) -> object:
        given = zip(attributes, args[count:], strict=True)
        return function(*args[:count], **{name: defaults.get(name) if each is None else each for name, each in given})

    return call


def _twin_positions(params: Sequence[Param], original: str) -> list[int]:
    """For each parameter of the kernel `original`, the argument of its in-place twin that stands for it."""
    facts = lookup.find(original)
    outputs = [param for param in facts.params if param.role is Role.OUT] if facts else []
    updated = [position for position, param in enumerate(params) if param.role is not Role.IN]
    if facts is None or len(facts.params) - len(outputs) != len(params) or len(outputs) != len(updated):
        raise ValueError(f"its prototype is not that of {original} without the outputs")
    inputs, targets = iter(range(len(params))), iter(updated)
    return [next(targets if param.role is Role.OUT else inputs) for param in facts.params]
