"""Reads a kernel's own code, `aclnn_x.cpp`: what it logs as outputs, and what its checks let through."""

import re
from collections.abc import Iterator, Mapping

from opspec.diagnostics import Source, Span
from opspec.importer.cann.scanning import IDENTIFIER, Call, Function, calls_in, code_of, functions_in
from opspec.importer.cann.spellings import chips_in, dtypes_in
from opspec.importer.cann.statements import Slot, Statement
from opspec.importer.headers import prototypes_in
from opspec.kernel_table.facts import Origin
from opspec.kernel_table.lines import KERNEL_NAME
from opspec.runtime.contracts.kinds import Role

_ENTRY = re.compile(rf"{KERNEL_NAME}GetWorkspaceSize")
_LIST = re.compile(r"DataType\s*(?:,\s*\w+\s*)?>\s*&?\s*(\w+)\s*=?\s*\{([^{}]*)\}")
_DTYPE_CHECK = "OP_CHECK_DTYPE_NOT_SUPPORT"
_OTHER_DTYPE_CHECK = re.compile(r"Check\w*Dtype\w*|CheckType")  # in a shared header, so its meaning is not known
_ONE_DTYPE = re.compile(r"(?:DTYPE_NOT_MATCH\(\s*|\b(?=\w+->))(\w+)(?:,|->GetDataType\(\)\s*!=)\s*[\w:]*?(DT_\w+)")
_SAME_DTYPE = re.compile(r"DTYPE_NOT_(?:MATCH|SAME)\(\s*(\w+),\s*(\w+)")
_STORE = "ViewCopy"  # of a result, into one of the caller's tensors
_LOGGED = re.compile("DFX_IN|DFX_OUT")
_CHIP = re.compile(r"\b(?:SocVersion::\w+|DAV_\d+|IsRegbase|IsRegBase)")
_ARGUMENT = re.compile(r"(?:const_cast<[^<>]*>)?[(*\s]*(\w+)\)?(?:\[\w+\])?(?:->GetDataType\(\))?")
_MAX_CALL_DEPTH = 6


def read_entry_points(source: Source) -> Iterator[Statement]:
    code = code_of(source)
    functions: dict[str, list[Function]] = {}
    for function in functions_in(code):
        functions.setdefault(function.name, []).append(function)
    lists: dict[str, set[str]] = {}
    for name, items in _LIST.findall(code):
        lists.setdefault(name, set()).update(dtypes_in(items))
    file = _File(functions, lists)
    for name, (function, *_) in functions.items():
        if not _ENTRY.fullmatch(name):
            continue
        for prototype in prototypes_in(Source(source.path, f"aclnnStatus {name}({', '.join(function.params)});")):
            slots = {param.name: Slot(param.name, param.type) for param in prototype.params}
            _read_roles(function, slots)
            reading = _Reading(file)
            reading.follow(function, slots, 0)
            has_lists = any(slot.dtypes or slot.dtypes_on for slot in slots.values())
            for slot in slots.values():
                slot.is_open = slot.is_open and not reading.listed.get(slot.name)
                is_listed = slot.dtypes or slot.dtypes_on or slot.is_open
                slot.is_unchecked = (has_lists and not is_listed) or slot.name in reading.matched
                slot.nullable = slot.name in reading.tested - reading.required
            span = Span(source, function.start, function.start)
            yield Statement(
                prototype.name, Origin.CODE, span, list(slots.values()), dict.fromkeys(reading.families, True)
            )


def _read_roles(function: Function, slots: Mapping[str, Slot]) -> None:
    logged = {call.name: call.arguments for call in calls_in(function.body, _LOGGED)}
    for name, slot in slots.items():
        if name in logged.get("DFX_OUT", ()):
            slot.role = Role.INOUT if name in logged.get("DFX_IN", ()) else Role.OUT
        elif name in logged.get("DFX_IN", ()):
            slot.role = Role.IN


class _File:
    def __init__(self, functions: Mapping[str, list[Function]], lists: Mapping[str, set[str]]) -> None:
        self.functions = functions
        self.lists = lists
        self._followed = re.compile("|".join((_STORE, _DTYPE_CHECK, _OTHER_DTYPE_CHECK.pattern, *functions)))
        self._calls: dict[int, list[Call]] = {}

    def calls(self, function: Function) -> list[Call]:
        if function.start not in self._calls:
            self._calls[function.start] = list(calls_in(function.body, self._followed))
        return self._calls[function.start]

    def lists_behind(self, expression: str, body: str) -> set[str]:
        """The lists that an expression may stand for, through the locals of `body` and the functions that it calls."""
        seen: set[str] = set()
        pending = IDENTIFIER.findall(expression)
        while pending:
            name = pending.pop()
            if name in seen:
                continue
            seen.add(name)
            pending += IDENTIFIER.findall(" ".join(re.findall(rf"\b{name}\s*=(?!=)([^;]*);", body)))
            for function in self.functions.get(name, ()):
                pending += [
                    word for word in IDENTIFIER.findall(function.body) if word in self.lists or word in self.functions
                ]
        return seen & self.lists.keys()


class _Reading:
    """Follows a kernel's parameters into the functions of its file."""

    def __init__(self, file: _File) -> None:
        self.file = file
        self.families: set[str] = set()  # those that the code treats apart
        self.required: set[str] = set()  # the parameters that it refuses as null
        self.tested: set[str] = set()  # those that it carries on without
        self.matched: set[str] = set()  # those that must have another's dtype
        self.listed: dict[str, bool] = {}  # for those that it checks against lists, whether the file has them all
        self._visited: set[tuple[int, str]] = set()

    def follow(self, function: Function, slots: Mapping[str, Slot], depth: int) -> None:
        """`slots` holds the kernel's parameters by their names in this function."""
        key = (function.start, " ".join(f"{name}={slot.name}" for name, slot in slots.items()))
        if key in self._visited or depth > _MAX_CALL_DEPTH:
            return
        self._visited.add(key)
        lists = self.file.lists.keys() & IDENTIFIER.findall(function.body)
        self.families.update(family for name in (*_CHIP.findall(function.body), *lists) for family in chips_in(name))
        self._read_null_tests(function.body, slots)
        for pair in _SAME_DTYPE.findall(function.body):
            self.matched.update(slots[name].name for name in pair if name in slots)
        for name, dtype in _ONE_DTYPE.findall(function.body):
            if name in slots:
                # The test may be one of several, so the page must list the others.
                slots[name].allow(dtypes_in(dtype))
                slots[name].is_open = True
        for call in self.file.calls(function):
            passed = [_passed(argument, slots) for argument in call.arguments]
            if call.name == _STORE and len(passed) > 1 and passed[1]:
                passed[1].is_copied_to = True
            elif call.name == _DTYPE_CHECK and len(passed) > 1 and passed[0]:
                behind = self.file.lists_behind(call.arguments[1], function.body)
                self._allow(passed[0], behind)
                self.listed[passed[0].name] = bool(behind) and self.listed.get(passed[0].name, True)
            elif _OTHER_DTYPE_CHECK.fullmatch(call.name) and call.name not in self.file.functions:
                for slot in filter(None, passed):
                    slot.is_open = True
                    self._allow(slot, self.file.lists_behind(" ".join(call.arguments), function.body))
            for callee in self.file.functions.get(call.name, ()):
                inner = {name: slot for name, slot in zip(callee.param_names, passed, strict=False) if slot}
                self.follow(callee, inner, depth + 1)

    def _read_null_tests(self, body: str, slots: Mapping[str, Slot]) -> None:
        refused = re.findall(r"(?:CHECK_NULL\w*\s*\(|CHECK\w*\s*\(+(?=\w+\s*!=\s*nullptr))\s*(\w+)", body)
        self.required.update(slots[name].name for name in refused if name in slots)
        for condition in re.findall(r"\bif\s*\(([^{;]*)", body):
            guarded = re.findall(r"(\w+)\s*!=\s*nullptr|nullptr\s*!=\s*(\w+)|^(\w+)\)", condition)
            self.tested.update(slots[name].name for name in map("".join, guarded) if name in slots)

    def _allow(self, slot: Slot, lists: set[str]) -> None:
        if not lists:
            slot.is_open = True
        for name in lists:
            slot.allow(self.file.lists[name], chips_in(name))


def _passed(argument: str, slots: Mapping[str, Slot]) -> Slot | None:
    plain = _ARGUMENT.fullmatch(argument)
    return slots.get(plain[1]) if plain else None
