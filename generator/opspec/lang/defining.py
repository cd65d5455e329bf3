"""How the tables of built-ins define one. Import `BUILTINS` from builtin_table.py, which fills it."""

from __future__ import annotations

from typing import TypedDict

from opspec.lang import types
from opspec.lang.builtins import ANYTHING, Builtin, ErrorKind, ErrorKinds, Feature, OptionRead, Sharing, Syntax
from opspec.lang.notation import UNCHANGED, Notation, Precedence, bracketed, call, helper, infix, member, prefix
from opspec.lang.types import Kind, Type
from opspec.runtime.backports import Unpack
from opspec.target.options import OPTIONS

BUILTINS: dict[str, list[Builtin]] = {}

_TYPES = types.NAMED | {
    "ints": types.INTS,
    "tensors": types.TENSORS,
    "tensors?": types.OPTIONAL_TENSORS,
    **{f"{name}?": named.or_none for name, named in types.NAMED.items()},
    "soc": types.SOC,
    "void": types.VOID,
    "wrapped": types.WRAPPED,
    "wrapped_list": types.WRAPPED_LIST,
    "host": types.HOST,
    **{name: Type(Kind(name)) for name in types.C_TYPES},
}

RAISES_INDEX = frozenset({ErrorKind.INDEX})
RAISES_VALUE = frozenset({ErrorKind.VALUE})
RAISES_TORCH = frozenset({ErrorKind.TORCH})

# How a spec writes the built-ins whose names do not say it.
_SPELLINGS = {
    "neg": (Syntax.OPERATOR, prefix("-")),
    "not": (Syntax.OPERATOR, prefix("not ", Precedence.NOT)),
    "in": (Syntax.OPERATOR, infix("in")),
    "size": (Syntax.OPERATOR, member("{0}.shape[{1}]")),
    "[]": (Syntax.OPERATOR, member("{0}[{1}]")),
    "[i:]": (Syntax.OPERATOR, member("{0}[{1}:]")),
    "[:j]": (Syntax.OPERATOR, member("{0}[:{1}]")),
    "[i:j]": (Syntax.OPERATOR, member("{0}[{1}:{2}]")),
    "[::-1]": (Syntax.OPERATOR, member("{0}[::-1]")),
    "soc": (Syntax.WORD, call("soc")),
    "jit": (Syntax.WORD, call("jit")),
    "float inf": (Syntax.WORD, call('float("inf")')),
    "float -inf": (Syntax.WORD, call('float("-inf")')),
    "float nan": (Syntax.WORD, call('float("nan")')),
    "as float": (Syntax.CONVERSION, UNCHANGED),
    "as Scalar": (Syntax.CONVERSION, UNCHANGED),
    "as optional items": (Syntax.CONVERSION, UNCHANGED),
    **{sign: (Syntax.OPERATOR, bracketed(sign)) for sign in ("&", "|", "^", "<<", ">>")},
    **{f"options.{name}": (Syntax.WORD, call(f"options.{name}")) for name in OPTIONS},
    "as acl_dtype": (Syntax.CONVERSION, UNCHANGED),
}


class Traits(TypedDict, total=False):
    """The fields of `Builtin` that an entry may set."""

    reads_env: bool
    sharing: Sharing | None
    owns_list: bool
    keeps_literal: bool
    in_gradients: bool
    acts: bool
    writes: tuple[int, ...]
    feature: Feature
    origin: OptionRead


def _slots(first: int, end: int) -> str:
    return ", ".join(f"{{{index}}}" for index in range(first, end))


def _spelling(name: str, count: int) -> tuple[Syntax, Notation]:
    if name in _SPELLINGS:
        return _SPELLINGS[name]
    if name.endswith("()"):
        return Syntax.METHOD, member(f"{{0}}{name.removesuffix('()')}({_slots(1, count)})")
    if name.startswith("."):
        return Syntax.ATTRIBUTE, member(f"{{0}}{name}")
    if name.isidentifier():
        return Syntax.FUNCTION, call(f"{name}({_slots(0, count)})")
    return Syntax.OPERATOR, infix(name)


def make(
    name: str,
    signature: str,
    cpp: Notation | None = None,
    python: Notation | None = None,
    raises: ErrorKinds = ANYTHING,
    **traits: Unpack[Traits],
) -> Builtin:
    """`cpp` defaults to the helper of the same name, and `python` to the rule, with `rules.` before a function."""
    before, _, after = signature.partition("->")
    params = tuple(_TYPES[word] for word in before.split())
    syntax, rule = _spelling(name, len(params))
    if cpp is None:
        cpp = helper(f"{name.strip('.()')}({_slots(0, len(params))})")
    if python is None:
        python = call(f"rules.{rule.text}") if syntax is Syntax.FUNCTION else rule
    result = types.of_results([_TYPES[word] for word in after.split()])
    return Builtin(
        name=name,
        params=params,
        result=result,
        syntax=syntax,
        rule=rule,
        cpp=cpp,
        python=python,
        raises=raises,
        **traits,
    )


def define(
    name: str,
    signature: str,
    cpp: Notation | None = None,
    python: Notation | None = None,
    raises: ErrorKinds = ANYTHING,
    **traits: Unpack[Traits],
) -> None:
    BUILTINS.setdefault(name, []).append(make(name, signature, cpp, python, raises, **traits))
