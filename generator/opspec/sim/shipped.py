"""The kernels that come with the simulator: a prototype from the table of kernels, with a model from `models/`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from torch import Tensor

from opspec.kernel_table import lookup
from opspec.kernel_table.facts import KernelFacts
from opspec.kernel_table.slots import with_slot_names
from opspec.runtime.contracts.kernel import Param
from opspec.runtime.contracts.kinds import Role
from opspec.sim import aclop_prototypes, registry, results
from opspec.sim.aten_models import InputsModel
from opspec.sim.modelling import Model, acl_dtype
from opspec.sim.prototypes import is_op_api
from opspec.target.env import Env

# Each takes all a launch's arguments, in order. The first gives a model's values, and the second writes them.
Call = Callable[[Sequence[object]], object]
Run = Callable[[Sequence[object]], None]


class ShippedKernel:
    def __init__(self, name: str, params: Sequence[Param], model: Model | None) -> None:
        self.params = params
        self.model = None if model is None else _storing(params, _caller(name, params, model))
        self._facts = _facts(name)

    def refusal(self, env: Env, args: dict[str, object]) -> str | None:
        if self._facts is None:
            return None
        tensors = {name: value[0] if isinstance(value, list) and value else value for name, value in args.items()}
        # Adapters pass a tensor with no elements, of any dtype, in place of one that is absent.
        dtypes = {name: acl_dtype(each) for name, each in tensors.items() if isinstance(each, Tensor) and each.numel()}
        return self._facts.refusal(env.family, dtypes)


@cache
def find(name: str) -> ShippedKernel | None:
    model = registry.find(name)
    if not is_op_api(name):
        return None if model is None else ShippedKernel(name, aclop_prototypes.prototype(model), model)
    facts = _facts(name)
    # CANN's sources are often silent on what may be null, so a null is left for the model to judge.
    return (
        None if facts is None else ShippedKernel(name, [replace(param, optional=True) for param in facts.params], model)
    )


def _facts(name: str) -> KernelFacts | None:
    facts = lookup.find(name)
    return facts and with_slot_names(facts)


def _storing(params: Sequence[Param], call: Call) -> Run:
    positions = [position for position, param in enumerate(params) if param.role is not Role.IN]
    names = [params[position].name for position in positions]

    def run(args: Sequence[object]) -> None:
        returned = call(args)
        if returned is None:
            return
        values = returned if isinstance(returned, tuple) else (returned,)
        if len(values) != len(names):
            raise ValueError(f"it gives {len(values)} values for the outputs {', '.join(names)}")
        if len(values) == 1:
            results.store_one(names[0], args[positions[0]], values[0])
        else:
            results.store(names, [args[position] for position in positions], values)

    return run


def _caller(name: str, params: Sequence[Param], model: Model) -> Call:
    function = model.function
    if not model.takes_outputs:
        return InputsModel(params, function)
    if not is_op_api(name):
        return _aclop_caller(params, function)
    if model.twin_of is None:
        return lambda args: function(*args)
    positions = _twin_positions(params, model.twin_of)
    return lambda args: function(*[args[position] for position in positions])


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
