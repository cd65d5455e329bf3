"""Reads op-plugin's `#if VERSION_BETWEEN(...)`, which keeps code for some releases of torch."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from opspec.importer.syntax import children, part, text
from opspec.lang.releases import FIRST_TORCH, LAST_TORCH
from opspec.spec.model.op import Version

Releases = frozenset[Version]
ALL_RELEASES: Releases = frozenset((FIRST_TORCH[0], minor) for minor in range(FIRST_TORCH[1], LAST_TORCH[1] + 1))
CONDITIONALS = ("preproc_if", "preproc_ifdef", "preproc_elif", "preproc_else", "preproc_elifdef")


@dataclass(frozen=True)
class Branch:
    releases: Releases | None  # None if its condition is about something else
    nodes: list[Node]


def branches(conditional: Node) -> Iterator[Branch]:
    """Each branch of an `#if`. No two have a release in common."""
    remaining: Releases | None = ALL_RELEASES
    node: Node | None = conditional
    while node is not None:
        condition = node.child_by_field_name("condition") or node.child_by_field_name("name")
        own = ALL_RELEASES if condition is None else _releases(condition)
        alternative = node.child_by_field_name("alternative")
        body = [child for child in node.named_children if child not in (condition, alternative)]
        if remaining is None or own is None:
            remaining = None
            yield Branch(None, body)
        else:
            yield Branch(remaining & own, body)
            remaining -= own
        node = alternative


def _releases(condition: Node) -> Releases | None:
    match condition.type:
        case "number_literal":
            return frozenset() if text(condition) == "0" else ALL_RELEASES
        case "parenthesized_expression":
            return _releases(children(condition)[0])
        case "unary_expression" if text(condition).startswith("!"):
            inner = _releases(part(condition, "argument"))
            return None if inner is None else ALL_RELEASES - inner
        case "binary_expression" if (sign := text(part(condition, "operator"))) in ("&&", "||"):
            left, right = _releases(part(condition, "left")), _releases(part(condition, "right"))
            if left is not None and right is not None:
                return left & right if sign == "&&" else left | right
        case "call_expression" if text(part(condition, "function")) == "VERSION_BETWEEN":
            match [_release(text(each)) for each in children(part(condition, "arguments"))]:
                case [tuple() as first, tuple() as last]:
                    return frozenset(each for each in ALL_RELEASES if first <= each <= last)
    return None


def _release(word: str) -> Version | None:
    if word == "VERSION_NEWEST":
        return LAST_TORCH
    numbered = re.fullmatch(r"V(\d{1,3})R(\d{1,3})", word)
    return (int(numbered[1]), int(numbered[2])) if numbered else None


def run_around(release: Version, releases: Releases) -> tuple[Version, Version]:
    """The first and last of the unbroken run of releases that holds this one."""
    major, first = release
    last = first
    while (major, first - 1) in releases:
        first -= 1
    while (major, last + 1) in releases:
        last += 1
    return (major, first), (major, last)
