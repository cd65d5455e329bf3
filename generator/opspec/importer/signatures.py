"""Parses ATen schema strings, and writes their arguments as a spec does."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from opspec.importer.layout import Value
from opspec.importer.terms import Term, Untranslatable

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_HEAD = re.compile(rf"\s*(?:{_NAME}::)?({_NAME})(?:\.({_NAME}))?\s*\((.*)\)\s*->(.*)", re.DOTALL)
_ARGUMENT = re.compile(
    rf"({_NAME})(\([^()]*\))?((?:\?|\[[0-9]*\])*)(?:\s+({_NAME}))?(?:\s*=\s*(\S.*))?",
    re.DOTALL,
)
_RULE_TYPES = {"SymInt": "int", "ScalarType": "dtype"}
# The defaults that schemas spell as names.
_DEFAULTS = {"Mean": "1", "long": "int64", "float": "float32"}


@dataclass(frozen=True)
class Argument:
    name: str  # empty for an unnamed result
    type: str  # without the alias annotation
    alias: str  # such as `(a!)`
    default: str | None
    keyword: bool

    @property
    def mutated(self) -> bool:
        return "!" in self.alias

    @property
    def rule_type(self) -> str:
        kind = re.split(r"[?\[]", self.type)[0]
        kind = _RULE_TYPES.get(kind, kind)
        kind = f"list[{kind}]" if "[" in self.type else kind
        return f"{kind} | None" if self.type.endswith("?") else kind

    @property
    def term(self) -> Term:
        return Term(ast.Name(self.name), self.rule_type)

    def declaration(self, **fields: Value) -> Value:
        """As a spec's input."""
        kind = self.type.replace("Tensor", f"Tensor{self.alias}") if self.mutated else self.type
        if self.default is not None:
            kind += f" = {_DEFAULTS.get(self.default, self.default)}"
        if not fields:
            return kind
        return fields if kind == "Tensor" else {"type": kind, **fields}


@dataclass(frozen=True)
class Schema:
    name: str
    overload: str
    arguments: tuple[Argument, ...]
    returns: tuple[Argument, ...]

    @property
    def full_name(self) -> str:
        return f"{self.name}.{self.overload}" if self.overload else self.name

    @property
    def kind(self) -> str:
        first = self.arguments[0] if self.arguments else None
        named_so = self.name.endswith("_") and not self.name.endswith("__")
        if named_so and first and first.mutated and [result.alias for result in self.returns] == [first.alias]:
            return "inplace"
        return "out" if self.targets else "functional"

    @property
    def targets(self) -> tuple[Argument, ...]:
        """The out= arguments."""
        written = tuple(argument for argument in self.arguments if argument.keyword and argument.mutated)
        return written if [item.alias for item in written] == [item.alias for item in self.returns] else ()

    @property
    def op(self) -> str:
        """The name that its variants share."""
        return self.name[:-1] if self.kind == "inplace" else self.name

    @property
    def inputs(self) -> tuple[Argument, ...]:
        """The arguments of its functional form."""
        if self.kind == "inplace":
            first, *rest = self.arguments
            return (Argument(first.name, first.type, "", first.default, first.keyword), *rest)
        return tuple(argument for argument in self.arguments if argument not in self.targets)


def parse_schema(text: str) -> Schema:
    head = _HEAD.fullmatch(text)
    if head is None:
        raise Untranslatable("a schema has the form `name(Type argument, ...) -> Type`")
    results = head[4].strip()
    results = results[1:-1] if results.startswith("(") and results.endswith(")") else results or "?"
    arguments = tuple(_arguments(head[3]))
    names = [argument.name for argument in arguments]
    if "" in names or len(set(names)) < len(names):
        raise Untranslatable("each argument of a schema needs a name of its own")
    return Schema(head[1], head[2] or "", arguments, tuple(_arguments(results)))


def _arguments(text: str) -> Iterator[Argument]:
    keyword = False
    # A comma inside brackets or quotes belongs to a default.
    pieces = re.findall(r"""((?:\[[^][]*\]|"[^"]*"|'[^']*'|[^,])*+),""", text + ",") if text.strip() else []
    for piece in map(str.strip, pieces):
        if piece == "*":
            keyword = True
        elif match := _ARGUMENT.fullmatch(piece):
            yield Argument(match[4] or "", match[1] + match[3], match[2] or "", match[5], keyword)
        else:
            raise Untranslatable(f"`{piece}` is not of the form `Type name` or `Type name=default`")


def require_tensor_results(schema: Schema) -> None:
    for result in schema.returns:
        if result.type != "Tensor":
            raise Untranslatable(f"an op's results must be tensors, but one is {result.type}")
        if result.alias and not result.mutated:
            raise Untranslatable("an op cannot return a view of an input")


def output_names(wanted: Sequence[str], inputs: Sequence[Argument]) -> list[str]:
    """The wanted names, with blanks filled and none the same as an input's or another's."""
    taken = {argument.name for argument in inputs}
    names = []
    for position, name in enumerate(wanted):
        name = name or ("out" if len(wanted) == 1 else f"out{position}")
        while name in taken:
            name += "_out"
        taken.add(name)
        names.append(name)
    return names


def input_fields(inputs: Sequence[Argument], extra: dict[str, dict[str, Value]]) -> dict[str, Value]:
    """A spec's `inputs` and `keyword_inputs`."""
    sections: dict[str, Value] = {}
    for key, keyword in (("inputs", False), ("keyword_inputs", True)):
        if chosen := [argument for argument in inputs if argument.keyword == keyword]:
            sections[key] = {item.name: item.declaration(**extra.get(item.name, {})) for item in chosen}
    return sections
