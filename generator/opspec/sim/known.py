"""Every kernel that a simulated process knows: those of its kernels file, and behind them the shipped ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from opspec.runtime.contracts.kinds import Role, is_aclnn
from opspec.sim import kernels, shipped
from opspec.sim.kernels import KernelEntry, ParamEntry
from opspec.sim.modelling import Unmodelled
from opspec.sim.prototypes import INTEGER_TYPES
from opspec.sim.tables import SimulatedKernel
from opspec.target.env import Env

_Compute = Callable[..., Mapping[str, object]]
_TENSOR_TYPES = ("Tensor", "Tensor[]")


class KnownKernels:
    """A project's table adds to the shipped kernels. A kernels file of any other making stands alone."""

    def __init__(self, file: Path | None) -> None:
        self.own = kernels.load(file) if file else {}
        self.has_shipped = file is None or isinstance(self.own, kernels.ProjectKernels)
        self._found: dict[str, KernelEntry | None] = {}

    def get(self, name: str) -> KernelEntry | None:
        if name not in self._found:
            self._found[name] = self._find(name)
        return self._found[name]

    def _find(self, name: str) -> KernelEntry | None:
        own = self.own.get(name)
        if own is None:
            return shipped.find(name) if self.has_shipped else None
        if not isinstance(own, SimulatedKernel) or own.model is not None:
            return own
        # A shipped model comes before the op's reference, since an adapter is then checked against two sources.
        model = _borrowed_model(own, own.reference) or own.reference
        return _Modelled(own.name, own.params, model, own.refusal)


@dataclass
class _Modelled:
    name: str
    params: Sequence[ParamEntry]
    model: _Compute | None
    refusal: Callable[[Env, dict[str, object]], str | None]


def _borrowed_model(declared: KernelEntry, fallback: _Compute | None) -> _Compute | None:
    """The shipped model, under the names of a project's declaration, if the two prototypes agree."""
    kernel = shipped.find(declared.name)
    if kernel is None or kernel.model is None:
        return None
    compute = kernel.model
    pair = _pair_by_position if is_aclnn(declared.name) else _pair_as_aclop
    names = pair(kernel.params, declared.params)
    if names is None:
        return None

    def model(env: Env, /, **args: object) -> Mapping[str, object]:
        given = {param.name: args[names[param.name]] if param.name in names else None for param in kernel.params}
        try:
            results = compute(env, **given)
        except Unmodelled:
            if fallback is None:
                raise
            return fallback(env, **args)
        return {names[name]: value for name, value in results.items() if name in names}

    return model


def _pair_by_position(ours: Sequence[ParamEntry], theirs: Sequence[ParamEntry]) -> dict[str, str] | None:
    if len(ours) != len(theirs) or not all(map(_agree, ours, theirs)):
        return None
    return {our.name: their.name for our, their in zip(ours, theirs, strict=True)}


def _pair_as_aclop(ours: Sequence[ParamEntry], theirs: Sequence[ParamEntry]) -> dict[str, str] | None:
    """Inputs and outputs pair off in order, and attributes by name. A declaration may leave out what is optional."""
    pairs: list[tuple[ParamEntry, ParamEntry]] = []
    for other_side in (Role.OUT, Role.IN):
        sides = (
            [param for param in params if param.type in _TENSOR_TYPES and param.role != other_side]
            for params in (ours, theirs)
        )
        pairs += zip(*sides, strict=False)
    attributes = {param.name: param for param in ours if param.type not in _TENSOR_TYPES}
    pairs += [(attributes[param.name], param) for param in theirs if param.name in attributes]
    names = {our.name: their.name for our, their in pairs}
    complete = all(param.optional or param.name in names for param in ours)
    if complete and len(set(names.values())) == len(theirs) and all(_agree(our, their) for our, their in pairs):
        return names
    return None


def _agree(ours: ParamEntry, theirs: ParamEntry) -> bool:
    types = {ours.type, theirs.type}
    same_type = len(types) == 1 or types <= set(INTEGER_TYPES) or types == {"float", "double"}
    return same_type and (ours.role == Role.IN) == (theirs.role == Role.IN)
