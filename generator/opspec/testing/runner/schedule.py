"""Packs the environments that different ops need into few processes, since one process can have only one."""

from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from opspec.target.env import Env

T = TypeVar("T")


@dataclass
class Group(Generic[T]):
    env: Env
    present: frozenset[str] = frozenset()  # kernels that a member needs not to be hidden
    members: list[T] = field(default_factory=list)


def pack(wishes: list[tuple[T, Env, frozenset[str]]]) -> list[Group[T]]:
    """Each wish is a member, its environment, and the kernels whose presence it can tell."""
    groups: list[Group[T]] = []
    for member, env, told in wishes:
        present = told - env.missing
        for group in groups:
            alike = replace(group.env, missing=env.missing) == env and bool(group.env.missing) == bool(env.missing)
            if alike and not (group.env.missing & present or env.missing & group.present):
                break
        else:
            groups.append(group := Group(env))
        group.env = replace(env, missing=group.env.missing | env.missing)
        group.present |= present
        group.members.append(member)
    return groups
