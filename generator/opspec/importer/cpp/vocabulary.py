"""What the names of C++, ATen and torch_npu mean in the rule language, read from the standard library's files."""

import ast
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, TypedDict

from opspec.importer.cpp.conversions import as_argument, exactly, rounded
from opspec.importer.cpp.values import Setting, Term, Value
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.lang.types import Kind, Type
from opspec.project import STANDARD
from opspec.runtime.backports import parse_toml

_ANY = "any"  # the type of a parameter that nothing reads


class Returns(Enum):
    """What a function gives. A rule's type is whatever the checker finds it to be."""

    RULE = auto()
    SIZE = auto()  # an int that is never negative
    LIKE_ARGUMENTS = auto()  # a number of its arguments' C type
    SHAPES = auto()  # a tuple of them
    NOTHING = auto()


_RETURNS = {"size": Returns.SIZE, "same": Returns.LIKE_ARGUMENTS, "shapes": Returns.SHAPES, "void": Returns.NOTHING}
_NARROW_RESULTS = {"c_float": Kind.C_FLOAT, "c_int32": Kind.C_INT32}


@dataclass(frozen=True, kw_only=True)
class Meaning:
    """One overload of a C++ function or method. Its rules and messages are templates over its parameters."""

    name: str
    params: Mapping[str, Type | Setting]
    returns: Returns | Setting
    passed_as: Kind | None = None
    rule: str = ""
    let: Mapping[str, str] = field(default_factory=dict)
    checks: Mapping[str, str] = field(default_factory=dict)  # each condition with its message
    ranks: Mapping[str, Sequence[int]] = field(default_factory=dict)
    values: Mapping[str, Sequence[str]] = field(default_factory=dict)
    note: str = ""
    unchecked: str = ""  # what the function does in place of `checks`, if it does not make them

    def bind(self, arguments: Sequence[Value], *, converting: bool) -> dict[str, ir.Expr] | None:
        """The rule for each parameter, or None if the arguments do not fit."""
        if len(arguments) != len(self.params):
            return None
        parts = {}
        for (name, wanted), argument in zip(self.params.items(), arguments, strict=True):
            if isinstance(wanted, Setting):
                if wanted.name != _ANY and argument != wanted:
                    return None
                continue
            term = as_argument(argument, wanted) if converting else exactly(argument, wanted)
            if term is None or (not converting and isinstance(argument, Term) and not _is_same(argument, term)):
                return None
            parts[name] = term.expr if term.type.optional else rounded(term)
        return parts

    def all_checks(self, parts: Mapping[str, ir.Expr]) -> dict[str, str]:
        """With those of `ranks` and `values`."""
        checks = dict(self.checks)
        wanted = [
            (name, f"{name}.ndim in {list(ranks)}", f"have {_either(ranks)} axes") for name, ranks in self.ranks.items()
        ]
        wanted += [(name, f"{name} in {list(values)}", f"be {_either(values)}") for name, values in self.values.items()]
        for name, test, words in wanted:
            subject = parts[name]
            shown = subject.name if isinstance(subject, ir.Var) and not subject.name.startswith("_") else "an argument"
            checks[f"{name} is None or {test}" if subject.type.optional else test] = f"{shown} must {words}"
        return checks


def _is_same(argument: Term, fitted: Term) -> bool:
    return argument.type.required in (fitted.type.required, types.NONE)


def _either(options: Sequence[object]) -> str:
    return " or ".join(map(str, options))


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
    replaced: Mapping[str, Sequence[Meaning]]  # op-plugin's own, whose source is not read
    helpers: Mapping[str, Sequence[Meaning]]  # op-plugin's own, for a table that comes with no sources
    rewrites: Sequence[Rewrite]


class _WrittenMeaning(TypedDict, total=False):
    same_as: str
    rule: str
    let: dict[str, str]
    checks: dict[str, str]
    ranks: dict[str, list[int]]
    values: dict[str, list[str]]
    note: str
    unchecked: str


def _read(name: str) -> dict[str, Any]:
    return parse_toml((STANDARD / "importing" / name).read_text("utf-8"))


@functools.cache
def vocabulary() -> Vocabulary:
    written = _read("vocabulary.toml")
    return Vocabulary(
        constants={name: _constant(value) for name, value in written["constants"].items()},
        functions=_meanings(written["functions"]),
        methods=_meanings(written["methods"]),
        replaced=_meanings(written["replaced"]),
        helpers=_meanings(_read("table_helpers.toml")["functions"]),
        rewrites=[_rewrite(**rewrite) for rewrite in written["rewrites"]],
    )


def _constant(value: str | int) -> Term:
    if isinstance(value, str):
        return Term(rule(value))
    return Term(ir.Const(types.INT, value), natural=value >= 0)


def _rewrite(names: Mapping[str, str], long: str, short: str) -> Rewrite:
    variables = {name: ir.Var(_type(kind), name, _type(kind)) for name, kind in names.items()}
    return Rewrite(rule(long, **variables), short)


def _meanings(section: Mapping[str, str | _WrittenMeaning]) -> dict[str, list[Meaning]]:
    """A key may list several names, with `|` between them."""
    meanings: dict[str, list[Meaning]] = {}
    for signature, body in section.items():
        names, _, rest = signature.partition("(")
        (definition,) = ast.parse(f"def function({rest}: ...").body
        assert isinstance(definition, ast.FunctionDef) and definition.returns, signature
        params = {param.arg: _parameter(param) for param in definition.args.args}
        written: _WrittenMeaning = {"rule": body} if isinstance(body, str) else body
        returns = ast.unparse(definition.returns)
        for name in names.split("|"):
            if "same_as" in written:
                meaning = replace(meanings[written["same_as"]][0], name=name, params=params)
            else:
                meaning = Meaning(
                    name=name,
                    params=params,
                    returns=_setting(returns) or _RETURNS.get(returns, Returns.RULE),
                    passed_as=_NARROW_RESULTS.get(returns),
                    rule=written.get("rule", ""),
                    let=written.get("let", {}),
                    checks=written.get("checks", {}),
                    ranks=written.get("ranks", {}),
                    values=written.get("values", {}),
                    note=written.get("note", ""),
                    unchecked=written.get("unchecked", ""),
                )
            meanings.setdefault(name, []).append(meaning)
    return meanings


def _setting(annotation: str) -> Setting | None:
    return Setting(annotation) if annotation in (_ANY, "names", "context") else None


def _parameter(param: ast.arg) -> Type | Setting:
    assert param.annotation, param.arg
    annotation = ast.unparse(param.annotation)
    return _setting(annotation) or _type(annotation)


def _type(annotation: str) -> Type:
    if annotation in types.NAMED:
        return types.NAMED[annotation]
    return types.NAMED[annotation.removesuffix(" | None")].or_none
