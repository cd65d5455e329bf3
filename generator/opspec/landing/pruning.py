"""Takes items out of a C++ file, with the helpers that only they used and the brackets that only held them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from opspec.landing.cpp_items import Item, Kind

_FRAMES = (Kind.COMMENT, Kind.DIRECTIVE, Kind.IF, Kind.ELSE, Kind.ENDIF, Kind.OPEN, Kind.CLOSE)


def reached(roots: Iterable[Item], items: Iterable[Item], names: Iterable[str] = ()) -> set[Item]:
    """Those of the items that the roots, or the names, lead to. It goes by name alone, so it errs towards too many."""
    by_name = defaultdict(list)
    for item in items:
        for name in item.names:
            by_name[name].append(item)
    found = {item for name in names for item in by_name.get(name, ())}
    pending = [*roots, *found]
    for user in pending:
        for name in by_name.keys() & user.mentions:
            for item in by_name[name]:
                if item not in found and item.releases & user.releases:
                    found.add(item)
                    pending.append(item)
    return found


def unused_after(items: Sequence[Item], removed: Collection[Item], may_go: Callable[[Item], bool]) -> set[Item]:
    """The helpers that the removed items used and nothing else does. If only helpers are left, that is all of them."""
    rest = [item for item in items if item not in removed and item.kind not in _FRAMES]
    helpers = [item for item in rest if item.names and may_go(item)]
    suspects = reached(removed, helpers)
    # What nothing here names may be a variable whose initialiser acts, or a function that torch_npu links to.
    inert = {
        item for item in helpers if item.kind is not Kind.VARIABLE and (item.is_local or "inline" in item.mentions)
    }
    inert |= suspects
    if all(item in inert or item.kind is Kind.USING for item in rest):
        return set(rest)
    suspects = {item for item in suspects if item.kind is not Kind.USING}
    users = [item for item in items if item not in removed and item not in suspects]
    return suspects - reached(users, suspects)


def is_hollow(items: Sequence[Item], removed: Collection[Item]) -> bool:
    return all(item in removed or item.kind in _FRAMES for item in items)


def without(text: str, items: Sequence[Item], removed: Collection[Item], rewritten: Mapping[Item, str]) -> str:
    """The file's text. All else keeps its bytes, and the gaps that removal joins are no wider than the widest was."""
    gone = {*removed, *_emptied(items, removed)}
    pieces: list[str] = []
    gaps: list[str] = []
    position = 0
    for item in items:
        gaps.append(text[position : item.start])
        position = item.end
        if item not in gone:
            closes = item.kind in (Kind.CLOSE, Kind.ENDIF, Kind.ELSE)
            gap = gaps[-1] if closes else max(gaps, key=len)
            if len(gaps) > 1 and pieces and not pieces[-1].endswith("\n"):
                gap += "\n"
            pieces += [gap, rewritten.get(item, item.text)]
            gaps = []
    return "".join(pieces) + text[position:]


def _emptied(items: Sequence[Item], removed: Collection[Item]) -> set[Item]:
    """The `#if`s and namespaces from which removal has taken everything."""
    emptied: set[Item] = set()
    open_frames: list[list[Item]] = [[]]  # each has what it holds so far
    for item in items:
        if item.kind in (Kind.IF, Kind.OPEN):
            open_frames.append([])
        open_frames[-1].append(item)
        if item.kind in (Kind.ENDIF, Kind.CLOSE) and len(open_frames) > 1:
            held = open_frames.pop()
            is_matched = (held[0].kind is Kind.IF) == (item.kind is Kind.ENDIF)
            contents = [each for each in held[1:-1] if each.kind is not Kind.ELSE]
            if is_matched and contents and all(each in removed or each in emptied for each in contents):
                emptied.update(held)
            open_frames[-1] += held
    return emptied
