"""The descriptors of a call that is written as text, or drawn for a test."""

from __future__ import annotations

from collections.abc import Iterable

from .placement import Arrangement, placement
from .signature import Argument
from .tensor import Number, Tensor, fields_of

_WRAPPED_DTYPES = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}


class Sample(Tensor):
    """A descriptor, with what a test needs besides in order to make the tensor."""

    layout: Arrangement | None = None  # set by `arrange` or `changed`
    bounds: tuple[Number | None, Number | None] = (None, None)
    same_as: str | None = None  # the argument that it is, for an out= target
    data: list[Number] | None = None  # its elements in order, where random ones will not do. Rules cannot read them

    def changed(self, **changes: object) -> Sample:
        other = Sample(*fields_of(self))
        vars(other).update(vars(self))
        if isinstance(self.value, tuple) and ("shape" in changes or "dtype" in changes):
            other.value = None
        for name, value in changes.items():
            setattr(other, name, value)
        if "layout" in changes or (self.layout and "shape" in changes):
            other.arrange(other.layout)
        return other

    def arrange(self, layout: Arrangement | None) -> None:
        """Gives it the layout, with the strides and the offset to match."""
        self.layout = layout
        placed = placement(self.shape, layout)
        self.given_strides = placed.strides if placed else None
        self.storage_offset = placed.offset if placed else 0


def number_sample(value: Number) -> Sample:
    """What an op gets for a Python number in a tensor's place."""
    return Sample((), _WRAPPED_DTYPES[type(value)], is_cpu_scalar=True, value=value, is_number=True)


def samples(args: Iterable[Argument]) -> list[Sample]:
    """The tensors among the arguments, those in lists included."""
    # A search asks this many times of each call. A plain loop takes half the time, and `isinstance` is slow to say no.
    found = []
    for arg in args:
        if type(arg) is Sample:
            found.append(arg)
        elif type(arg) is tuple:
            found += [item for item in arg if type(item) is Sample]
    return found
