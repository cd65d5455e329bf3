"""How a contract asks for the choices that make up a test case."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from .signature import Argument
from .tensor import Shape, Tensor


class Pick(Protocol):
    """The source of choices for `Contract.draw`. The spec says that `hints` and `samples` are worth trying.

    Generated contracts pass `min` and `max` by the names that the spec's keys have.
    """

    def size(self, name: str, hints: Sequence[int] = (), of: Sequence[str] = ()) -> int:
        """`of` names the optional inputs that have the dimension, if no other does. Without them it is 0."""

    def sizes(self, name: str, hints: Sequence[Shape] = (), of: Sequence[str] = ()) -> Shape: ...

    def value(
        self,
        name: str,
        *,
        values: Sequence[Argument] = (),
        samples: Sequence[Argument] = (),
        min: float | None = None,
        max: float | None = None,
        length: int | None = None,
    ) -> Argument:
        """A value of the input's type, None among them if it is optional. Lists are tuples, and dtypes are names."""

    def tensor(
        self,
        name: str,
        *,
        shape: Shape | None = None,
        broadcasts_to: Shape | None = None,
        dtypes: Sequence[str] = (),
        min: float | None = None,
        max: float | None = None,
        cpu_scalar: bool = False,
        length: int | None = None,
        each_like: Sequence[Tensor] | None = None,
        on_host: bool = False,
        takes_number: bool = False,
    ) -> Tensor | tuple[Tensor | None, ...] | None:
        """A descriptor; a tuple of them for `Tensor[]`; perhaps None if the input is optional."""
