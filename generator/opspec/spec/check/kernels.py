"""Checks a kernel's declaration."""

from __future__ import annotations

import keyword
import re
from collections.abc import Collection

from opspec.diagnostics import Report, fault, suggest
from opspec.lang import types
from opspec.lang.check import gates
from opspec.lang.check.scopes import Functions, Names
from opspec.lang.text import Text
from opspec.runtime.contracts.kinds import Role
from opspec.spec.check.python_code import PROVIDED, check_code
from opspec.spec.model.kernel import ATTRIBUTE_TYPES, NULLABLE, PARAM_TYPES, CType, Kernel, Param
from opspec.spec.read.nodes import Table

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,104}")
_PARAM = re.compile(
    r"(?:(?P<role>out|inout) +(?=\w))?(?:(?P<type>\w+(?:\[\]| ?\*)?) +)?(?P<name>[A-Za-z]\w*)(?P<optional>\?)?",
    re.ASCII,
)
_HOW_TO_WRITE = "write `[out|inout] [type] name[?]`, as in `x, bias?, double eps, out y`"
# What users write for a type, coming from schemas, rules or C.
_OTHER_SPELLINGS = {
    "int": CType.INT64,
    "int64": CType.INT64,
    "str": CType.STRING,
    "string": CType.STRING,
    "ScalarType": CType.DTYPE,
    "aclDataType": CType.DTYPE,
}
TAKEN_NAMES = PROVIDED | {"rules", "soc", "tuple"}  # by the code that is generated for `model` and `requires`


def check_kernel(name: Text, table: Table, library: Functions, report: Report) -> Kernel:
    if not _NAME.fullmatch(name.value) or name.value == "aclnn":
        raise fault("bad-name", f"`{name.value}` cannot be a kernel's name", name.span, "use letters and digits")
    params = _params(table.text("params") or Text("", table.span), is_aclnn=gates.is_aclnn_name(name.value))
    scope = Names(library, report)
    for param in params:
        scope.declare(param.name, param.rule_type)
    socs = None
    if "socs" in table.entries:
        with report:
            socs = tuple(dict.fromkeys(gates.family(text.value, text.span) for text in table.texts("socs")))
    requires = [scope.optional_rule(text, types.BOOL) for text in table.texts("requires")]
    model = None
    if text := table.text("model"):
        with report:
            model = check_code(text, [param.name for param in params], [], report)
    return Kernel(
        name=name.value,
        params=params,
        span=name.span,
        socs=socs,
        requires=tuple(rule for rule in requires if rule),
        model=model,
        named_slots=table.flag("named_slots"),
        doc=table.string("doc"),
        cached=not table.flag("uncached"),
        complete=table.flag("complete"),
    )


def _params(text: Text, *, is_aclnn: bool) -> tuple[Param, ...]:
    params: dict[str, Param] = {}
    for part in re.finditer(r"[^,\s][^,]*", text.value):
        spelled = part[0].rstrip()
        try:
            param = _param(spelled)
            _check_param(param, params, is_aclnn=is_aclnn)
        except _BadParam as error:
            # Finding a place in folded text is slow, so it is left until there is a fault.
            span = text.within(part.start(), part.start() + len(spelled))
            raise fault("bad-prototype", error.message, span, error.advice) from None
        params[param.name] = param
    return tuple(params.values())


class _BadParam(Exception):
    def __init__(self, message: str, advice: str = _HOW_TO_WRITE) -> None:
        self.message = message
        self.advice = advice


def _param(spelled: str) -> Param:
    match = _PARAM.fullmatch(" ".join(spelled.split()))
    if match is None:
        advice = _HOW_TO_WRITE
        if re.search(r"\b(const|acl[A-Z]\w+)\b", spelled):
            advice += "; `opspec import HEADER.h` translates a C prototype"
        raise _BadParam(f"`{spelled}` is not a parameter", advice)
    c_type = (match["type"] or CType.TENSOR).replace(" ", "")
    if c_type not in PARAM_TYPES:
        advice = suggest(_OTHER_SPELLINGS.get(c_type, c_type), PARAM_TYPES)
        raise _BadParam(f"no parameter type is named `{c_type}`", advice)
    return Param(match["name"], CType(c_type), Role(match["role"] or Role.IN), optional=bool(match["optional"]))


def _check_param(param: Param, earlier: Collection[str], *, is_aclnn: bool) -> None:
    if param.name in earlier or param.name in TAKEN_NAMES or keyword.iskeyword(param.name):
        raise _BadParam(f"the name `{param.name}` is taken", "rename the parameter")
    if param.role is not Role.IN and not param.is_tensor:
        raise _BadParam("only a tensor can be an output")
    if is_aclnn and param.optional and param.type not in NULLABLE:
        raise _BadParam(f"`{param.type}` is passed by value, so it cannot be null", "drop the `?`")
    if not (is_aclnn or param.is_tensor or param.type in ATTRIBUTE_TYPES):
        raise _BadParam(f"an aclop attribute cannot be `{param.type}`", suggest("?", ATTRIBUTE_TYPES))
