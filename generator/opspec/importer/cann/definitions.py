"""Reads an op's definition, `x_def.cpp`. Where an op has no `aclnn_x.cpp`, CANN's build makes its kernel from this."""

import re
from collections.abc import Iterator, Mapping

from opspec.diagnostics import Source, Span
from opspec.importer.cann.scanning import IDENTIFIER, bracketed, code_of
from opspec.importer.cann.spellings import CONFIGS, dtypes_in
from opspec.importer.cann.statements import Slot, Statement
from opspec.kernel_table.facts import Origin
from opspec.runtime.contracts.kinds import Role
from opspec.spec.model.kernel import CType

_CLASS = re.compile(r"\bclass\s+(\w+)\s*:\s*public\s+(?:ops::)?OpDef\b")
_MEMBER = re.compile(r'(?:\b(\w+)\s*(?:\.|->)\s*)?\b(Input|Output|Attr)\s*\(\s*"(\w+)"\s*\)([^;]*);')
_CONFIG = re.compile(r'\bAddConfig\s*\(\s*"(\w+)"\s*(?:,\s*(\w+))?')
_NAMED_LIST = re.compile(r"\b(\w+)\s*(?:\[\w*\]\s*)?=?\s*[({]+\s*((?:ge::)?(?:DataType::)?DT_[^;]*);")
_ATTRIBUTE_TYPES = {
    "Bool": CType.BOOL,
    "Int": CType.INT64,
    "Float": CType.DOUBLE,
    "String": CType.STRING,
    "ListBool": CType.BOOLS,
    "ListInt": CType.INTS,
    "ListFloat": CType.FLOATS,
}
_VALUE_TYPES = {"int64": CType.INTS, "bool": CType.BOOLS, "float32": CType.FLOATS}


def read_definition(source: Source) -> Iterator[Statement]:
    code = code_of(source)
    lists: dict[str, set[str]] = {}
    for name, items in _NAMED_LIST.findall(code):
        lists.setdefault(name, set()).update(dtypes_in(items))
    classes = list(_CLASS.finditer(code))
    ends = [match.start() for match in classes[1:]] + [len(code)]
    for match, end in zip(classes, ends, strict=False):
        body = code[match.end() : end]
        configs = {CONFIGS[added[1]]: added for added in _CONFIG.finditer(body) if added[1] in CONFIGS}
        slots = _slots(body, configs, lists)
        yield Statement(
            f"aclnn{match[1]}", Origin.DEFINITION, Span(source, *match.span(1)), slots, dict.fromkeys(configs, True)
        )


def _slots(body: str, configs: Mapping[str, re.Match[str]], lists: Mapping[str, set[str]]) -> list[Slot]:
    """In the order of the generated kernel: inputs, attributes, outputs. An output with an input's name updates it."""
    members: dict[str, dict[str, Slot]] = {"Input": {}, "Attr": {}, "Output": {}}
    for member in _MEMBER.finditer(body):
        owner, kind, name, chain = member.groups("")
        dtypes = _dtypes(chain, lists)
        if owner in ("", "this"):
            slot = members[kind][name] = _slot(kind, name, chain, dtypes)
            slot.allow(dtypes)
        elif name in members[kind]:
            slot = members[kind][name]
            # A configuration that a function returns has another name where it is added, so it may be any family's.
            later = {family: added[2] for family, added in configs.items() if added.start() > member.start()}
            slot.allow(dtypes, tuple(family for family, config in later.items() if config == owner))
        else:
            continue
        slot.is_open = slot.is_open or not dtypes
    for name in members["Input"].keys() & members["Output"].keys():
        members["Input"][name].role = Role.INOUT
        del members["Output"][name]
    slots = [slot for kind in members.values() for slot in kind.values()]
    for slot in slots:
        slot.name = _generated_name(slot, is_only_output=len(members["Output"]) == 1)
        for family, dtypes in slot.dtypes_on.items():
            slot.deny(slot.dtypes - dtypes, (family,))
    return slots


def _dtypes(chain: str, lists: Mapping[str, set[str]]) -> set[str]:
    call = re.search(r"\bDataType(?:List)?\s*\(", chain)
    if call is None:
        return set()
    arguments = " ".join(bracketed(chain, call.end() - 1)[0])
    return dtypes_in(arguments).union(*(lists.get(name, ()) for name in IDENTIFIER.findall(arguments)))


def _slot(kind: str, name: str, chain: str, dtypes: set[str]) -> Slot:
    if kind == "Attr":
        c_type = next((_ATTRIBUTE_TYPES[word] for word in IDENTIFIER.findall(chain) if word in _ATTRIBUTE_TYPES), None)
        return Slot(name, c_type, Role.IN, nullable="OPTIONAL" in chain and str(c_type).endswith(("[]", "*")))
    slot = Slot(name, CType.TENSOR, Role.IN if kind == "Input" else Role.OUT)
    slot.nullable = bool(re.search(r"ParamType\s*\(\s*OPTIONAL", chain))
    if re.search(r"ParamType\s*\(\s*DYNAMIC", chain):
        slot.type = CType.TENSORS
    elif "ValueDepend" in chain and len(dtypes) == 1:
        slot.type = _VALUE_TYPES.get(min(dtypes), CType.TENSOR)
    elif re.search(r"\bScalar(List)?\s*\(", chain):
        slot.type = CType.SCALARS if "ScalarList" in chain else CType.SCALAR
    return slot


def _generated_name(slot: Slot, *, is_only_output: bool) -> str:
    name = re.sub(r"_+(\w)", lambda match: match[1].upper(), slot.name)
    if slot.role is Role.INOUT:
        return f"{name}Ref"
    if slot.role is Role.OUT:
        name = "out" if is_only_output else name.removesuffix("Out") + "Out"
    return f"{name}Optional" if slot.nullable else name
