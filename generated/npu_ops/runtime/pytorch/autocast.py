"""What `torch.autocast` does to an op's arguments."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence
from typing import Any

import torch

from ..backports import assert_never
from ..contracts.contract import Contract
from ..contracts.errors import ContractError, DomainError, InputAspect
from ..contracts.kinds import Autocast
from ..contracts.signature import tensors_among
from .calls import describe_call, device_of_call
from .device import DTYPE_NAMES, device_of
from .inference import infer_on
from .namespace import companion_name
from .values import bind_torch, map_items, tensors_in

AUTOCAST_KEYS = {"cpu": "AutocastCPU", "npu": "AutocastPrivateUse1"}
# As in ATen, float64 is left alone. So are the narrow floats, which hold quantised values.
_CAST_DTYPES = (torch.float16, torch.bfloat16, torch.float32)
_REMEMBERED_CALLS = 256


class AutocastKernel:
    """Casts the floating inputs that the op only reads, but for those that its domain wants in another dtype."""

    def __init__(self, contract: Contract, op: Any, policy: Autocast, device_type: str) -> None:
        self._contract = contract
        self._op = op
        self._policy = policy
        self._device_type = device_type
        self._key = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, AUTOCAST_KEYS[device_type]))
        self._read_only = [
            position
            for position, declared in enumerate(contract.inputs)
            if not (declared.mutated or declared.on_host or declared.name in contract.aliases.values())
        ]
        self._chosen: dict[Hashable, list[int]] = {}  # by the kind of call, since running the contract is slow

    def run(self, *args: Any, **kwargs: Any) -> Any:
        with torch._C._ExcludeDispatchKeyGuard(self._key):
            dtype, chosen = self.casts(*args, **kwargs)
            remaining = iter(chosen)
            bound = map_items(
                bind_torch(self._contract, args, kwargs),
                torch.Tensor,
                lambda tensor: tensor.to(dtype) if next(remaining, False) else tensor,
            )
            pairs = list(zip(self._contract.inputs, bound, strict=True))
            keywords = {declared.name: arg for declared, arg in pairs if declared.keyword}
            return self._op(*(arg for declared, arg in pairs if not declared.keyword), **keywords)

    def casts(self, *args: Any, **kwargs: Any) -> tuple[torch.dtype, list[bool]]:
        """A dtype, and for each tensor whether it is cast to that. The list is empty if the op refuses the call."""
        bound = bind_torch(self._contract, args, kwargs)
        device = device_of_call(self._contract, bound)
        found = {position: self._castable(bound[position]) for position in self._read_only}
        if device.type != self._device_type or not any(found.values()):
            return torch.float32, [False] * len(tensors_in(bound))
        dtype = self._dtype([tensor.dtype for tensors in found.values() for tensor in tensors])
        due = [position for position, tensors in found.items() if any(tensor.dtype != dtype for tensor in tensors)]
        accepted = self._accepted(due, dtype, bound, device) if due else []
        if accepted is None:
            return dtype, []
        return dtype, [
            position in accepted and bool(self._castable(tensor))
            for position, arg in enumerate(bound)
            for tensor in tensors_in([arg])
        ]

    def _castable(self, arg: Any) -> list[torch.Tensor]:
        tensors = tensors_in([arg])
        return [each for each in tensors if each.dtype in _CAST_DTYPES and device_of(each).type == self._device_type]

    def _dtype(self, given: Sequence[torch.dtype]) -> torch.dtype:
        match self._policy:
            case Autocast.LOWER_PRECISION:
                return torch.get_autocast_dtype(self._device_type)
            case Autocast.FLOAT32:
                return torch.float32
            case Autocast.PROMOTE:
                return functools.reduce(torch.promote_types, given)
            case _:
                assert_never(self._policy)

    def _accepted(
        self, due: list[int], dtype: torch.dtype, args: Sequence[Any], device: torch.device
    ) -> list[int] | None:
        """Those of the positions that can be cast without making the op refuse the call, or None if it does anyway."""
        kind = (dtype, *map(_kind_of, args))
        if kind in self._chosen:
            return self._chosen[kind]
        positions = {self._contract.inputs[position].name: position for position in due}
        while positions:
            try:
                infer_on(self._contract, device, self._described_as_cast(args, list(positions.values()), dtype))
            except ContractError as error:
                name, aspect = error.subject if isinstance(error, DomainError) and error.subject else ("", None)
                if aspect is not InputAspect.DTYPE or name not in positions:
                    return None
                del positions[name]
            else:
                break
        if len(self._chosen) >= _REMEMBERED_CALLS:
            self._chosen.clear()
        return self._chosen.setdefault(kind, list(positions.values()))

    def _described_as_cast(self, args: Sequence[Any], positions: Sequence[int], dtype: torch.dtype) -> list[Any]:
        described = describe_call(self._contract, args)
        for position in positions:
            pairs = zip(tensors_among([described[position]]), tensors_in([args[position]]), strict=True)
            for descriptor, tensor in pairs:
                if self._castable(tensor):
                    descriptor.dtype = DTYPE_NAMES[dtype]
        return described


def casts_schema(schema: str) -> str:
    """Of the op through which the extension asks for the `casts` of a call."""
    name, _, rest = schema.partition("(")
    parameters, _, _ = rest.rpartition(" -> ")
    return f"{companion_name(name, '__casts')}({parameters} -> (ScalarType, bool[])"


def _kind_of(arg: Any) -> Hashable:
    """What the rules for dtypes are likely to read of an argument."""
    if isinstance(arg, torch.Tensor):
        return arg.dtype, arg.ndim, arg.is_cpu
    if isinstance(arg, list | tuple):
        return frozenset(map(_kind_of, tensors_in(arg)))
    return arg if isinstance(arg, int | str | torch.dtype) else arg is None
