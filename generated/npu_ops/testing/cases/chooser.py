"""Makes a call's choices: it repeats each known one that still applies, and makes the others at random."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from random import Random
from typing import TypeVar, cast

from ...runtime.contracts.signature import Argument
from .choices import Choice, ChoiceKind, Choices

T = TypeVar("T", bound=Argument)

_choice = functools.cache(Choice)  # Finding a named tuple is several times quicker than making it.


class Chooser:
    def __init__(self, random: Random, known: Choices) -> None:
        self.choices: Choices = {}
        self._random = random
        self._known = known

    def choose(self, kind: ChoiceKind, name: str, new: Callable[[], T], fits: Callable[[T], bool] | None = None) -> T:
        choice = _choice(kind, name)
        if choice in self.choices:  # The items of a list share theirs.
            return cast("T", self.choices[choice])  # A choice's kind and name settle its type.
        value = cast("T", self._known.get(choice))
        if choice not in self._known or (fits is not None and not fits(value)):
            value = new()
        self.choices[choice] = value
        return value

    def repeat(self, kind: ChoiceKind, name: str) -> Argument:
        """The known choice, or None. There is no other way to make one of this kind."""
        choice = _choice(kind, name)
        if choice in self._known:
            self.choices[choice] = self._known[choice]
        return self._known.get(choice)

    def known_or_among(self, kind: ChoiceKind, name: str, options: Sequence[T]) -> T:
        """A known choice stands even if it is not one of the options."""
        return self.choose(kind, name, lambda: self._random.choice(options))

    def among(self, kind: ChoiceKind, name: str, options: Sequence[T]) -> T:
        return self.choose(kind, name, lambda: self._random.choice(options), lambda known: known in options)
