"""Small steps away from a valid call's choices. An op with many inputs refuses nearly every larger one."""

from __future__ import annotations

from collections.abc import Iterator
from random import Random

from .choices import Choice, ChoiceKind, Choices, axes, map_sizes
from .values import COMMON_DTYPES

# Few rules read these, so they are drawn anew in each step, and few calls then show many of them.
_INCIDENTAL = (ChoiceKind.REQUIRES_GRAD, ChoiceKind.TARGET, ChoiceKind.ELEMENTS)
_MAX_TIED_SIZES = 6


def without_a_few(choices: Choices, random: Random) -> Choices:
    """One or two choices forgotten, with the incidental ones and some of the layouts."""
    firm = [choice for choice in choices if choice.kind not in _INCIDENTAL]
    forgotten = set(random.sample(firm, min(len(firm), random.choice((1, 1, 2)))))
    layout = ChoiceKind.LAYOUT
    forgotten.update([choice for choice in firm if choice.kind is layout and random.random() < 0.3])
    return {choice: choices[choice] for choice in firm if choice not in forgotten}


def tied_variations(choices: Choices) -> Iterator[Choices]:
    """One size, or one dtype, changed wherever it stands. That keeps tensors fitting where no pattern ties them."""
    sizes = dict.fromkeys(axis.size(choices) for axis in axes(choices))
    for old in [size for size in sizes if size > 1][:_MAX_TIED_SIZES]:
        for new in (2 * old, old + 1, 1, 0):
            yield _with_size(choices, old, new)
    dtypes = {choice: value for choice, value in choices.items() if choice.kind is ChoiceKind.DTYPE}
    for old_dtype in dict.fromkeys(dtypes.values()):
        sharing = [choice for choice, value in dtypes.items() if value == old_dtype]
        if len(sharing) > 1:
            yield from (choices | dict.fromkeys(sharing, dtype) for dtype in COMMON_DTYPES if dtype != old_dtype)


def with_new_elements(choices: Choices, inputs: set[str], random: Random) -> Choices:
    """The choices, with values for each of the inputs that has none."""
    if not inputs:
        return choices
    return {Choice(ChoiceKind.ELEMENTS, name): random.getrandbits(16) for name in sorted(inputs)} | choices


def _with_size(choices: Choices, old: int, new: int) -> Choices:
    return map_sizes(choices, lambda size: new if size == old else size)
