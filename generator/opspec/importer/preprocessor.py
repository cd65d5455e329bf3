"""The part of a header that a compiler may read: no comments, no directives, and no branch that is never taken.

Includes and the compiler's flags are not known, so a condition may be undecided. All its branches then stay.
"""

import operator
import re
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from tree_sitter import Node

from opspec.diagnostics import Source, Span, fault
from opspec.importer.failure import Untranslatable
from opspec.importer.syntax import children, parse_expression, part, text

MAX_NESTING = 64
# A backslash after a character that is not ASCII is the second byte of a GBK character, and joins no lines.
_COMMENT_OR_STRING = re.compile(
    r"""//(?:(?<=[\x00-\x7f])\\\n|.)*|/\*[\s\S]*?(?:\*/|\Z)|"(?:\\[\s\S]|[^"\\\n])*"?|'\\?.'"""
)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(?P<word>\w*)(?P<rest>(?:\\\n|.)*)", re.MULTILINE)
_OPENING = ("if", "ifdef", "ifndef")
_CONTINUING = ("elif", "elifdef", "elifndef", "else")
_NUMBER = re.compile(r"(?P<sign>[-+]?)(?P<digits>0x[0-9a-f]+|0b[01]+|[0-9]+)[ul]*", re.IGNORECASE)
_OPERATORS: Mapping[str, Callable[[int, int], int]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
}


@dataclass(frozen=True)
class Macro:
    """None stands for what is not known."""

    defined: bool | None = None
    value: int | None = None


@dataclass(frozen=True)
class LiveCode:
    text: str  # as long as the header, with spaces for what is left out
    undecided: list[int]  # where the directives of undecided conditions stand


@dataclass
class _Conditional:
    """An `#if` that is still open."""

    span: Span
    outer: ChainMap[str, Macro]
    is_settled: bool  # no later branch can be taken
    is_live: bool = False  # the current branch may be taken
    is_certain: bool = False  # whether it is taken is known, once the branches before it are not
    is_undecided: bool = False
    outcomes: list[dict[str, Macro]] = field(default_factory=list)  # what each live branch defines

    def enter(self, condition: str) -> ChainMap[str, Macro]:
        """Starts a branch, and gives the macros that hold in it."""
        value = 0 if self.is_settled else _evaluate(condition, self.outer)
        self.is_live, self.is_certain = value != 0, value is not None
        if value is None:
            self.is_undecided = True
        elif value != 0:
            self.is_settled = True
        defined: dict[str, Macro] = {}
        if self.is_live:
            self.outcomes.append(defined)
        return self.outer.new_child(defined)

    def close(self) -> ChainMap[str, Macro]:
        """A macro is known afterwards only if the one branch that can be taken defines it."""
        for defined in self.outcomes:
            self.outer.update(dict.fromkeys(defined, Macro()) if self.is_undecided else defined)
        return self.outer


class _Preprocessor:
    """What the directives so far have defined and opened."""

    def __init__(self) -> None:
        # Adapters are C++, whatever else includes the header.
        self.macros = ChainMap({"__cplusplus": Macro(defined=True, value=201703)})
        self.open: list[_Conditional] = []
        self.undecided: list[int] = []

    @property
    def is_live(self) -> bool:
        return not self.open or self.open[-1].is_live

    def follow(self, word: str, rest: str, span: Span) -> None:
        if word not in (*_OPENING, *_CONTINUING, "endif"):
            _define(word, rest, self.macros)
            return
        if word in _OPENING:
            if len(self.open) == MAX_NESTING:
                raise fault("limit", f"conditionals nest more than {MAX_NESTING} deep", span, "flatten them")
            self.open.append(_Conditional(span, self.macros, is_settled=not self.is_live))
        if not self.open:
            raise fault("syntax", f"this `#{word}` has no `#if`", span, "fix the header")
        conditional = self.open[-1]
        if word == "endif":
            self.macros = self.open.pop().close()
        else:
            self.macros = conditional.enter(_condition(word, rest))
        if conditional.is_undecided:
            self.undecided.append(span.start)


def live_code(source: Source) -> LiveCode:
    code = _COMMENT_OR_STRING.sub(_without_comment, source.text)
    state = _Preprocessor()
    pieces: list[str] = []
    position = 0
    for directive in _DIRECTIVE.finditer(code):
        before = code[position : directive.start()]
        pieces.append(before if state.is_live else _blanked(before))
        pieces.append(_blanked(directive[0]))
        position = directive.end()
        rest = directive["rest"].replace("\\\n", "").strip()
        state.follow(directive["word"], rest, Span(source, *directive.span()))
    if state.open:
        raise fault("syntax", "this conditional has no `#endif`", state.open[-1].span, "fix the header")
    return LiveCode("".join(pieces) + code[position:], state.undecided)


def with_macros(source: Source, macros: Mapping[str, str | None]) -> str:
    """The code with a 1 or a 0 for each condition that is decided. A macro that is None is known not to be defined."""
    state = _Preprocessor()
    for name, body in macros.items():
        _define("undef" if body is None else "define", f"{name} {body or ''}", state.macros)
    pieces: list[str] = []
    position = 0
    for directive in _DIRECTIVE.finditer(_COMMENT_OR_STRING.sub(_without_comment, source.text)):
        word = directive["word"]
        state.follow(word, directive["rest"].replace("\\\n", "").strip(), Span(source, *directive.span()))
        if word in (*_OPENING, *_CONTINUING) and word != "else" and state.open[-1].is_certain:
            decided = f"#{'if' if word in _OPENING else 'elif'} {int(state.open[-1].is_live)}"
            lines = "\n" * source.text.count("\n", *directive.span())
            pieces += [source.text[position : directive.start()], decided, lines]
            position = directive.end()
    return "".join(pieces) + source.text[position:]


def _blanked(code: str) -> str:
    return " " * len(code)


def _without_comment(token: re.Match[str]) -> str:
    return _blanked(token[0]) if token[0].startswith("/") else token[0]


def _condition(word: str, rest: str) -> str:
    if word == "else":
        return "1"
    if word.endswith("ndef"):
        return f"!defined({rest})"
    return f"defined({rest})" if word.endswith("def") else rest


def _define(word: str, rest: str, macros: ChainMap[str, Macro]) -> None:
    named = re.fullmatch(r"(\w+)(.*)", rest)
    if named is None:
        return
    name, body = named.groups()
    if word == "define":
        # A body that names other macros means what they mean where it is used, so it is left unknown.
        is_constant = body.startswith((" ", "\t"))
        macros[name] = Macro(defined=True, value=_evaluate(body, {}) if is_constant else None)
    elif word == "undef":
        macros[name] = Macro(defined=False, value=0)


def _evaluate(condition: str, macros: Mapping[str, Macro]) -> int | None:
    try:
        return _value(parse_expression(re.sub(r"\bdefined\s+(\w+)", r"defined(\1)", condition)), macros)
    except (Untranslatable, ValueError):
        return None


def _value(node: Node, macros: Mapping[str, Macro]) -> int | None:
    """None where it is not known."""
    if node.type in ("true", "false"):
        return node.type == "true"
    if node.type == "number_literal" and (number := _NUMBER.fullmatch(text(node))):
        is_octal = number["digits"].isdigit() and number["digits"].startswith("0")
        return int(number["sign"] + number["digits"], 8 if is_octal else 0)
    if node.type == "identifier":
        return macros.get(text(node), Macro()).value
    if node.type == "parenthesized_expression":
        return _value(children(node)[0], macros)
    if node.type == "call_expression" and text(part(node, "function")) == "defined":
        return macros.get(text(part(node, "arguments")).strip("() \t"), Macro()).defined
    if node.type == "unary_expression" and text(part(node, "operator")) in ("!", "not"):
        operand = _value(part(node, "argument"), macros)
        return None if operand is None else not operand
    if node.type == "binary_expression":
        left, right = _value(part(node, "left"), macros), _value(part(node, "right"), macros)
        return _combined(text(part(node, "operator")), left, right)
    return None


def _combined(symbol: str, left: int | None, right: int | None) -> int | None:
    """One known operand can decide `&&` or `||`."""
    if symbol in ("&&", "and") and 0 in (left, right):
        return False
    if symbol in ("||", "or") and (left or right):
        return True
    if left is None or right is None:
        return None
    if symbol in ("&&", "and", "||", "or"):
        return bool(left)
    return _OPERATORS[symbol](left, right) if symbol in _OPERATORS else None
