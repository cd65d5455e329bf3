"""Makes a call's choices: it repeats each known one that still applies, and makes the others at random."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from random import Random
from typing import Any, TypeVar

from ...runtime.contracts.signature import Argument
from .choices import Choice, Choices

T = TypeVar("T", bound=Argument)

_UNMADE = object()


class Chooser:
    """A choice that it has made stands, since the items of a list share theirs."""

    def __init__(self, random: Random, known: Choices) -> None:
        # A choice's kind and name settle the type of its value.
        self.choices: dict[Choice, Any] = {}
        self._known: dict[Choice, Any] = known
        self._random = random

    def choose(self, choice: Choice, new: Callable[[], T], fits: Callable[[T], bool] | None = None) -> T:
        value: T = self.choices.get(choice, _UNMADE)
        if value is _UNMADE:
            value = self._known.get(choice, _UNMADE)
            if value is _UNMADE or (fits is not None and not fits(value)):
                value = new()
            self.choices[choice] = value
        return value

    def among(self, choice: Choice, options: Sequence[T]) -> T:
        """`choose` for a few options. Most choices are of this kind, and it needs no functions made for it."""
        value: T = self.choices.get(choice, _UNMADE)
        if value is _UNMADE:
            value = self._known.get(choice, _UNMADE)
            if value is _UNMADE or value not in options:
                value = self._random.choice(options)
            self.choices[choice] = value
        return value

    def known_or_among(self, choice: Choice, options: Sequence[T]) -> T:
        """A known choice stands even if it is not one of the options."""
        return self.choose(choice, lambda: self._random.choice(options))

    def repeat(self, choice: Choice) -> Argument:
        """The known choice, or None. There is no other way to make one of this kind."""
        if choice not in self._known:
            return None
        value: Argument = self._known[choice]
        self.choices[choice] = value
        return value
