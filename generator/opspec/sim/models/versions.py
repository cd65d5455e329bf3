"""One model for the versions of a kernel, whose long prototypes differ by a few parameters."""

import inspect
from collections.abc import Callable, Mapping

from torch import Tensor

from opspec.kernel_table import lookup
from opspec.runtime.contracts.kinds import Role
from opspec.sim.modelling import Function, Unmodelled, model

Results = Mapping[str, Tensor | None]


def versions(
    prototypes: Mapping[str, str], *, record: Callable[..., object] | None = None
) -> Callable[[Function], Function]:
    """Makes a function the model of each kernel, given the names of that kernel's parameters in order.

    Arguments are passed by name: to the function, or to `record`, whose instance the function then takes. One that is
    absent (null or empty) keeps its default, if it has one. `_name` is an input that has no bearing on the values, and
    `!name` is one that the model leaves out. The function returns its results by name, or None if it wrote them.
    """

    def define(function: Function) -> Function:
        for kernel, names in prototypes.items():
            model(kernel)(_Version(kernel, names.split(), function, record))
        return function

    return define


class _Version:
    def __init__(
        self, kernel: str, names: list[str], function: Callable[..., object], record: Callable[..., object] | None
    ) -> None:
        self._kernel = kernel
        self._names = names
        self._function = function
        self._record = record
        self._taken = inspect.signature(record or function).parameters
        self.__signature__ = inspect.Signature(
            [inspect.Parameter(name.lstrip("!"), inspect.Parameter.POSITIONAL_ONLY) for name in names]
        )

    def __call__(self, *args: object) -> object:
        facts = lookup.find(self._kernel)
        assert facts is not None
        written = [name for name, param in zip(self._names, facts.params, strict=True) if param.role != Role.IN]
        given = {}
        for name, value in zip(self._names, args, strict=True):
            if name in self._taken:
                if self._taken[name].default is inspect.Parameter.empty or not _is_absent(value):
                    given[name] = value
            elif name.startswith("!"):
                if not _is_absent(value):
                    raise Unmodelled(f"the argument {name[1:]}")
            elif not name.startswith("_") and name not in written:
                raise TypeError(f"the model does not take `{name}`")
        results = self._function(self._record(**given)) if self._record else self._function(**given)
        if not isinstance(results, Mapping):
            return None
        if read_only := [name for name in results if name in self._names and name not in written]:
            raise TypeError(f"the kernel does not write `{read_only[0]}`")
        values = tuple(results.get(name) for name in written)
        return values[0] if len(values) == 1 else values


def _is_absent(value: object) -> bool:
    if isinstance(value, Tensor):
        return value.numel() == 0
    return value is None or value == []
