"""Names for values that the C++ gives none, or gives one that is taken."""

from __future__ import annotations

from collections.abc import Callable

from opspec.lang import ir, types
from opspec.lang.builtins import AtenOp, BuiltinName
from opspec.lang.unparse.expressions import moved_tensor

# The word for what a built-in makes of its first argument.
_WORDS = {
    ".to()": "cast",
    "dtype_cast": "cast",
    ".clone()": "copy",
    ".contiguous()": "contiguous",
    ".view()": "view",
    ".reshape()": "reshaped",
    ".permute()": "permuted",
    ".transpose()": "transposed",
    "device_scalar": "tensor",
}


def description(value: ir.Expr, name_of: Callable[[ir.Var], str]) -> str:
    """Such as `x_cast` for `x.to(dtype)`, or nothing."""
    if value.type == types.ACL_DTYPE:
        return _of_acl_dtype(value, name_of)
    made = _new_value(value)
    if not isinstance(made, ir.Apply) or not made.args or made.type != types.TENSOR:
        return ""
    subject, word = _plain(made.args[0]), _word_for(made)
    return f"{name_of(subject)}_{word}" if word and isinstance(subject, ir.Var) else ""


def _of_acl_dtype(value: ir.Expr, name_of: Callable[[ir.Var], str]) -> str:
    """After the one tensor whose dtype it falls back on."""
    dtypes = (node for node in ir.walk([value]) if isinstance(node, ir.Apply) and node.builtin.name == ".dtype")
    owners = {name_of(owner) for each in dtypes if isinstance(owner := _plain(each.args[0]), ir.Var)}
    return f"{owners.pop()}_acl_dtype" if len(owners) == 1 else ""


def _word_for(made: ir.Apply) -> str:
    if moved_tensor(made):
        device = made.args[1]
        return "cpu" if isinstance(device, ir.Apply) and device.builtin.name == "cpu_device" else "moved"
    if isinstance(made.builtin.origin, AtenOp):
        name = made.builtin.origin.name.partition(".")[0]
        return "" if "_" in name else name
    return _WORDS.get(made.builtin.name, "")


def _new_value(value: ir.Expr) -> ir.Expr:
    """The `f(x)` of `f(x) if test else x`."""
    if isinstance(value, ir.Conditional):
        arms = [arm for arm in (value.then, value.otherwise) if not isinstance(arm, ir.Var | ir.Const)]
        return arms[0] if len(arms) == 1 else value
    return value


def _plain(value: ir.Expr) -> ir.Expr:
    is_given = isinstance(value, ir.Apply) and value.builtin.name == BuiltinName.GIVEN
    return value.args[0] if isinstance(value, ir.Apply) and is_given else value
