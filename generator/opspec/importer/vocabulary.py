"""What C++ names mean in the rule language, read from the standard library's vocabulary.toml."""

import ast
import functools
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import TypedDict

from opspec.importer.templates import rule
from opspec.importer.terms import Setting, Term, Translation, converted
from opspec.lang import ir, types
from opspec.lang.types import Type
from opspec.project import STANDARD
from opspec.target.dtypes import DTYPES

_SETTINGS = ("conv_setting", "matmul_setting")


class Returns(Enum):
    """What a function gives. A rule's type is whatever the checker finds it to be."""

    RULE = auto()
    SIZE = auto()  # an int that is never negative
    SHAPES = auto()  # a tuple of them


@dataclass(frozen=True, kw_only=True)
class Meaning:
    """One overload of a C++ function or method. Its rules and messages are templates over its parameters."""

    name: str
    params: Mapping[str, Type | Setting]
    returns: Returns | Setting
    rule: str = ""
    let: Mapping[str, str] = field(default_factory=dict)
    checks: Mapping[str, str] = field(default_factory=dict)  # each condition with its message
    ranks: Mapping[str, Sequence[int]] = field(default_factory=dict)
    values: Mapping[str, Sequence[str]] = field(default_factory=dict)
    note: str = ""

    def bind(self, arguments: Sequence[Translation]) -> dict[str, ir.Expr] | None:
        """The rule for each parameter, or None if the arguments do not fit."""
        if len(arguments) != len(self.params):
            return None
        parts = {}
        for (name, wanted), argument in zip(self.params.items(), arguments, strict=True):
            if isinstance(wanted, Setting):
                if argument != wanted:
                    return None
            elif isinstance(argument, Term) and (term := converted(argument, wanted)):
                parts[name] = term.expr
            else:
                return None
        return parts


@dataclass(frozen=True)
class Rewrite:
    """A shorter spelling of a rule. Each variable of the pattern stands for any rule of its type."""

    pattern: ir.Expr
    template: str


@dataclass(frozen=True, kw_only=True)
class Vocabulary:
    constants: Mapping[str, Term]
    functions: Mapping[str, Sequence[Meaning]]
    methods: Mapping[str, Sequence[Meaning]]
    rewrites: Sequence[Rewrite]


class _WrittenMeaning(TypedDict, total=False):
    same_as: str
    rule: str
    let: dict[str, str]
    checks: dict[str, str]
    ranks: dict[str, list[int]]
    values: dict[str, list[str]]
    note: str


class _WrittenRewrite(TypedDict):
    names: dict[str, str]
    long: str
    short: str


@functools.cache
def vocabulary() -> Vocabulary:
    written = tomllib.loads((STANDARD / "importing/vocabulary.toml").read_text("utf-8"))
    dtypes = {f"k{dtype.aten}": name for name, dtype in DTYPES.items()}
    return Vocabulary(
        constants={name: _constant(value) for name, value in (dtypes | written["constants"]).items()},
        functions=_meanings(written["functions"]),
        methods=_meanings(written["methods"]),
        rewrites=[_rewrite(rewrite) for rewrite in written["rewrites"]],
    )


def _constant(value: str | int) -> Term:
    if isinstance(value, str):
        return Term(rule(value))
    return Term(ir.Const(types.INT, value), natural=True)


def _rewrite(written: _WrittenRewrite) -> Rewrite:
    variables = {name: ir.Var(_type(kind), name, _type(kind)) for name, kind in written["names"].items()}
    return Rewrite(rule(written["long"], **variables), written["short"])


def _meanings(section: Mapping[str, str | _WrittenMeaning]) -> dict[str, list[Meaning]]:
    meanings: dict[str, list[Meaning]] = {}
    for signature, body in section.items():
        (definition,) = ast.parse(f"def {signature}: ...").body
        assert isinstance(definition, ast.FunctionDef) and definition.returns, signature
        params = {param.arg: _parameter(param) for param in definition.args.args}
        written: _WrittenMeaning = {"rule": body} if isinstance(body, str) else body
        if "same_as" in written:
            meaning = replace(meanings[written["same_as"]][0], name=definition.name, params=params)
        else:
            meaning = Meaning(
                name=definition.name,
                params=params,
                returns=_returns(ast.unparse(definition.returns)),
                rule=written.get("rule", ""),
                let=written.get("let", {}),
                checks=written.get("checks", {}),
                ranks=written.get("ranks", {}),
                values=written.get("values", {}),
                note=written.get("note", ""),
            )
        meanings.setdefault(definition.name, []).append(meaning)
    return meanings


def _parameter(param: ast.arg) -> Type | Setting:
    assert param.annotation, param.arg
    annotation = ast.unparse(param.annotation)
    return Setting(annotation) if annotation in _SETTINGS else _type(annotation)


def _type(annotation: str) -> Type:
    name = annotation.removesuffix(" | None")
    return types.NAMED[name] if name == annotation else types.NAMED[name].or_none


def _returns(annotation: str) -> Returns | Setting:
    if annotation in _SETTINGS:
        return Setting(annotation)
    return {"size": Returns.SIZE, "shapes": Returns.SHAPES}.get(annotation, Returns.RULE)
