"""Reads ATen schema strings.

torchgen reads each argument and each result. Its `FunctionSchema` cannot read the whole: it holds a schema to ATen's
own conventions and spacing, which custom ops do not keep, such as that only `self` is updated and returned.
"""

import re
import string
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torchgen.model as torchgen

from opspec.importer.failure import Untranslatable
from opspec.lang import ir, types
from opspec.lang.check.names import name_in_rules
from opspec.runtime.contracts.kinds import FormKind
from opspec.spec.check.outputs import RESULT_TYPES
from opspec.spec.model.schema import SchemaType
from opspec.spec.model.tensors import TENSOR_RESULT

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_OUTLINE = re.compile(
    rf"\s*(?:{_NAME}::)?(?P<name>{_NAME})(?:\.(?P<overload>{_NAME}))?\s*\((?P<arguments>.*)\)\s*->(?P<results>.*)",
    re.DOTALL,
)
_MUTATED = re.compile(r"Tensor(?P<before>[][?]*) *(?:!|\((?P<letter>\w+)!\))(?P<after>[][?]*) *")
# A comma inside brackets or quotes belongs to a default. The lookahead keeps the match from backtracking.
_UP_TO_COMMA = re.compile(r"""(?=((?:\[[^][]*\]|"[^"]*"|'[^']*'|[^,])*))\1,""")


@dataclass(frozen=True, kw_only=True)
class Argument:
    name: str
    type: SchemaType  # `annotated` if the op writes to it
    alias: str = ""  # the `a` of `Tensor(a!)`
    default: str | None = None  # as the schema spells it
    keyword: bool = False

    @property
    def var(self) -> ir.Var:
        return ir.Var(self.type.rule_type, name_in_rules(self.name), self.type.rule_type)

    @property
    def is_plain_tensor(self) -> bool:
        return self.type.rule_type == types.TENSOR


@dataclass(frozen=True)
class Returned:
    """A result of an op."""

    name: str  # empty if it has none
    alias: str  # that of the argument which it is, if any
    type: SchemaType = TENSOR_RESULT


@dataclass(frozen=True, kw_only=True)
class Schema:
    name: str
    overload: str
    arguments: tuple[Argument, ...]
    returns: tuple[Returned, ...]

    @property
    def full_name(self) -> str:
        return f"{self.name}.{self.overload}" if self.overload else self.name

    @property
    def kind(self) -> FormKind:
        if self.name.endswith("_") and not self.name.endswith("__") and self.arguments:
            first = self.arguments[0]
            is_whole_list = (
                first.type.is_list and not self.returns and not any(each.type.annotated for each in self.arguments[1:])
            )
            if first.type.annotated and (is_whole_list or self._returns_exactly([first])):
                return FormKind.INPLACE
        return FormKind.OUT if self.targets else FormKind.FUNCTIONAL

    @property
    def targets(self) -> tuple[Argument, ...]:
        """The out= arguments."""
        written = tuple(argument for argument in self.arguments if argument.keyword and argument.type.annotated)
        return written if self._returns_exactly(written) else ()

    def _returns_exactly(self, arguments: Sequence[Argument]) -> bool:
        return [argument.alias for argument in arguments] == [result.alias for result in self.returns]

    @property
    def op(self) -> str:
        """The name that its variants share."""
        return self.name.removesuffix("_") if self.kind is FormKind.INPLACE else self.name

    @property
    def inputs(self) -> tuple[Argument, ...]:
        """The arguments of its functional form."""
        if self.kind is FormKind.INPLACE:
            first, *rest = self.arguments
            return (replace(first, type=replace(first.type, annotated=False), alias=""), *rest)
        targets = self.targets
        return tuple(argument for argument in self.arguments if argument not in targets)

    @property
    def names_its_results(self) -> bool:
        return bool(self.returns) and all(result.name for result in self.returns)


def parse_schema(text: str) -> Schema:
    """Refuses a schema that a spec cannot have."""
    outline = _OUTLINE.fullmatch(text)
    if outline is None or not outline["results"].strip():
        raise Untranslatable("a schema has the form `name(Type argument, ...) -> Type`")
    arguments = []
    keyword = False
    free_letters = [letter for letter in string.ascii_lowercase if f"({letter}!)" not in text]
    for item in _items(outline["arguments"]):
        if item == "*":
            keyword = True
        else:
            arguments.append(_argument(_with_usual_mark(item, free_letters), keyword))
    if len({argument.name for argument in arguments}) < len(arguments):
        raise Untranslatable("each argument of a schema needs a name of its own")
    results = outline["results"].strip()
    if results.startswith("(") and results.endswith(")"):
        results = results[1:-1]
    returns = tuple(_result(item) for item in _items(results))
    return Schema(name=outline["name"], overload=outline["overload"] or "", arguments=tuple(arguments), returns=returns)


def _items(text: str) -> list[str]:
    if not text.strip():
        return []
    return [item.strip() for item in _UP_TO_COMMA.findall(text + ",")]


def _with_usual_mark(argument: str, free_letters: list[str]) -> str:
    """The argument with `Tensor!` or `Tensor?(a!)` spelt as ATen's own schemas have it."""
    match = _MUTATED.match(argument)
    if match is None or not (match["letter"] or free_letters):
        return argument
    letter = match["letter"] or free_letters.pop(0)
    return f"Tensor({letter}!){match['before']}{match['after']} {argument[match.end() :]}"


def _declaration(text: str) -> torchgen.Return:
    """A type with an optional alias and an optional name, which is also how an argument begins."""
    try:
        declared = torchgen.Return.parse(" ".join(text.split()))
    except RuntimeError as error:
        raise Untranslatable(f"`{text}` is not of the form `Type name` or `Type name=default`: {error}") from None
    except (AssertionError, ValueError):
        raise Untranslatable(f"`{text}` is not of the form `Type name` or `Type name=default`") from None
    if declared.name and not re.fullmatch(_NAME, declared.name):
        raise Untranslatable(f"`{declared.name}` cannot be a name in a schema")
    return declared


def _argument(text: str, keyword: bool) -> Argument:
    head, equals, default = text.partition("=")
    if equals and not default.strip():
        raise Untranslatable(f"`{text}` lacks a default after its `=`")
    declared = _declaration(head.strip())
    if not declared.name:
        raise Untranslatable("each argument of a schema needs a name of its own")
    try:
        schema_type = SchemaType.parse(str(declared.type))
    except ValueError as error:
        raise Untranslatable(str(error)) from None
    return Argument(
        name=declared.name,
        type=replace(schema_type, annotated=declared.is_write),
        alias=_written_alias(declared),
        default=default.strip() or None,
        keyword=keyword,
    )


def _result(text: str) -> Returned:
    declared = _declaration(text)
    if str(declared.type) not in RESULT_TYPES:
        raise Untranslatable(f"an op cannot return {declared.type}")
    if declared.annotation and not declared.is_write:
        raise Untranslatable("an op cannot return a view of an input")
    return Returned(declared.name or "", _written_alias(declared), SchemaType.parse(str(declared.type)))


def _written_alias(declared: torchgen.Return) -> str:
    if declared.annotation and declared.is_write:
        return str(declared.annotation.alias_set[0])
    return ""
