"""Stands for a number that only the device knows, such as a seed or a value that steps read."""

from __future__ import annotations

from typing import Any, NoReturn


class PlanEnds(Exception):
    """What the steps do next depends on something that a contract cannot know. The message says what."""


class Unpredicted:
    """Whatever is worked out from it is unpredicted too. Asking which number it is ends the plan."""

    def __repr__(self) -> str:
        return "?"

    def _propagate(self, *others: object) -> Unpredicted:
        return self

    def _end_plan(self) -> NoReturn:
        raise PlanEnds("the steps depend on a value that only the device has")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = __abs__ = _propagate
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _propagate
    __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = _propagate
    __trunc__ = __floor__ = __ceil__ = __sym_float__ = __sym_sqrt__ = __sym_min__ = __sym_max__ = _propagate
    __lt__ = __le__ = __gt__ = __ge__ = _propagate
    __eq__ = __ne__ = _propagate  # type: ignore[assignment]
    __bool__ = __index__ = __int__ = __float__ = __hash__ = _end_plan

    def __copy__(self) -> Unpredicted:
        return self


UNPREDICTED: Any = Unpredicted()  # it stands wherever a number does


def is_predicted(*numbers: object) -> bool:
    return id(UNPREDICTED) not in map(id, numbers)  # `in` alone would compare them
