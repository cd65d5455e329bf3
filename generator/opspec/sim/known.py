"""Every kernel that a simulated process knows: those of its kernels file, and behind them the shipped ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from opspec.runtime.contracts.kinds import Role
from opspec.sim import casts, kernels, modelling, results, shipped
from opspec.sim.kernels import KernelEntry, ParamEntry
from opspec.sim.modelling import Unmodelled
from opspec.sim.pairing import paired_positions
from opspec.sim.requests import Precedent
from opspec.sim.shipped import Run
from opspec.sim.tables import Model, SimulatedKernel
from opspec.sim.values import ValuesByText, values_of
from opspec.target.dtypes import PER_BYTE
from opspec.target.env import Env

Refusal = Callable[[Env, dict[str, object]], str | None]


@dataclass(frozen=True)
class KnownKernel:
    name: str
    params: Sequence[ParamEntry]
    model: Run | None
    refusal: Refusal
    precedent: Precedent  # what follows from its accepting a launch

    @cached_property
    def caches(self) -> list[ValuesByText]:
        return [values_of(param.type) for param in self.params]


class KnownKernels:
    """A project's table adds to the shipped kernels. A kernels file of any other making stands alone."""

    def __init__(self, file: Path | None) -> None:
        self.own = kernels.load(file) if file else {}
        self.has_shipped = file is None or isinstance(self.own, kernels.ProjectKernels)
        self._shipped_refuse = True
        self.used: set[str] = set()  # the names that have been asked for or computed, until someone takes them
        self._found: dict[str, KnownKernel | None] = {}

    def get(self, name: str) -> KnownKernel | None:
        self.used.add(name)
        if name not in self._found:
            self._found[name] = self._declared(self.own[name]) if name in self.own else self._shipped(name)
        return self._found[name]

    def waive_shipped_refusals(self) -> None:
        """From now on only the project's kernels refuse a dtype or a SoC."""
        self._shipped_refuse = False
        self._found.clear()

    def _shipped(self, name: str) -> KnownKernel | None:
        kernel = shipped.find(name) if self.has_shipped else None
        if kernel is None:
            return None
        refusal = _with_cast_check(name, kernel.params, kernel.refusal) if self._shipped_refuse else _accept
        return KnownKernel(name, kernel.params, kernel.model, refusal, Precedent.SAME_TYPES)

    def _declared(self, entry: KernelEntry) -> KnownKernel:
        model = _by_name(entry.params, entry.model)
        precedent = Precedent.SAME_ARGUMENTS
        refusal = entry.refusal
        if isinstance(entry, SimulatedKernel):
            reference = _by_name(entry.params, entry.reference)
            # A shipped model comes before the op's reference, since an adapter is then held to two sources.
            model = model or borrowed_model(entry.name, entry.params, reference) or reference
            precedent = Precedent.SAME_ARGUMENTS if entry.has_rules else Precedent.SAME_TYPES
            if entry.is_listed and self._shipped_refuse:
                refusal = _with_cast_check(entry.name, entry.params, refusal)
        return KnownKernel(entry.name, entry.params, model, refusal, precedent)


def _accept(env: Env, args: dict[str, object]) -> None:
    return None


def _with_cast_check(name: str, params: Sequence[ParamEntry], refusal: Refusal) -> Refusal:
    return lambda env, args: refusal(env, args) or casts.refusal(name, params, env.family, args.values())


def borrowed_model(name: str, params: Sequence[ParamEntry], fallback: Run | None) -> Run | None:
    """The shipped model, for a project's declaration, if the two prototypes agree."""
    kernel = shipped.find(name)
    if kernel is None or kernel.model is None:
        return None
    model = kernel.model
    positions = paired_positions(name, kernel.params, params)
    if positions is None:
        return None

    def run(args: Sequence[object]) -> None:
        try:
            model([None if position is None else args[position] for position in positions])
        except Unmodelled:
            if fallback is None:
                raise
            fallback(args)

    return run


def _by_name(params: Sequence[ParamEntry], model: Model | None) -> Run | None:
    """A model that takes its arguments, and gives its results, by name. It may change the arguments that it gets."""
    if model is None:
        return None
    written = [param.name for param in params if param.role != Role.IN]

    def run(args: Sequence[object]) -> None:
        given = {param.name: value for param, value in zip(params, args, strict=True)}
        copies = {name: _own_copy(value) for name, value in given.items()}
        with torch.enable_grad():
            values = model(modelling.launch_env(), **copies)
        for name in values.keys() - written:
            raise ValueError(f"`{name}` is not an output")
        results.store(written, [copies[name] for name in written], [values.get(name) for name in written])
        for name in written:
            before, after = given[name], copies[name]
            if not isinstance(before, Tensor) or not isinstance(after, Tensor):
                continue
            if before.shape != after.shape and modelling.acl_dtype(after) not in PER_BYTE:
                results.report_shape(before, after.shape)

    return run


def _own_copy(value: object) -> object:
    if isinstance(value, list):
        return list(map(_own_copy, value))
    if not isinstance(value, Tensor):
        return value
    alias = value.detach()
    vars(alias).update(vars(value))
    return alias
