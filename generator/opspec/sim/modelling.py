"""What the files of `models/` are written with.

A model takes the kernel's arguments in the order of its prototype, outputs included. Tensors are CPU tensors that view
device memory. It returns a value for each tensor that the kernel writes, in order: a tuple if there are several, a list
for a list, and None for one that it has written itself or leaves unwritten. A value is cast to its output's dtype.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeAlias, TypeVar

from torch import Tensor

from opspec.runtime.contracts.kinds import Role
from opspec.target.env import Env

Function = TypeVar("Function", bound=Callable[..., object])

# An aclop kernel has no header, so its model's signature is its prototype. These mark what it writes.
Out: TypeAlias = Annotated[Tensor, Role.OUT]
Outs: TypeAlias = Annotated[list[Tensor], Role.OUT]
InOut: TypeAlias = Annotated[Tensor, Role.INOUT]
InOuts: TypeAlias = Annotated[list[Tensor], Role.INOUT]


class Unmodelled(Exception):
    """Raised by a model for a mode that it leaves out. The message names the mode, as in "sparse_mode 7"."""


@dataclass(frozen=True)
class Shrunk:
    """The value of an output whose size depends on values. The output takes its shape."""

    value: Tensor


@dataclass(frozen=True)
class Model:
    function: Callable[..., object]
    takes_outputs: bool
    twin_of: str | None = None  # for an in-place kernel, the kernel whose prototype `function` has
    differs: str | None = None  # how the kernel differs from the CPU's op


@dataclass
class _Device:
    env: Callable[[], Env]


DEFINED: defaultdict[str, list[Model]] = defaultdict(list)  # by kernel, from the topics that have been imported
running = _Device(Env)


def model(*kernels: str, inplace: str | None = None, differs: str | None = None) -> Callable[[Function], Function]:
    """Makes a function the model of these kernels.

    `inplace` names the first kernel's in-place twin, whose updated tensors are then passed as the outputs too.
    """

    def define(function: Function) -> Function:
        for kernel in kernels:
            DEFINED[kernel].append(Model(function, takes_outputs=True, differs=differs))
        if inplace:
            DEFINED[inplace].append(Model(function, takes_outputs=True, twin_of=kernels[0], differs=differs))
        return function

    return define


def same(kernel: str, op: Callable[..., object], *, inplace: str | None = None, differs: str | None = None) -> None:
    """The kernel is `op` of its inputs alone, in order. An ATen overload also gets its keyword-only arguments so."""
    for name in filter(None, (kernel, inplace)):
        DEFINED[name].append(Model(op, takes_outputs=False, differs=differs))


def launch_env() -> Env:
    """The SoC and CANN version of the launch that is being computed."""
    return running.env()


def acl_dtype(tensor: Tensor) -> str:
    """The dtype that the launch gave an argument, such as `int4` or `hifloat8`, which torch shows as bytes."""
    name: str = vars(tensor)["acl_dtype"]
    return name


def acl_storage_shape(tensor: Tensor) -> tuple[int, ...]:
    """The shape that the launch gave an argument's storage, which for an internal format is the blocked one."""
    shape: tuple[int, ...] = vars(tensor)["acl_storage_shape"]
    return shape


def acl_format(tensor: Tensor) -> str:
    """The format that the launch gave an argument. Its layout is the plain one, whatever the format."""
    name: str = vars(tensor)["acl_format"]
    return name
