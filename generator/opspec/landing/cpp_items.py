"""Cuts a C++ file into its items at namespace scope: functions, constants, types, directives and comments.

Only brackets and directives are followed, and no statement is parsed. So a body may hold any macro or `#if`, which a
parser with no preprocessor stumbles on.
"""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from enum import Enum, auto

from opspec.landing.releases import Releases, where_true
from opspec.landing.signatures import Signature, cpp_signature

_COMMENT = r"//(?:(?<=[\x00-\x7f])\\\r?\n|[^\n])*|/\*[\s\S]*?\*/"
_STRING = (
    r"""R"(?P<mark>[^()\s\\]{0,16})\([\s\S]*?\)(?P=mark)"|"(?:\\[\s\S]|[^"\\\n])*"|'(?:\\.[^'\n]{0,8}|[^'\\\n])'"""
)
_DIRECTIVE = r"\#[ \t]*(?P<word>\w*)(?P<rest>(?:\\\r?\n|/\*[\s\S]*?\*/|[^\n])*)"
PROSE = re.compile(f"{_COMMENT}|{_STRING}")
_BODY_TOKEN = re.compile(f"{_COMMENT}|{_STRING}|{_DIRECTIVE}|[{{}}]")
_HEAD_TOKEN = re.compile(rf"{_COMMENT}|{_STRING}|{_DIRECTIVE}|\boperator\s*[^\w\s(]+|[{{}}();=]")
_AT_DIRECTIVE = re.compile(_DIRECTIVE)
_AT_COMMENTS = re.compile(rf"(?:{_COMMENT})(?:[ \t\r]*\n?[ \t]*(?:{_COMMENT}))*")
_GAP = rf"(?=(?P<gap>(?:\s|{_COMMENT})*))(?P=gap)"  # The lookahead keeps a match from backtracking into a comment.
_AT_NAMESPACE = re.compile(rf'(?:(?:inline\s+)?namespace\b\s*(?P<name>[\w:]*)|extern\s*"C"){_GAP}\{{')
_AT_BARE_MACRO = re.compile(r"[A-Z][A-Z0-9_]+\([^\n{};]*\)(?=[ \t\r]*\n\s*[^\s{;])")
_SPACE = re.compile(r"[\s\ufeff]*")
_LINE_END = re.compile(rf"[ \t]*;?[ \t]*(?:{_COMMENT})?[ \t\r]*(?:\n|\Z)")
_TYPE = re.compile(r"\s*(?:template\s*<[^{]*?>\s*)?(?:enum\s+class|enum\s+struct|struct|class|union|enum)\b\s*(\w*)")
WORD = re.compile(r"[A-Za-z_]\w*")


class Kind(Enum):
    FUNCTION = auto()  # a definition
    PROTOTYPE = auto()
    CONSTANT = auto()  # or a type, or a macro: something that does nothing until it is named
    VARIABLE = auto()
    USING = auto()
    OTHER = auto()  # what may act by being there, as a registration does
    COMMENT = auto()  # one that stands apart. A comment directly above an item is part of it
    DIRECTIVE = auto()
    IF = auto()
    ELSE = auto()
    ENDIF = auto()
    OPEN = auto()  # of a namespace
    CLOSE = auto()


class Unreadable(Exception):
    def __init__(self, reason: str, offset: int) -> None:
        super().__init__(reason)
        self.offset = offset


@dataclass(eq=False)
class Item:
    kind: Kind
    start: int  # in the file. An item that has lines to itself takes them whole
    text: str
    namespace: str  # such as `op_api`, without the anonymous ones
    releases: Releases  # those for which it may be compiled
    is_certain: bool  # no `#if` around it tests anything but the release
    is_local: bool = False  # no other file can link to it
    names: tuple[str, ...] = ()  # those that it defines
    signature: Signature | None = None

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @functools.cached_property
    def mentions(self) -> frozenset[str]:
        return frozenset(WORD.findall(code_of(self.text)))


def code_of(text: str) -> str:
    """Without comments and strings."""
    return PROSE.sub(" ", text)


@dataclass
class _Branch:
    """The part of an `#if` that is being read."""

    releases: Releases
    remaining: Releases  # for the later branches
    is_certain: bool


def scan(text: str, known: Releases) -> list[Item]:
    """The items in order. Only white space lies between them."""
    return _Scanner(text, known).items()


class _Scanner:
    def __init__(self, text: str, known: Releases) -> None:
        self.text = text
        self.known = known
        self.branches = [_Branch(known, known, is_certain=True)]
        self.namespaces: list[str | None] = []  # "" for an anonymous one, and None for `extern "C"`

    def items(self) -> list[Item]:
        text = self.text
        items: list[Item] = []
        position = 0
        while (first := self._after_space(position)) < len(text):
            start = max(position, text.rfind("\n", position, first) + 1, int(text.startswith("\ufeff")))
            comments = _AT_COMMENTS.match(text, first)
            if comments:
                first = self._after_space(comments.end())
            is_apart = comments and (
                not items or text.count("\n", comments.end(), first) > 1 or text[first : first + 1] in ("", "}")
            )
            item, end = (self._new(Kind.COMMENT), comments.end()) if comments and is_apart else self._item_at(first)
            line_end = _LINE_END.match(text, end)
            position = line_end.end() if line_end else end
            item.start, item.text = start, text[start:position]
            items.append(item)
        if self.namespaces or len(self.branches) > 1:
            raise Unreadable("a namespace or an `#if` is never closed", len(text))
        return items

    def _after_space(self, position: int) -> int:
        space = _SPACE.match(self.text, position)
        return space.end() if space else position

    def _new(self, kind: Kind) -> Item:
        branch = self.branches[-1]
        namespace = "::".join(filter(None, self.namespaces))
        return Item(kind, 0, "", namespace, branch.releases, branch.is_certain, is_local="" in self.namespaces)

    def _item_at(self, first: int) -> tuple[Item, int]:
        """With where it ends."""
        if directive := _AT_DIRECTIVE.match(self.text, first):
            return self._directive(directive), directive.end()
        if opening := _AT_NAMESPACE.match(self.text, first):
            item = self._new(Kind.OPEN)
            self.namespaces.append(opening["name"])
            return item, opening.end()
        if self.text[first] == "}":
            if not self.namespaces:
                raise Unreadable("this `}` closes nothing", first)
            self.namespaces.pop()
            return self._new(Kind.CLOSE), first + 1
        if bare := _AT_BARE_MACRO.match(self.text, first):
            return self._new(Kind.OTHER), bare.end()
        return self._declaration(first)

    def _directive(self, directive: re.Match[str]) -> Item:
        word, rest = directive["word"], code_of(directive["rest"]).replace("\\\r\n", " ").replace("\\\n", " ")
        if word == "define":
            item = self._new(Kind.CONSTANT)
            item.names, item.is_local = tuple(WORD.findall(rest)[:1]), True
            return item
        if not word.startswith(("if", "el", "endif")):
            return self._new(Kind.DIRECTIVE)
        if word.startswith("if"):
            outer = self.branches[-1]
            before = _Branch(outer.releases, outer.releases, outer.is_certain)
        elif len(self.branches) > 1:
            before = self.branches.pop()
        else:
            raise Unreadable(f"this `#{word}` has no `#if`", directive.start())
        if word == "endif":
            return self._new(Kind.ENDIF)
        holds = None if word.endswith("def") else where_true("1" if word == "else" else rest, self.known)
        if holds is None:
            self.branches.append(_Branch(before.remaining, before.remaining, is_certain=False))
        else:
            self.branches.append(_Branch(before.remaining & holds, before.remaining - holds, before.is_certain))
        return self._new(Kind.IF if word.startswith("if") else Kind.ELSE)

    def _declaration(self, first: int) -> tuple[Item, int]:
        text = self.text
        depth = conditionals = 0
        brackets: list[int] = []  # where those outside any other open and close
        has_value = False
        position = first
        while token := _HEAD_TOKEN.search(text, position):
            position, symbol = token.end(), token[0]
            if token["word"] is not None:
                conditionals += token["word"].startswith("if") - (token["word"] == "endif")
            elif symbol in ("(", ")"):
                depth += 1 if symbol == "(" else -1
                if (symbol, depth) in (("(", 1), (")", 0)):
                    brackets.append(token.start())
            elif symbol == "=" and depth == 0:
                has_value = has_value or not text.startswith("template", first)
            elif symbol == "{" and not conditionals:
                position = self._after_braces(token.start())
                if depth == 0 and brackets and not has_value:
                    return self._function(Kind.FUNCTION, first, brackets), position
            elif symbol == ";" and depth == 0 and not conditionals:
                if brackets and not has_value and not re.match(r"(?:typedef|using)\b", text[first : first + 8]):
                    return self._function(Kind.PROTOTYPE, first, brackets), position
                return self._named_thing(code_of(text[first:position])), position
            elif symbol in ("{", "}", ";"):
                break
        raise Unreadable("cannot find the end of this declaration: an `#if` or a macro cuts through it", first)

    def _after_braces(self, opening: int) -> int:
        """Each branch of an `#if` starts at the depth that the first did."""
        depth = 0
        depths: list[int] = []
        for token in _BODY_TOKEN.finditer(self.text, opening):
            word = token["word"] or ""
            if word.startswith("if"):
                depths.append(depth)
            elif word.startswith(("el", "endif")):
                if not depths:
                    break
                if word == "endif":
                    depths.pop()
                else:
                    depth = depths[-1]
            elif token[0] in ("{", "}"):
                depth += 1 if token[0] == "{" else -1
                if depth == 0 and not depths:
                    return token.end()
        raise Unreadable("cannot find the `}` for this `{`", opening)

    def _function(self, kind: Kind, first: int, brackets: list[int]) -> Item:
        """One with no result type or no plain name is a macro's work, a constructor or an operator."""
        for opening, closing in zip(brackets[::2], brackets[1::2], strict=False):
            head = code_of(self.text[first:opening]).rstrip()
            named = re.search(r"(?<![\w:~])((?:\w+::)*)(\w+)$", head)
            if named and named[2] in ("__attribute__", "decltype"):
                continue
            if not named or not named.start() or "operator" in WORD.findall(head):
                break
            item = self._new(kind)
            item.namespace = "::".join(filter(None, [item.namespace, *named[1].split("::")]))
            item.is_local |= "static" in WORD.findall(head)
            item.names = () if named[1] else (named[2],)  # a member of a class is no helper
            item.signature = cpp_signature(named[2], code_of(self.text[opening + 1 : closing]))
            return item
        return self._new(Kind.OTHER)

    def _named_thing(self, code: str) -> Item:
        """An alias, a type or a variable."""
        head = re.split(r"[=;{\[]", code, maxsplit=1)[0]
        words = WORD.findall(head)
        item = self._new(Kind.OTHER)
        if "using" in words:
            item.kind, item.is_local = Kind.USING, True
            item.names = (words[-1],) if "=" in code else ()
        elif words[:1] in (["struct"], ["class"], ["typedef"]) and "{" not in code:
            item.kind, item.is_local, item.names = Kind.CONSTANT, True, () if "(" in code else (words[-1],)
        elif (declared := _TYPE.match(code)) and re.search(r"\}\s*;$", code) and "=" not in code.partition("{")[0]:
            members = re.findall(r"[{,]\s*(\w+)", code) if words[0] == "enum" else []
            item.kind, item.is_local, item.names = Kind.CONSTANT, True, (declared[1], *members)
        elif len(words) > 1 and "(" not in head and _has_one_declarator(code):
            is_constant = bool({"const", "constexpr"} & set(words))
            item.kind, item.names = Kind.CONSTANT if is_constant else Kind.VARIABLE, (words[-1],)
            item.is_local |= "static" in words or (is_constant and "extern" not in words)
        return item


def _has_one_declarator(code: str) -> bool:
    return not re.search(r",\s*\w+\s*[=;]", code)
