"""What the alias analysis knows of a tensor, and of all the tensors at one point in the steps."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from opspec.lang.records import record

# A statement or an expression, by its `id`: equal ones at two places are different sites.
Site = int


@record
class Use:
    """One way in which an input's memory has come into a tensor."""

    input: str
    entry: Site | None  # where its memory first got a local name; None in an expression that reads the input itself


@record
class Memory:
    """What is known of a tensor, or of all the items of a list. The default describes no tensor at all."""

    uses: frozenset[Use] = frozenset()  # the inputs whose memory it may be
    bindings: frozenset[tuple[Site, str]] = frozenset()  # two locals may share memory if these meet
    copies: frozenset[Site] = frozenset()  # expressions at which it may have become a copy of a mutated input
    may_be_strided: bool = False  # its strides or its offset may differ from a new tensor's
    may_be_rearranged: bool = False  # it may be a part of an input, or have its elements in another order
    may_be_computed: bool = False  # it may be neither an input nor a copy of one

    @property
    def inputs(self) -> frozenset[str]:
        return frozenset(use.input for use in self.uses)

    def join(self, other: Memory) -> Memory:
        """What is known of a tensor that may be either."""
        return Memory(
            uses=self.uses | other.uses,
            bindings=self.bindings | other.bindings,
            copies=self.copies | other.copies,
            may_be_strided=self.may_be_strided or other.may_be_strided,
            may_be_rearranged=self.may_be_rearranged or other.may_be_rearranged,
            may_be_computed=self.may_be_computed or other.may_be_computed,
        )

    def bound(self, site: Site, name: str) -> Memory:
        """The same memory, once the statement at the site has given it this name."""
        uses = frozenset(Use(use.input, use.entry or site) for use in self.uses)
        return replace(self, uses=uses, bindings=self.bindings | {(site, name)})


NOTHING = Memory()
NEW = Memory(may_be_computed=True)


def joined(memories: Iterable[Memory]) -> Memory:
    result = NOTHING
    for memory in memories:
        if result is NOTHING:
            result = memory
        elif memory is not NOTHING:
            result = result.join(memory)
    return result


@record
class State:
    """What may hold before a statement, whichever way execution came."""

    locals: Mapping[str, Memory]
    written: frozenset[str] = frozenset()  # inputs

    def with_local(self, name: str, memory: Memory) -> State:
        return State({**self.locals, name: memory}, self.written)


def merged(*states: State | None) -> State | None:
    """What may hold where paths meet. None stands for a path that has ended."""
    live = [state for state in states if state is not None]
    if not live:
        return None
    names = {name for state in live for name in state.locals}
    memories = {name: joined(state.locals.get(name, NOTHING) for state in live) for name in names}
    return State(memories, frozenset(name for state in live for name in state.written))
