"""The part of a header that a compiler may read: no comments, no directives, and no branch that is never taken.

Includes and the compiler's flags are not known, so a condition may be undecided. All its branches then stay.
"""

import operator
import re
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tree_sitter import Node

from opspec.diagnostics import Source, Span, fault
from opspec.importer.syntax import children, parse_expression, part, text
from opspec.importer.terms import Untranslatable

MAX_NESTING = 64
# A backslash after a character that is not ASCII is the second byte of a GBK character, and joins no lines.
_COMMENT_OR_STRING = re.compile(r"""//(?:(?<=[\x00-\x7f])\\\n|.)*|/\*[\s\S]*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"?|'\\?.'""")
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w*)((?:\\\n|.)*)", re.MULTILINE)
_NUMBER = re.compile(r"([-+]?)(0x[0-9a-f]+|0b[01]+|[0-9]+)[ul]*", re.IGNORECASE)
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


class Macro(NamedTuple):
    """None stands for what is not known."""

    defined: bool | None = None
    value: int | None = None


class LiveCode(NamedTuple):
    text: str  # as long as the header, with spaces for what is left out
    undecided: list[int]  # where the directives of undecided conditions stand


@dataclass
class _Conditional:
    """An `#if` that is still open."""

    span: Span
    outer: ChainMap[str, Macro]
    is_settled: bool  # no later branch can be taken
    is_live: bool = False  # the current branch may be taken
    is_undecided: bool = False
    outcomes: list[dict[str, Macro]] = field(default_factory=list)  # what each live branch defines

    def enter(self, condition: str) -> ChainMap[str, Macro]:
        """Starts a branch, and gives the macros that hold in it."""
        value = 0 if self.is_settled else _evaluate(condition, self.outer)
        self.is_live = value != 0
        self.is_settled |= bool(value)
        self.is_undecided |= value is None
        defined: dict[str, Macro] = {}
        if self.is_live:
            self.outcomes.append(defined)
        return self.outer.new_child(defined)

    def close(self) -> ChainMap[str, Macro]:
        """A macro is known afterwards only if the one branch that can be taken defines it."""
        for defined in self.outcomes:
            self.outer.update(dict.fromkeys(defined, Macro()) if self.is_undecided else defined)
        return self.outer


def live_code(source: Source) -> LiveCode:
    code = _COMMENT_OR_STRING.sub(_without_comment, source.text)
    # Adapters are C++, whatever else includes the header.
    macros = ChainMap({"__cplusplus": Macro(True, 201703)})
    stack: list[_Conditional] = []
    kept: list[str] = []
    undecided: list[int] = []
    position = 0
    for directive in _DIRECTIVE.finditer(code):
        word, rest = directive[1], directive[2].replace("\\\n", "").strip()
        span = Span(source, *directive.span())
        before = code[position : directive.start()]
        kept += [before if not stack or stack[-1].is_live else " " * len(before), " " * len(directive[0])]
        position = directive.end()
        if word in ("if", "ifdef", "ifndef"):
            if len(stack) == MAX_NESTING:
                raise fault("limit", f"conditionals nest more than {MAX_NESTING} deep", span, "flatten them")
            stack.append(_Conditional(span, macros, is_settled=bool(stack) and not stack[-1].is_live))
        elif word not in ("elif", "elifdef", "elifndef", "else", "endif"):
            _define(word, rest, macros)
            continue
        elif not stack:
            raise fault("syntax", f"this `#{word}` has no `#if`", span, "mend the header")
        conditional = stack[-1]
        macros = stack.pop().close() if word == "endif" else conditional.enter(_condition(word, rest))
        if conditional.is_undecided:
            undecided.append(span.start)
    if stack:
        raise fault("syntax", "this conditional has no `#endif`", stack[-1].span, "mend the header")
    return LiveCode("".join(kept) + code[position:], undecided)


def _without_comment(token: re.Match[str]) -> str:
    return " " * len(token[0]) if token[0].startswith("/") else token[0]


def _condition(word: str, rest: str) -> str:
    if word == "else":
        return "1"
    if word.endswith("ndef"):
        return f"!defined({rest})"
    return f"defined({rest})" if word.endswith("def") else rest


def _define(word: str, rest: str, macros: ChainMap[str, Macro]) -> None:
    named = re.fullmatch(r"(\w+)(.*)", rest)
    if named and word == "define":
        # A body that names other macros means what they mean where it is used, so it is left unknown.
        macros[named[1]] = Macro(True, _evaluate(named[2], {}) if named[2].startswith((" ", "\t")) else None)
    elif named and word == "undef":
        macros[named[1]] = Macro(False, 0)


def _evaluate(condition: str, macros: Mapping[str, Macro]) -> int | None:
    try:
        return _value(parse_expression(re.sub(r"\bdefined\s+(\w+)", r"defined(\1)", condition)), macros)
    except (Untranslatable, ValueError):
        return None


def _value(node: Node, macros: Mapping[str, Macro]) -> int | None:
    if node.type in ("true", "false"):
        return node.type == "true"
    if node.type == "number_literal" and (number := _NUMBER.fullmatch(text(node))):
        is_octal = number[2].isdigit() and number[2].startswith("0")
        return int(number[1] + number[2], 8 if is_octal else 0)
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
    if symbol in ("&&", "and") and 0 in (left, right):
        return False
    if symbol in ("||", "or") and (left or right):
        return True
    if left is None or right is None:
        return None
    if symbol in ("&&", "and", "||", "or"):
        return bool(left)
    return _OPERATORS[symbol](left, right) if symbol in _OPERATORS else None
