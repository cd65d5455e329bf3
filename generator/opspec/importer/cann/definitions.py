"""Reads an op's definition, `x_def.cpp`. Where an op has no `aclnn_x.cpp`, CANN's build makes its kernel from this."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from opspec.diagnostics import Source, Span, fault
from opspec.importer.cann.defined_ops import Definition, Member
from opspec.importer.cann.scanning import IDENTIFIER, bracketed, code_of
from opspec.importer.cann.spellings import dtypes_in
from opspec.importer.cpp import operators
from opspec.importer.failure import Untranslatable
from opspec.lang import ir
from opspec.runtime.contracts.kinds import Role
from opspec.spec.model.kernel import CType
from opspec.target.dtypes import ACL_DTYPES

DEFINED_OP = re.compile(r"\b(?:class|struct)\s+(\w+)\s*(?:final\s*)?:\s*(?:public\s+)?(?:::)?(?:ops::)?OpDef\b")
_MEMBER = re.compile(r"(?:\b(\w+)\s*(?:\.|->)\s*)?\b(Input|Output|Attr)\s*\(")
_CHAINED = re.compile(r"\s*\.\s*(\w+)\s*\(")
_CONFIG = re.compile(r"\bAddConfig\s*\(")
_ASSIGNED = re.compile(r"\b(\w+)\s*(?:\[\w*\]\s*)?(?:=(?!=)\s*|(?=[({]+\s*(?:ge::)?(?:DataType::)?DT_))([^;]*)")
_TEXT = re.compile(r'"(\w+)"')
_ATTRIBUTE_TYPES = {
    "Bool": CType.BOOL,
    "Int": CType.INT64,
    "Float": CType.DOUBLE,
    "String": CType.STRING,
    "ListBool": CType.BOOLS,
    "ListInt": CType.INTS,
    "ListFloat": CType.FLOATS,
}
_MAX_ALIASES = 8

Calls = Mapping[str, Sequence[str]]  # the arguments of each call in a chain, by the method's name


def read_definitions(source: Source) -> Iterator[Definition]:
    code = code_of(source)
    constants = _Constants(code)
    classes = list(DEFINED_OP.finditer(code))
    ends = [match.start() for match in classes[1:]] + [len(code)]
    for match, end in zip(classes, ends, strict=False):
        yield _definition(match[1], Span(source, *match.span(1)), code[match.end() : end], constants)


class _Constants:
    """What the file's names are given."""

    def __init__(self, code: str) -> None:
        self._values: dict[str, list[str]] = {}
        for name, value in _ASSIGNED.findall(code):
            self._values.setdefault(name, []).append(value.strip())

    def meanings(self, expression: str) -> list[str]:
        """Several where the file gives a name several values."""
        meanings = [expression]
        for _ in range(_MAX_ALIASES):
            meanings = list(dict.fromkeys(value for each in meanings for value in self._values.get(each, [each])))
        return meanings

    def meaning(self, expression: str) -> str:
        first, *others = self.meanings(expression)
        return expression if others else first


def _definition(name: str, span: Span, body: str, constants: _Constants) -> Definition:
    added = [(bracketed(body, match.end() - 1)[0], match.start()) for match in _CONFIG.finditer(body)]
    named = [
        (_TEXT.fullmatch(constants.meaning(arguments[0])), arguments[1:], at) for arguments, at in added if arguments
    ]
    configs = [(chip[1].lower(), config, at) for chip, config, at in named if chip]
    chips: dict[str, list[Member]] = {chip: [] for chip, _, _ in configs}
    members: dict[object, Member] = {}
    unplaced = []
    for match in _MEMBER.finditer(body):
        owner, kind = match.groups("")
        arguments, end = bracketed(body, match.end() - 1)
        if end == len(body):
            raise fault("syntax", f"a bracket of `{name}` is never closed", span, "fix the file")
        spelled = _TEXT.fullmatch(constants.meaning(arguments[0])) if arguments else None
        member = _member(kind, spelled[1] if spelled else "", _chain(body, end), constants)
        if owner in ("", "this"):
            members[member.key] = member
            continue
        holders = [chip for chip, config, at in configs if config == [owner] and at > match.start()]
        for chip in holders:
            chips[chip].append(member)
        if not holders:
            unplaced.append(member)  # a function returns the configuration, and it is added under another name
    return Definition(
        name=name,
        span=span,
        members=list(members.values()),
        chips=chips,
        unplaced=unplaced,
        has_other_chips=len(configs) < len(added),
    )


def _chain(code: str, position: int) -> Calls:
    calls = {}
    while call := _CHAINED.match(code, position):
        calls[call[1]], position = bracketed(code, call.end() - 1)
    return calls


def _member(kind: str, name: str, calls: Calls, constants: _Constants) -> Member:
    presence = IDENTIFIER.findall(" ".join(calls.get("ParamType", calls.get("AttrType", ()))))[-1:]
    version = constants.meaning("".join(calls.get("Version", ()))).rstrip("uU")
    member = Member(
        name=name,
        role=Role.OUT if kind == "Output" else Role.IN,
        is_optional=presence in (["OPTIONAL"], ["VIRTUAL"]),
        version=int(version) if re.fullmatch(r"[0-9]{1,3}", version) else 0,
    )
    if kind == "Attr":
        return _attribute(member, calls, constants)
    member = _with_dtypes(member, calls, constants)
    return replace(member, type=_tensor_type(member, calls, is_list=presence == ["DYNAMIC"]) if name else None)


def _tensor_type(member: Member, calls: Calls, *, is_list: bool) -> CType | None:
    if "ValueDepend" in calls:
        # The kernel takes the values on the host.
        if set(member.dtypes) in ({"float32"}, {"bool"}):
            return CType.FLOATS if member.dtypes[0] == "float32" else CType.BOOLS
        return CType.INTS if member.dtypes and all("int" in dtype for dtype in member.dtypes) else None
    if "Scalar" in calls:
        return CType.SCALAR
    if "ScalarList" in calls:
        return CType.SCALARS
    return CType.TENSORS if is_list else CType.TENSOR


def _with_dtypes(member: Member, calls: Calls, constants: _Constants) -> Member:
    followed = calls.get("Follow", ())
    if followed and (model := _TEXT.fullmatch(followed[0])) and not re.search("FORMAT|SHAPE", "".join(followed[1:])):
        member = replace(member, follows=model[1])
    arguments = calls.get("DataType", calls.get("DataTypeList"))
    if not arguments:
        return member
    lists = [_dtype_list(each, constants) for each in constants.meanings(arguments[0])]
    dtypes = tuple(dtype for each in lists for dtype in each) if all(lists) else ()
    return replace(member, dtypes=dtypes, is_combined="DataType" in calls and len(lists) == 1)


def _dtype_list(expression: str, constants: _Constants) -> list[str]:
    """Empty unless every item is known."""
    braces = re.search(r"\{([^{}]*)\}", expression)
    items = (
        [dtypes_in(constants.meaning(item.strip())) for item in braces[1].split(",") if item.strip()] if braces else []
    )
    return [min(item) for item in items] if all(len(item) == 1 for item in items) else []


def _attribute(member: Member, calls: Calls, constants: _Constants) -> Member:
    method = next((name for name in calls if name in _ATTRIBUTE_TYPES), None)
    if method is None or not member.name:
        return replace(member, is_attribute=True, type=None)
    default = _default(calls[method][0], constants) if member.is_optional and calls[method] else ""
    if method == "Bool":
        default = {"0": "False", "1": "True"}.get(default, default)
    return replace(member, is_attribute=True, type=_ATTRIBUTE_TYPES[method], default=default)


def _default(expression: str, constants: _Constants) -> str:
    """As a schema spells it, or empty if it is not a constant that the file gives."""
    value = constants.meaning(expression)
    if listed := re.fullmatch(r"[\w:<>]*\s*\(?\{([^{}]*)\}\)?", value):
        items = [_literal(constants.meaning(item.strip()), constants) for item in listed[1].split(",") if item.strip()]
        return f"[{', '.join(items)}]" if all(items) else ""
    return _literal(value, constants)


def _literal(value: str, constants: _Constants) -> str:
    if cast := re.fullmatch(r"static_cast<\w+>\(([^()]*)\)", value):
        value = constants.meaning(cast[1].strip())
    if value in ("true", "false"):
        return value.capitalize()
    if re.fullmatch(r"(?:\w+::)*DT_\w+", value) and len(dtypes := dtypes_in(value)) == 1:
        return str(ACL_DTYPES[min(dtypes)].code)
    if value == "INT64_MAX" or re.fullmatch(r"std::numeric_limits<int64_t>::max\(\)", value):
        return str(2**63 - 1)
    try:
        if value.startswith('"'):
            return json.dumps(operators.string(value), ensure_ascii=False)
        number = operators.number(value).expr
    except Untranslatable:
        return ""
    return repr(number.value) if isinstance(number, ir.Const) else ""
