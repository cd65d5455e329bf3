"""Checks a kernel's declaration."""

from __future__ import annotations

import keyword
import re

from opspec.diagnostics import Report, fault, suggest
from opspec.lang import types
from opspec.lang.check import gates
from opspec.lang.check.scopes import Functions, Names
from opspec.runtime.contracts.kinds import Role
from opspec.spec.check.python_code import PROVIDED, check_code
from opspec.spec.model.kernel import ATTRIBUTE_TYPES, NULLABLE, PARAM_TYPES, CType, Kernel, Param
from opspec.spec.read.nodes import Table, Text

_PARAM = re.compile(r"(?:(out|inout) +(?=\w))?(?:(\w+(?:\[\]| ?\*)?) +)?([A-Za-z]\w*)(\?)?", re.ASCII)
_OTHER_SPELLINGS = {
    **{"int": "int64_t", "int64": "int64_t", "str": "char*", "string": "char*"},
    **{"ScalarType": "dtype", "aclDataType": "dtype"},
}


def check_kernel(name: Text, table: Table, library: Functions, report: Report) -> Kernel:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,104}", name.value) or name.value == "aclnn":
        raise fault("bad-name", f"`{name.value}` cannot be a kernel's name", name.span, "use letters and digits")
    params = _params(table.text("params") or Text("", table.span), gates.is_aclnn_name(name.value))
    scope = Names(library, report)
    for param in params:
        scope.declare(param.name, param.rule_type)
    socs, model = None, None
    if "socs" in table.entries:
        with report:
            socs = tuple(dict.fromkeys(gates.family(text.value, text.span) for text in table.texts("socs")))
    requires = [scope.optional_rule(text, types.BOOL) for text in table.texts("requires")]
    if text := table.text("model"):
        with report:
            model = check_code(text, [param.name for param in params], [], report)
    return Kernel(
        name.value,
        params,
        name.span,
        socs=socs,
        requires=tuple(filter(None, requires)),
        model=model,
        named_slots=table.flag("named_slots"),
        doc=table.string("doc"),
        cached=not table.flag("uncached"),
        complete=table.flag("complete"),
    )


def _params(text: Text, is_aclnn: bool) -> tuple[Param, ...]:
    params: dict[str, Param] = {}
    for part in re.finditer(r"[^,\s][^,]*", text.value):
        match = _PARAM.fullmatch(" ".join(part[0].split()))
        problem, help = "", "write `[out|inout] [type] name[?]`, as in `x, bias?, double eps, out y`"
        if match is None:
            problem = f"`{part[0].strip()}` is not a parameter"
            if re.search(r"\b(const|acl[A-Z]\w+)\b", part[0]):
                help += "; `opspec import HEADER.h` translates a C prototype"
        elif (c_type := (match[2] or "Tensor").replace(" ", "")) not in PARAM_TYPES:
            problem = f"no parameter type is named `{c_type}`"
            help = suggest(_OTHER_SPELLINGS.get(c_type, c_type), PARAM_TYPES)
        else:
            param = Param(match[3], CType(c_type), Role(match[1] or "in"), bool(match[4]))
            if (
                param.name in params
                or keyword.iskeyword(param.name)
                or param.name in PROVIDED | {"rules", "soc", "tuple"}
            ):
                problem, help = f"the name `{param.name}` is taken", "rename the parameter"
            elif param.role is not Role.IN and not param.is_tensor:
                problem = "only a tensor can be an output"
            elif is_aclnn and param.optional and param.type not in NULLABLE:
                problem, help = f"`{param.type}` is passed by value, so it cannot be null", "drop the `?`"
            elif not (is_aclnn or param.is_tensor or param.type in ATTRIBUTE_TYPES):
                problem, help = f"an aclop attribute cannot be `{param.type}`", suggest("?", ATTRIBUTE_TYPES)
            params[param.name] = param
        if problem:
            raise fault("bad-prototype", problem, text.within(part.start(), part.start() + len(part[0].rstrip())), help)
    return tuple(params.values())
