"""What both kinds of launch do to an argument: give a tensor a name, and narrow a number to its parameter's type."""

from __future__ import annotations

from opspec.emit.cpp.launch_checks import may_not_fit
from opspec.emit.cpp.rules import subject_of
from opspec.emit.cpp.statements import CppStatements
from opspec.lang import ir
from opspec.lang.builtins import BuiltinName
from opspec.lang.source_text import cpp_string
from opspec.spec.model.kernel import CType, Kernel, Param


def slot(kernel: Kernel, param: Param) -> str:
    """A literal that names the parameter, for the message about a number that does not fit it."""
    return cpp_string(f"{kernel.name} takes {param.name}")


def converted(body: CppStatements, c_type: CType, number: ir.Expr, slot: str) -> str:
    """A number as a parameter's C type. One that may not fit is checked."""
    if may_not_fit(c_type, number):
        return f"{body.helper('narrow')}<{c_type}>({body.expr(number)}, {slot})"
    return f"static_cast<{c_type}>({body.expr(number)})"


def named_tensor(body: CppStatements, param: Param, value: ir.Expr) -> str:
    """The name of a variable that holds the tensor, which is declared here if there is none."""
    if isinstance(value, ir.Var) and (value.name not in body.boxed or value.type.optional):
        return body.use(value.name)
    if isinstance(value, ir.Const):
        return body.local("at::Tensor", param.name)
    original = subject_of(value, BuiltinName.TO) or subject_of(value, BuiltinName.DTYPE_CAST)
    name = f"{original.name}_cast" if isinstance(original, ir.Var) else param.name
    return body.local("at::Tensor", name, body.expr(value))
