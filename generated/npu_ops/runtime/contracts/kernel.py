"""A kernel's prototype, and the launches that it refuses."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ...target.dtypes import DTYPES
from ...target.env import Env
from .budget import metered
from .dtype_limits import DtypeLimit, dtype_refusal
from .errors import RULE_ERRORS, CheckError, ContractError
from .kinds import Role, is_aclnn
from .limits import NARROW_TYPES, fits
from .signature import Argument, items_of
from .tensor import Content, Tensor


@dataclass(frozen=True)
class Param:
    name: str
    type: str = "Tensor"  # as in a prototype: "Tensor[]", "int64_t", "dtype"
    role: Role = Role.IN
    optional: bool = False


@dataclass(frozen=True)
class Kernel:
    name: str
    params: tuple[Param, ...]
    socs: tuple[str, ...] | None = None  # families; None where that is not known
    requires: Callable[..., None] | None = None
    declared: bool = True  # False: inferred from the launches, so its slots are unchecked
    complete: bool = False  # it takes every launch that `socs` and `requires` allow
    unknown_socs: tuple[str, ...] = ()  # families on which it may run, though no source says so
    dtypes: tuple[DtypeLimit, ...] = ()
    listed: bool = False  # its facts come from the table of CANN's kernels

    @functools.cached_property
    def is_aclnn(self) -> bool:
        return is_aclnn(self.name)

    @functools.cached_property
    def param_names(self) -> tuple[str, ...]:
        return tuple(param.name for param in self.params)

    @functools.cached_property
    def written_names(self) -> tuple[str, ...]:
        return tuple(param.name for param in self.params if param.role != Role.IN)

    @functools.cached_property
    def _params_as_passed(self) -> tuple[Param, ...]:
        """In the order that the C++ passes them. An OpCommand takes its tensors before its attributes."""
        if self.is_aclnn:
            return self.params
        return tuple(sorted(self.params, key=lambda param: param.type not in ("Tensor", "Tensor[]")))

    @functools.cached_property
    def _metered_requires(self) -> Callable[..., None] | None:
        return self.requires and metered(self.name, self.requires)

    def refusal(self, env: Env, args: Mapping[str, object]) -> str | None:
        """Why the kernel rejects these descriptors in this environment."""
        if self.socs is not None and env.family not in self.socs:
            return f"{self.name} does not run on {env.soc}"
        if self.dtypes and (reason := self._dtype_refusal(env.family, args)):
            return reason
        if self._metered_requires is None:
            return None
        try:
            self._metered_requires(env, *map(args.get, self.param_names))
        except (ContractError, *RULE_ERRORS) as error:
            return f"{self.name} refuses its arguments: {error}"
        return None

    def _dtype_refusal(self, family: str, args: Mapping[str, object]) -> str | None:
        """A list counts by its first tensor. One with no elements passes, as adapters use those for absent ones."""
        for name, value in args.items():
            tensor = value[0] if isinstance(value, tuple) and value else value
            if not isinstance(tensor, Tensor):
                continue
            reason = self._refusal_of_one_dtype(family, name, tensor.wrapped or DTYPES[tensor.dtype].acl)
            if reason and tensor.numel() != 0:
                return reason
        return None

    @functools.cached_property
    def _refusal_of_one_dtype(self) -> Callable[[str, str, str], str | None]:
        @functools.cache
        def refusal(family: str, param: str, dtype: str) -> str | None:
            is_known = family not in self.unknown_socs
            return dtype_refusal(self.name, self.dtypes, family, {param: dtype}, is_known=is_known)

        return refusal

    def check_widths(self, args: Mapping[str, Argument]) -> None:
        """Refuses a number that its parameter's C type, or a host input's dtype, cannot hold."""
        for param in self._params_as_passed:
            argument = args[param.name]
            content: Argument | Content
            if isinstance(argument, Tensor) and not argument.is_cpu_scalar:
                dtype, content = argument.dtype, argument.value
            elif param.type in NARROW_TYPES:
                dtype, content = NARROW_TYPES[param.type], argument
            else:
                continue
            if content is None:
                continue
            for number in items_of(content):
                if isinstance(number, (int, float)) and not fits(number, dtype):
                    raise CheckError(f"{self.name} takes {param.name} as {dtype}, which cannot hold ", number)
