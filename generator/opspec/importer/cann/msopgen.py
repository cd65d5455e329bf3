"""Reads the JSON from which CANN's msopgen starts a kernel's project."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from opspec.diagnostics import Source, Span, fault, printable, suggest
from opspec.importer.cann.defined_ops import Definition, Member
from opspec.importer.cann.spellings import dtypes_in
from opspec.importer.failure import Untranslatable
from opspec.runtime.contracts.kinds import Role
from opspec.spec.model.kernel import CType

_ATTRIBUTE_TYPES = {
    "int": CType.INT64,
    "float": CType.DOUBLE,
    "bool": CType.BOOL,
    "string": CType.STRING,
    "str": CType.STRING,
    "listint": CType.INTS,
    "listfloat": CType.FLOATS,
    "listbool": CType.BOOLS,
}
_ITEM_TYPES = {CType.INTS: CType.INT64, CType.FLOATS: CType.DOUBLE, CType.BOOLS: CType.BOOL}
_PARAM_TYPES = ("required", "optional", "dynamic")
# Each stands for several dtypes.
_DTYPE_CLASSES = ("numbertype", "realnumbertype", "quantizedtype", "all", "basictype", "indexnumbertype")
_NAME = re.compile(r"[A-Za-z]\w*", re.ASCII)

Entry = Mapping[str, Any]


def op_entries(source: Source) -> Iterator[tuple[Entry, Span]]:
    """The objects of the file that describe an op, each with the place of its name."""
    try:
        root = json.loads(source.text)
    except json.JSONDecodeError as error:
        span = Span(source, error.pos, error.pos)
        raise fault("syntax", f"this is not JSON: {error.msg.lower()}", span, "fix the file") from None
    except (RecursionError, ValueError):
        raise fault(
            "limit", "the JSON is nested too deep, or has a number that is too long", Span(source, 0, 0)
        ) from None
    places = re.finditer(r'"op"\s*:\s*', source.text)
    for entry in root if isinstance(root, list) else [root]:
        if isinstance(entry, dict) and "op" in entry:
            place = next(places, None)
            yield entry, Span(source, *(place.span() if place else (0, 0)))


def definition_of(entry: Entry, span: Span) -> Definition:
    members = [
        *(_tensor(each, Role.IN) for each in _objects(entry, "input_desc")),
        *(_tensor(each, Role.OUT) for each in _objects(entry, "output_desc")),
        *map(_attribute, _objects(entry, "attr")),
    ]
    for (name, _, _), count in Counter(member.key for member in members).items():
        if count > 1:
            raise Untranslatable(f"it has `{name}` twice")
    if len({len(member.dtypes) for member in members if member.dtypes and member.is_combined}) > 1:
        raise Untranslatable("its tensors list different numbers of dtypes, so they form no combinations")
    return Definition(name=_name(entry, "op"), span=span, members=members)


def _objects(entry: Entry, key: str) -> list[Entry]:
    items = entry.get(key) or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise Untranslatable(f"`{key}` must be a list of objects")
    return items


def _name(entry: Entry, key: str) -> str:
    name = entry.get(key)
    if not isinstance(name, str) or not _NAME.fullmatch(name.strip()):
        raise Untranslatable(f"`{key}` must be a name of letters, digits and `_`, and is {json.dumps(name)[:80]}")
    return name.strip()


def _param_type(entry: Entry) -> str:
    param_type = str(entry.get("param_type", "required")).strip().lower()
    if param_type not in _PARAM_TYPES:
        advice = suggest(param_type, _PARAM_TYPES)
        raise Untranslatable(f"`{_name(entry, 'name')}` has the param_type `{printable(param_type)}`: {advice}")
    return param_type


def _tensor(entry: Entry, role: Role) -> Member:
    name, param_type, listed = _name(entry, "name"), _param_type(entry), entry.get("type") or []
    words = [str(word).strip() for word in (listed if isinstance(listed, list) else [listed])]
    member = Member(
        name=name,
        role=role,
        type=CType.TENSORS if param_type == "dynamic" else CType.TENSOR,
        is_optional=param_type == "optional",
    )
    if any(word.lower() in _DTYPE_CLASSES for word in words):
        return member
    for word in words:
        if not _NAME.fullmatch(word) or len(dtypes_in(word)) != 1:
            raise Untranslatable(
                f"`{name}` has the type `{printable(word[:80])}`, which is no dtype of a kernel's tensor"
            )
    # One dtype goes with every combination.
    return replace(member, dtypes=tuple(min(dtypes_in(word)) for word in words), is_combined=len(words) > 1)


def _attribute(entry: Entry) -> Member:
    name, spelled = _name(entry, "name"), str(entry.get("type", ""))
    c_type = _ATTRIBUTE_TYPES.get(spelled.strip().lower().replace("_", ""))
    if c_type is None:
        raise Untranslatable(f"`{name}` has the type `{printable(spelled[:80])}`, which no aclnn kernel takes")
    member = Member(name=name, is_attribute=True, type=c_type, is_optional=_param_type(entry) == "optional")
    written = entry.get("default_value")
    if not member.is_optional or written is None or (written == "" and c_type is not CType.STRING):
        return member
    default = _default(written, c_type)
    if default is None:
        raise Untranslatable(f"the default_value of `{name}`, {json.dumps(written)[:80]}, is no {spelled}")
    return replace(member, default=default)


def _default(value: object, c_type: CType) -> str | None:
    """As a schema spells it. These files often have a number or a list in quotes."""
    if c_type is CType.STRING:
        return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else None
    if isinstance(value, str):
        try:
            value = json.loads(value.lower().replace("{", "[").replace("}", "]"))
        except (ValueError, RecursionError):
            return None
    if c_type in _ITEM_TYPES:
        items = [_default(item, _ITEM_TYPES[c_type]) for item in value] if isinstance(value, list) else [None]
        return None if None in items else f"[{', '.join(map(str, items))}]"
    wanted = {CType.BOOL: (bool,), CType.INT64: (int,), CType.DOUBLE: (int, float)}[c_type]
    return repr(value) if type(value) in wanted else None
