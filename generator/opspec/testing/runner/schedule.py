"""Packs the environments that different ops need into few processes, since one process can have only one."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from opspec.target.env import Env

T = TypeVar("T")


@dataclass(frozen=True)
class Need(Generic[T]):
    member: T
    env: Env
    noticed: frozenset[str]  # the kernels whose presence or absence the member can tell

    @property
    def present(self) -> frozenset[str]:
        return self.noticed - self.env.missing


@dataclass
class Group(Generic[T]):
    """The members that share one process."""

    env: Env
    present: set[str] = field(default_factory=set)  # kernels that a member needs not to be hidden
    members: list[T] = field(default_factory=list)

    def suits(self, need: Need[T]) -> bool:
        """For a need whose environment differs at most in which kernels it hides."""
        hidden = self.env.missing
        return hidden.isdisjoint(need.present) and need.env.missing.isdisjoint(self.present)

    def add(self, need: Need[T]) -> None:
        if not need.env.missing <= self.env.missing:
            self.env = replace(self.env, missing=self.env.missing | need.env.missing)
        self.present |= need.present
        self.members.append(need.member)


def pack(needs: Iterable[Need[T]]) -> list[Group[T]]:
    groups: list[Group[T]] = []
    alike: dict[tuple[Env, bool], list[Group[T]]] = {}
    for need in needs:
        candidates = alike.setdefault((replace(need.env, missing=frozenset()), bool(need.env.missing)), [])
        group = next((group for group in candidates if group.suits(need)), None)
        if group is None:
            group = Group(need.env)
            groups.append(group)
            candidates.append(group)
        group.add(need)
    return groups
