"""Types look-ups in constants: `{"a": 1}[key]`, `{"a": 1}.get(key, 0)` and an enum input's `.number`."""

from __future__ import annotations

import ast
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from opspec.lang import ir, types
from opspec.lang.builtins import NEVER, Builtin, Constant, Lookup, Syntax
from opspec.lang.check.conversions import common_type
from opspec.lang.defining import RAISES_INDEX
from opspec.lang.notation import Header, call, member
from opspec.lang.python_text import literal
from opspec.lang.types import Type
from opspec.lang.unparse.expressions import rule_text
from opspec.target.dtypes import DTYPES

if TYPE_CHECKING:
    from opspec.lang.check.expressions import Typer

_KEY_TYPES = (types.STR, types.INT, types.DTYPE, types.ACL_DTYPE, types.FORMAT)
_VALUE_TYPES = (*_KEY_TYPES, types.FLOAT, types.BOOL)


def lookup(typer: Typer, node: ast.expr, mapping: ast.Dict, key: ast.expr, default: ast.expr | None = None) -> ir.Apply:
    keys = _constants(typer, mapping, keys_of(typer, mapping), _KEY_TYPES, "key")
    values = _constants(typer, mapping, mapping.values, _VALUE_TYPES, "value")
    seen: set[ir.Const] = set()
    for each, written in zip(keys, keys_of(typer, mapping), strict=True):
        if each in seen:
            raise typer.fault("duplicate-key", "the mapping has this key twice", written, "keep one")
        seen.add(each)
    args = [typer.typed(key, keys[0].type)]
    if default is not None:
        args.append(typer.typed(default, values[0].type))
    builtin = _looking_up(keys, values, has_default=default is not None, enum="")
    return ir.Apply(builtin.result, builtin, tuple(args), span=typer.span(node))


def keys_of(typer: Typer, mapping: ast.Dict) -> list[ast.expr]:
    keys = [key for key in mapping.keys if key is not None]
    if not keys or len(keys) != len(mapping.keys):
        raise typer.fault("syntax", "a mapping lists its keys and values", mapping, 'write `{"a": 0, "b": 1}`')
    return keys


def number(typer: Typer, node: ast.Attribute, owner: ast.Name) -> ir.Expr:
    """`mode.number`. The op's checks have refused every value that is not listed."""
    value, numbers = typer.infer(owner), typer.scope.numbers(owner.id)
    if not numbers or None in numbers.values():
        hint = "give the input `values: {first: 0, second: 1}`"
        raise typer.fault("type", "only an input with numbered `values` has `.number`", node, hint)
    typer.need_present(value, owner)
    keys = tuple(ir.Const(value.type, option) for option in numbers)
    values = tuple(ir.Const(types.INT, each) for each in numbers.values())
    builtin = _looking_up(keys, values, has_default=False, enum=owner.id)
    return ir.Apply(types.INT, builtin, (value,), span=typer.span(node))


def _constants(
    typer: Typer, mapping: ast.Dict, nodes: Sequence[ast.expr], allowed: Sequence[Type], noun: str
) -> tuple[ir.Const, ...]:
    values = [typer.infer(node) for node in nodes]
    shared = common_type(values)
    if shared is None or shared not in allowed:
        hint = f"make every {noun} one of {', '.join(map(str, allowed))}"
        raise typer.fault("type", f"the {noun}s of a mapping are constants of one type", mapping, hint)
    constants = []
    for value, node in zip(values, nodes, strict=True):
        if value.type == types.DTYPE and shared == types.ACL_DTYPE and isinstance(value, ir.Const):
            constants.append(ir.Const(shared, DTYPES[str(value.value)].acl))
        elif isinstance(fitted := typer.fit(value, shared, node), ir.Const):
            constants.append(ir.Const(shared, fitted.value))
        else:
            raise typer.fault("type", f"a mapping's {noun} is a constant", node, "use `a if condition else b`")
    return tuple(constants)


@functools.cache
def _looking_up(keys: tuple[ir.Const, ...], values: tuple[ir.Const, ...], *, has_default: bool, enum: str) -> Builtin:
    """Equal mappings get the same built-in, since built-ins compare by identity."""
    pairs = list(zip(keys, values, strict=True))
    as_rule = _braced([f"{rule_text(key)}: {rule_text(value)}" for key, value in pairs])
    as_python = _braced([f"{literal(key.value)}: {literal(value.value)}" for key, value in pairs])
    params: tuple[Type, ...] = (keys[0].type,)
    rule, python = call(f"{as_rule}[{{0}}]"), call(f"rules.lookup({as_python}, {{0}})")
    if enum:
        rule, python = member("{0}.number"), call(f"rules.number({as_python}, {{0}})")
    elif has_default:
        params += (values[0].type,)
        rule, python = call(f"{as_rule}.get({{0}}, {{1}})"), call(f"rules.lookup({as_python}, {{0}}, {{1}})")
    return Builtin(
        name=".number" if enum else "{}",
        params=params,
        result=values[0].type,
        syntax=Syntax.MADE,
        rule=rule,
        cpp=call("", Header.STEPS),  # the C++ printer spells it from the origin
        python=python,
        raises=NEVER if enum or has_default else RAISES_INDEX,
        origin=Lookup(_values_of(keys), _values_of(values), enum),
    )


def _braced(pairs: Sequence[str]) -> str:
    """A mapping's text, escaped for a notation."""
    return ("{" + ", ".join(pairs) + "}").replace("{", "{{").replace("}", "}}")


def _values_of(constants: Sequence[ir.Const]) -> tuple[Constant, ...]:
    return tuple(each.value for each in constants if each.value is not None)
