"""Sets of torch releases, as op-plugin's tables and its `#if` lines write them."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Sequence

from opspec.spec.model.op import NEWEST, OLDEST, Version

Releases = frozenset[Version]
NO_RELEASES: Releases = frozenset()


def parse_release(word: str) -> Version:
    match = re.fullmatch(r"v([0-9]{1,3})\.([0-9]{1,3})", word.strip())
    if match is None:
        raise ValueError(f"`{word}` is not a torch release such as v2.7")
    return int(match[1]), int(match[2])


def read_releases(value: str | Sequence[str], known: Releases) -> Releases:
    """A YAML list is a range, and text with commas names each release."""
    if value == "all_version":
        return known
    if isinstance(value, str):
        return known & {parse_release(word) for word in value.split(",")}
    if len(value) != 2:
        raise ValueError("a range of releases is written `[first, last]`")
    first, last = value
    return between(parse_release(first), NEWEST if last == "newest" else parse_release(last), known)


def between(first: Version, last: Version, known: Releases) -> Releases:
    return frozenset(release for release in known if first <= release <= last)


def newest_range(releases: Releases, known: Releases) -> Releases:
    """The newest of the releases, and those before it as far as the first gap."""
    if not releases:
        return releases
    gaps = [release for release in known - releases if release < max(releases)]
    return frozenset(release for release in releases if not gaps or release > max(gaps))


def as_yaml(releases: Releases, known: Releases) -> str:
    if releases == known:
        return "all_version"
    if newest_range(releases, known) != releases:
        return ", ".join(map(_word, sorted(releases)))
    last = "newest" if max(releases) == max(known) else _word(max(releases))
    return f"[{_word(min(releases))}, {last}]"


def as_words(releases: Releases, known: Releases) -> str:
    if releases == known:
        return "every torch release"
    if len(releases) > 2 and newest_range(releases, known) == releases:
        return f"torch {_word(min(releases))} to {_word(max(releases))}"
    return f"torch {', '.join(map(_word, sorted(releases)))}"


def _word(release: Version) -> str:
    return f"v{release[0]}.{release[1]}"


def as_versions(releases: Releases, known: Releases) -> tuple[Version, Version]:
    """A range as a form has it. It stays open at an end where the table's releases end."""
    first = OLDEST if min(releases) == min(known) else min(releases)
    return first, NEWEST if max(releases) == max(known) else max(releases)


def as_condition(releases: Releases, known: Releases) -> str:
    """The C++ test for a range."""
    last = "VERSION_NEWEST" if max(releases) == max(known) else macro(max(releases))
    return f"VERSION_BETWEEN({macro(min(releases))}, {last})"


def macro(release: Version) -> str:
    return f"V{release[0]}R{release[1]}"


@functools.cache
def where_true(condition: str, known: Releases) -> Releases | None:
    """The releases for which an `#if` holds. None if it depends on something else."""
    python = re.sub(r"!(?!=)", " not ", condition).replace("&&", " and ").replace("||", " or ")
    try:
        tree = ast.parse(python.strip(), mode="eval").body
        return frozenset(release for release in known if _holds(tree, release, max(known)))
    except (SyntaxError, ValueError, RecursionError):
        return None


def _holds(node: ast.expr, current: Version, newest: Version) -> bool:
    def release(name: ast.expr) -> Version:
        word = name.id if isinstance(name, ast.Name) else ""
        named = {"CURRENT_VERSION": current, "VERSION_NEWEST": newest}
        return named.get(word) or parse_release(word.replace("V", "v").replace("R", "."))

    match node:
        case ast.Constant(value=int(number)):
            return number != 0
        case ast.UnaryOp(op=ast.Not()):
            return not _holds(node.operand, current, newest)
        case ast.BoolOp():
            answers = (_holds(value, current, newest) for value in node.values)
            return all(answers) if isinstance(node.op, ast.And) else any(answers)
        case ast.Call(func=ast.Name(id="VERSION_BETWEEN"), args=[first, last]):
            return release(first) <= current <= release(last)
        case ast.Compare(ops=[operator], comparators=[other]):
            left, right = release(node.left), release(other)
            if left == right:
                return isinstance(operator, ast.Eq | ast.LtE | ast.GtE)
            return isinstance(operator, ast.NotEq | ((ast.Lt | ast.LtE) if left < right else (ast.Gt | ast.GtE)))
    raise ValueError("not a test of the release")
