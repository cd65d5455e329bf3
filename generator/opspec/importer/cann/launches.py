"""Reads what adapters pass to kernels: op-plugin's `EXEC_NPU_CMD`s, and the `gen_opapi` entries of its table."""

import re
from collections.abc import Iterator
from pathlib import Path

from opspec.diagnostics import Source, Span
from opspec.importer.cann.scanning import IDENTIFIER, calls_in, code_of, functions_in
from opspec.importer.cann.statements import Slot, Statement
from opspec.importer.cpp.library import RELEASE, Library
from opspec.importer.cpp.sources import Program
from opspec.importer.failure import Untranslatable
from opspec.importer.recipes import Passed, kernel_calls
from opspec.importer.table import read_table
from opspec.kernel_table.facts import Origin
from opspec.kernel_table.lines import KERNEL_NAME
from opspec.lang import types
from opspec.runtime.contracts.kinds import Role
from opspec.spec.check.inference import inferred_type
from opspec.spec.model.kernel import CType

_LAUNCH = re.compile(r"EXEC_(UPDATE_)?NPU_\w*CMD\w*")
_DECLARED_TYPE = r"(?:const\s+)?[\w:]+(?:<[^;(){}]*>)?(?:\s+const\b)?[\s*&]+(?:const\s+)?"
# The first pattern that is found in a declaration's type counts.
_DECLARED = {
    r"TensorList|<(at::)?Tensor\b.*(vector|ArrayRef)|(vector|Vector|ArrayRef)<.*Tensor": CType.TENSORS,
    r"(vector|ArrayRef)<.*Scalar\b": CType.SCALARS,
    r"IntArray|(vector|Vector|ArrayRef|array)<(int64_t|c10::SymInt)": CType.INTS,
    r"(vector|ArrayRef|array)<bool": CType.BOOLS,
    r"(vector|ArrayRef)<(double|float)": CType.FLOATS,
    r"\b(acl)?Tensor(Wrapper)?\b": CType.TENSOR,
    r"ScalarType|aclDataType": CType.DTYPE,
    r"\bScalar\b": CType.SCALAR,
    r"\bchar\b|string": CType.STRING,
    r"\bbool\b": CType.BOOL,
    r"\bdouble\b": CType.DOUBLE,
    r"\bfloat\b": CType.FLOAT,
    r"\b(uint64_t|size_t)\b": CType.UINT64,
    r"\buint32_t\b": CType.UINT32,
    r"\bint8_t\b": CType.INT8,
    r"\b(int|int32_t)\b": CType.INT32,
    r"\b(int64_t|long)\b": CType.INT64,
}
# The same for the value of an `auto`, or for an argument that is no name.
_VALUES = {
    r"^(true|false)$|value_or\((true|false)\)$|has_value\(\)$": CType.BOOL,
    r"^-?\d+$|value_or\(-?\d+\)$|\.size\([^()]+\)$|\.dim\(\)$|\.numel\(\)$": CType.INT64,
    r"^-?[\d.e-]+$|value_or\(-?[\d.e-]+\)$|toDouble\(\)$": CType.DOUBLE,
    r'^"|(c_str|data)\(\)\)?$': CType.STRING,
    r"\.sizes\(\)$|IntArrayRef|asIntArrayRef": CType.INTS,
    r"scalar_type\(\)$": CType.DTYPE,
    r"\.item\(\)$": CType.SCALAR,
    r"TensorList": CType.TENSORS,
    r"apply_tensor|Tensor\b|at::(empty|zeros|ones|full)|\.(contiguous|to|view|reshape|clone)\(": CType.TENSOR,
}
_ALLOCATION = re.compile(r"apply_tensor|ApplyTensor|at::(empty|zeros)")
_MAY_BE_NULL = re.compile(r"optional|Optional|value_or|Tensor\s*(\(\s*\)|\{\s*\})|nullptr|nullopt")
_WRAPPER = re.compile(r"(?:make_wrapper\s*\(|\{)\s*(\w+)\s*,")
_SAME_VALUE = re.compile(r"(?:[\w:]*\(|c10::value_or_else\((?=\w+,))?(\w+)(?:\)|, *\[.*|\.value_or\(.*)?", re.DOTALL)
_DECORATION = re.compile(r"^(format|default|empty)_|(_(const|wrapper|(?<=\w\w_)value|val|ptr|real|opt|char))+_?$|_$")


def read_launches(source: Source) -> Iterator[Statement]:
    code = code_of(source)
    for function in functions_in(code):
        for call in calls_in(function.body, _LAUNCH):
            if not call.arguments or not re.fullmatch(KERNEL_NAME, call.arguments[0]):
                continue
            kernel, *arguments = call.arguments
            if "UPDATE" in call.name:
                arguments = arguments[2:]  # the workspace and its size
            scope = _Scope(code[: function.start], ";".join(function.params) + ";" + function.body[: call.start])
            slots = [scope.slot(argument, position) for position, argument in enumerate(arguments)]
            for slot, argument in zip(slots, arguments, strict=True):
                if slot.role is Role.INOUT and arguments.count(argument) > 1:
                    slot.role = None  # it is read in one slot and written in another
            start = function.start + call.start
            span = Span(source, start, start + len(call.name))
            yield Statement(
                kernel,
                Origin.LAUNCH,
                span,
                _with_roles(slots),
                op=function.name,
                has_aclop=bool(re.search(rf"DO_COMPATIBILITY\(\s*{kernel}\s*,\s*acl_op::", function.body)),
            )


class _Scope:
    """The declarations that stand before a launch."""

    def __init__(self, outer: str, local: str) -> None:
        self.outer = outer
        self.local = local

    def slot(self, argument: str, position: int) -> Slot:
        if not IDENTIFIER.fullmatch(argument) or argument in ("true", "false", "nullptr"):
            nullable = bool(_MAY_BE_NULL.search(argument))
            leading = re.match(r"(\w+)\.", argument)
            return Slot(
                _plain(leading[1]) if leading else f"arg{position}", self._type_of_value(argument), nullable=nullable
            )
        slot = Slot(_plain(argument), self._type_of_name(argument))
        slot.nullable = slot.type is None  # a template's parameter may be an optional
        if re.fullmatch(r"\{\s*nullptr\s*\}", self._declaration(argument)[1]):
            return Slot(slot.name, slot.type, nullable=True, is_null=True)
        self._read_uses(argument, slot, set())
        return slot

    def _declaration(self, name: str) -> tuple[str, str]:
        """The type and the first value."""
        pattern = re.compile(rf"(?<![\w:])({_DECLARED_TYPE}){name}\b\s*(?:=(?!=)([^;]*)|([({{][^;]*)|[;,)\[])")
        for code in (self.local, self.outer):
            for mention in reversed(list(re.finditer(rf"\b{name}\b", code))):
                start = max(code.rfind(mark, 0, mention.start()) for mark in ";{}") + 1
                match = pattern.search(code, start, code.find(";", mention.end()) + 1 or len(code))
                if match and ("auto" in match[1] or _first(_DECLARED, match[1])):
                    return match[1], (match[2] or match[3] or "").strip()
        return "", ""

    def _type_of_name(self, name: str, depth: int = 0) -> CType | None:
        declared, value = self._declaration(name)
        if re.search(r"\bauto\b", declared):
            return self._type_of_value(value, depth + 1)
        return _first(_DECLARED, declared)

    def _type_of_value(self, value: str, depth: int = 0) -> CType | None:
        if cast := re.match(r"(?:static|const)_cast<(.*?)>\s*\(", value):
            return _first(_DECLARED, cast[1])
        same_as = re.fullmatch(
            r"(?:c10::value_or_else\()?(\w+)(\.(has_value\(\).|value\(|value_or\().*|,.*)?", value, re.DOTALL
        )
        if same_as and depth < 4 and (c_type := self._type_of_name(same_as[1], depth)):
            return c_type
        return _first(_VALUES, value)

    def _read_uses(self, name: str, slot: Slot, seen: set[str]) -> None:
        """A tensor that the adapter allocates, or takes by a reference that is not const, may be written."""
        seen.add(name)
        declared, first = self._declaration(name)
        values = [first, *re.findall(rf"\b{name}\s*=(?!=)([^;]*);", self.local)]
        # A tensor that starts undefined and is assigned several times is taken to get a value in every branch.
        starts_undefined = not first and re.search(rf"Tensor\s+{name}\s*;", self.local.partition("{")[2])
        if (starts_undefined and len(values) <= 2) or _MAY_BE_NULL.search(" ".join((declared, *values))):
            slot.nullable = True
        if "TensorWrapper" in declared or "make_wrapper" in first:
            slot.is_open = True
        if any(map(_ALLOCATION.search, values)):
            slot.role = Role.OUT
        elif not first and re.fullmatch(r"(at::)?Tensor\s*&\s*", declared):
            slot.role = Role.INOUT
        elif "optional<" in declared:
            slot.role = slot.role or Role.IN
        for value in values:
            inner = _WRAPPER.match(value.strip()) or _SAME_VALUE.fullmatch(value.strip())
            if inner and inner[1] not in seen:
                self._read_uses(inner[1], slot, seen)


def _first(patterns: dict[str, CType], text: str) -> CType | None:
    return next((c_type for pattern, c_type in patterns.items() if re.search(pattern, text)), None)


def _plain(name: str) -> str:
    return _DECORATION.sub("", name) or name


def _with_roles(slots: list[Slot]) -> list[Slot]:
    """Outputs follow inputs. A new tensor that comes before an input is a default for that slot, and is only read."""
    last_input = max((index for index, slot in enumerate(slots) if _is_read(slot)), default=-1)
    last_attribute = max((index for index, slot in enumerate(slots) if not slot.is_tensor), default=len(slots))
    for index, slot in enumerate(slots):
        if not slot.is_tensor:
            slot.role = Role.IN
        elif index > last_attribute and any(each.is_tensor for each in slots[:last_attribute]):
            slot.role = Role.IN if slot.role is Role.IN else Role.OUT
        elif slot.role is Role.INOUT and re.search("out|result", slot.name) and not _outputs_follow(slots, index):
            slot.role = Role.OUT
        elif slot.role is None or (slot.role is Role.OUT and (index < last_input or _outputs_follow(slots, index))):
            slot.role = Role.IN
    return slots


def _is_read(slot: Slot) -> bool:
    return slot.is_tensor and slot.role in (None, Role.IN)


def _outputs_follow(slots: list[Slot], index: int) -> bool:
    """Whether attributes come after this slot, and tensors after those."""
    return slots[-1].is_tensor and not all(slot.is_tensor for slot in slots[index:])


def read_table_launches(path: Path) -> Iterator[Statement]:
    entries = {entry.schema.full_name: entry for entry in read_table(path).entries}
    library = Library(Program(), RELEASE, lambda name: None)
    for entry in entries.values():
        try:
            calls = [] if entry.recipe is None else kernel_calls(entry, entries, library)
        except Untranslatable:
            continue  # the kernel is then known by its other sources
        for call in calls:
            slots = [_table_slot(each) for each in call.arguments]
            for index, slot in enumerate(slots):
                if slot.role is Role.OUT and any(map(_is_read, slots[index:])):
                    slot.role = Role.INOUT  # a result that stands among the inputs
            yield Statement(call.kernel, Origin.LAUNCH, entry.span, slots, op=entry.schema.op, has_aclop=entry.acl_op)


def _table_slot(passed: Passed) -> Slot:
    term = passed.term
    c_type = CType(types.C_TYPES[term.passed_as]) if term.passed_as in types.C_TYPES else inferred_type(term.type)
    return Slot(passed.name, c_type, passed.role, nullable=term.type.optional)
