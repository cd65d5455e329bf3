"""A kernel's declaration as Python, for contracts and for the simulator."""

from __future__ import annotations

from opspec.emit.python.entries import enum_member, keyword_lines
from opspec.lang import ir
from opspec.lang.python_rules import PythonRules, annotation
from opspec.lang.python_text import definition, literal
from opspec.runtime.contracts.dtype_limits import DtypeLimit
from opspec.runtime.contracts.kinds import Role
from opspec.spec.model.kernel import CType, Kernel, Param


def kernel_name(kernel: Kernel) -> str:
    """The variable that holds it."""
    return kernel.name if kernel.is_aclnn else f"aclop_{kernel.name}"


def kernel_definition(kernel: Kernel, uses: set[str]) -> str:
    """Adds the names that it needs of its module to `uses`."""
    uses.add("Kernel")
    name = kernel_name(kernel)
    requires = f"_{name}_requires" if kernel.requires else None
    fields = {
        "name": literal(kernel.name),
        "params": [_param(param, uses) for param in kernel.params] or "()",
        "socs": None if kernel.socs is None else literal(kernel.socs),
        "requires": requires,
        "declared": None if kernel.declared else "False",
        "complete": "True" if kernel.complete else None,
        "unknown_socs": literal(kernel.unknown_socs) if kernel.unknown_socs else None,
        "dtypes": [_dtype_limit(limit, uses) for limit in kernel.dtypes],
        "listed": "True" if kernel.listed else None,
    }
    text = "\n".join([f"{name} = Kernel(", *keyword_lines(fields, 1), ")"])
    return f"{_requirements(requires, kernel, uses)}\n\n\n{text}" if requires else text


def _param(param: Param, uses: set[str]) -> str:
    """The arguments at the end that have their defaults are left out."""
    uses.add("Param")
    has_role = param.optional or param.role is not Role.IN
    args = [literal(param.name)]
    if has_role or param.type is not CType.TENSOR:
        args.append(literal(param.type))
    if has_role:
        args.append(enum_member(param.role, uses))
    if param.optional:
        args.append("optional=True")
    return f"Param({', '.join(args)})"


def _dtype_limit(limit: DtypeLimit, uses: set[str]) -> str:
    uses.add("DtypeLimit")
    args = [literal(limit.params), literal(limit.allowed)]
    if limit.lacking:
        items = ", ".join(f"{literal(family)}: {literal(dtypes)}" for family, dtypes in limit.lacking.items())
        args.append(f"{{{items}}}")
    return f"DtypeLimit({', '.join(args)})"


def _requirements(name: str, kernel: Kernel, uses: set[str]) -> str:
    body = [ir.Require(rule.expr, (f"it requires {rule.text}",)) for rule in kernel.requires]
    printer = PythonRules(uses, (param.name for param in kernel.params), body)
    printer.block(body)
    uses.add("Env")
    params = ["env: Env", *(f"{param.name}: {annotation(param.rule_type, uses)}" for param in kernel.params)]
    return definition(name, params, "None", printer.lines)
