"""The places in a backend's steps where the alias analysis cannot prove that memory is apart."""

from __future__ import annotations

from collections.abc import Iterator

from opspec.lang import ir
from opspec.lang.records import record
from opspec.lower.blocks import each_statement
from opspec.lower.memory.aliases import Aliases
from opspec.lower.memory.facts import Site
from opspec.lower.memory.operands import arguments, copy_source, tensors_read


@record
class Hazards:
    """What needs a copy, or a test for one, at run time."""

    private: set[Site]  # where a read-only input's memory gets a name through which it is written
    followed: set[Site]  # the possible copies of a mutated input that are written, and not copied back by the steps
    endangered: set[str]  # inputs that a write to an out= or in-place target could spoil before they are read


def find_hazards(steps: ir.Block, aliases: Aliases, targets: frozenset[str]) -> Hazards:
    private: set[Site] = set()
    written_copies: set[Site] = set()
    copied_back: set[Site] = set()
    endangered: set[str] = set()
    for statement in each_statement(steps):
        state = aliases.before(statement)
        written = aliases.written_by(statement, state)
        private |= {use.entry for use in written.uses if use.entry and use.input not in aliases.mutated}
        written_copies |= written.copies
        if written.inputs & aliases.mutated and (source := copy_source(statement)):
            copied_back |= aliases.memory(source, state).copies - written.copies
        if state.written & targets:
            endangered.update(_inputs_read(statement, aliases))
        elif written.inputs & targets:
            endangered.update(_inputs_rearranged(statement, aliases))
    return Hazards(private, written_copies - copied_back, endangered)


def _inputs_read(statement: ir.Statement, aliases: Aliases) -> Iterator[str]:
    state = aliases.before(statement)
    for value in arguments(statement):
        for tensor in tensors_read(value):
            yield from aliases.memory(tensor, state).inputs


def _inputs_rearranged(statement: ir.Statement, aliases: Aliases) -> Iterator[str]:
    """A step may read the very tensor that it writes, but not that memory in another order."""
    state = aliases.before(statement)
    for value in arguments(statement):
        memory = aliases.memory(value, state)
        if memory.may_be_rearranged:
            yield from memory.inputs
