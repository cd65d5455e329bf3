"""What C++ names mean in the rule language, read from the standard library's data files."""

import ast
import functools
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import resources
from typing import Any

from opspec.importer.terms import Term, rule
from opspec.target.dtypes import DTYPES

# The conversions that C++ makes without being asked, and the rule for each.
_CONVERSIONS = {
    ("int", "float"): "x",
    ("int", "Scalar"): "x",
    ("float", "Scalar"): "x",
    ("int", "list[int]"): "[x]",
    ("int", "bool"): "x != 0",
}


@dataclass(frozen=True)
class Meaning:
    """One overload of a C++ function or method."""

    name: str
    params: Mapping[str, str]
    returns: str
    rule: str = ""
    let: Mapping[str, str] = field(default_factory=dict)
    checks: Mapping[str, str] = field(default_factory=dict)
    ranks: Mapping[str, Sequence[int]] = field(default_factory=dict)
    values: Mapping[str, Sequence[str]] = field(default_factory=dict)
    note: str = ""

    def bind(self, arguments: Sequence[Term]) -> dict[str, Term] | None:
        if len(arguments) != len(self.params):
            return None
        converted = map(convert, arguments, self.params.values())
        bound = {name: term for name, term in zip(self.params, converted, strict=True) if term}
        return bound if len(bound) == len(self.params) else None


@dataclass(frozen=True)
class Vocabulary:
    constants: Mapping[str, Term]
    functions: Mapping[str, Sequence[Meaning]]
    methods: Mapping[str, Sequence[Meaning]]
    rewrites: list[tuple[ast.expr, ast.expr]]


def convert(term: Term, wanted: str) -> Term | None:
    base = wanted.removesuffix(" | None")
    if term.type in (wanted, base) or (term.type == "None" and base != wanted):
        return term
    template = _CONVERSIONS.get((term.type, base))
    return Term(rule(template, x=term.rule), base) if template else None


@functools.cache
def data(name: str) -> dict[str, Any]:
    return tomllib.loads((resources.files("opspec.std") / "importing" / f"{name}.toml").read_text("utf-8"))


@functools.cache
def vocabulary() -> Vocabulary:
    source = data("vocabulary")
    named = {f"k{dtype.aten}": name for name, dtype in DTYPES.items()} | source["constants"]
    constants = {
        name: Term(rule(value), "dtype") if isinstance(value, str) else Term(ast.Constant(value), "int", natural=True)
        for name, value in named.items()
    }
    rewrites = [(rule(pattern), rule(replacement)) for pattern, replacement in source["rewrites"].items()]
    return Vocabulary(constants, _meanings(source["functions"]), _meanings(source["methods"]), rewrites)


def _meanings(section: Mapping[str, Any]) -> dict[str, list[Meaning]]:
    meanings: dict[str, list[Meaning]] = {}
    for signature, body in section.items():
        (definition,) = ast.parse(f"def {signature}: ...").body
        assert isinstance(definition, ast.FunctionDef) and definition.returns
        params = {param.arg: ast.unparse(param.annotation) for param in definition.args.args if param.annotation}
        fields: dict[str, Any] = {"rule": body} if isinstance(body, str) else body
        if "same_as" in fields:
            meaning = replace(meanings[fields["same_as"]][0], name=definition.name, params=params)
        else:
            meaning = Meaning(definition.name, params, ast.unparse(definition.returns), **fields)
        meanings.setdefault(definition.name, []).append(meaning)
    return meanings
