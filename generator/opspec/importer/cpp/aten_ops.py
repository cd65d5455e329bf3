"""Calls of ATen's ops, as functions and as methods of tensors."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from opspec.importer.cpp.conversions import as_argument, exactly, given
from opspec.importer.cpp.invocation import Invocation
from opspec.importer.cpp.tensors import unpacked
from opspec.importer.cpp.values import NO_RESULT, Aggregate, Options, Term, Value, is_none
from opspec.importer.failure import Untranslatable
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.spec.check.aten_calls import AtenOverload, aten_overloads

_OPTION_NAMES = ("dtype", "layout", "device", "pin_memory")


def call_aten(call: Invocation, *, is_method: bool) -> Value | None:
    name = call.name.removesuffix("_symint")
    is_out = name.endswith(("_out", "_outf")) and not aten_overloads(name)
    overloads = [
        overload
        for overload in aten_overloads(name.rpartition("_")[0] if is_out else name)
        if bool(overload.schema.arguments.out) == is_out
    ]
    for converting in (False, True):
        for overload in overloads:
            values = _by_name(call, overload, is_method=is_method, outs_first=name.endswith("_out"))
            args = None if values is None else _fitted(overload, values, converting=converting)
            if args is not None:
                return _called(call, overload, args)
    return None


def _by_name(call: Invocation, overload: AtenOverload, *, is_method: bool, outs_first: bool) -> dict[str, Value] | None:
    names = [argument.name for argument in overload.arguments]
    first = [argument.name for argument in overload.schema.arguments.out] if outs_first else []
    if is_method:
        first = ["self"]
    if not set(first) <= set(names):
        return None
    names = [*first, *(name for name in names if name not in first)]
    named: dict[str, Value] = {}
    for value in call.values:
        if not names:
            return None
        is_dtype = isinstance(value, Term) and value.type == types.DTYPE and value is call.values[-1]
        if tuple(names[:4]) == _OPTION_NAMES and isinstance(value, Term) and value.type == types.MEMORY_FORMAT:
            named["memory_format"] = value
        elif tuple(names[:4]) == _OPTION_NAMES and (isinstance(value, Options) or is_dtype):
            named |= _option_arguments(call, value, overload)
            del names[:4]
        else:
            named[names.pop(0)] = value
    return named


def _option_arguments(call: Invocation, value: Value, overload: AtenOverload) -> dict[str, Value]:
    """An op with no tensor to take its device from must be told it."""
    is_factory = not any(param.rule_type.holds_tensors for param in overload.params)
    if not isinstance(value, Options):
        return {"dtype": value}
    if value.on_host:
        raise Untranslatable("a tensor is made on the CPU")
    arguments: dict[str, Value] = {} if value.dtype is None else {"dtype": Term(value.dtype)}
    if is_factory:
        arguments["device"] = Term(rule("current_device()"))
    return arguments


def _fitted(overload: AtenOverload, values: dict[str, Value], *, converting: bool) -> dict[str, ir.Expr] | None:
    args = {}
    for argument, param in zip(overload.arguments, overload.params, strict=True):
        if argument.name not in values:
            if argument.default is None:
                return None
            continue
        value, wanted = values[argument.name], param.rule_type
        if isinstance(value, Term) and value.type == types.TENSOR.or_none and wanted == types.TENSOR:
            value = value if is_none(value.expr) else Term(given(value.expr))
        term = as_argument(value, wanted) if converting else exactly(value, wanted)
        if term is None:
            return None
        args[argument.name] = term.expr
    return args


def _called(call: Invocation, overload: AtenOverload, args: dict[str, ir.Expr]) -> Value:
    name = overload.schema.name
    # An argument may be named `from`, which Python takes only by its position.
    positional = [argument.name for argument in overload.schema.arguments.flat_positional]
    leading = list(itertools.takewhile(args.__contains__, positional))
    listed = ", ".join(f"arg_{key}" if key in leading else f"{key}=arg_{key}" for key in args)
    template = f"aten.{name.name}.{name.overload_name or 'default'}({listed})"
    expr = rule(template, **{f"arg_{key}": value for key, value in args.items()})
    if expr.type.members:
        return unpacked(call, expr)
    if expr.type != types.VOID:
        return Term(expr)
    call.flow.emit(ir.Effect(expr))
    return _results([Term(args[argument.name]) for argument in overload.arguments if argument.is_write], overload)


def _results(written: Sequence[Value], overload: AtenOverload) -> Value:
    if not overload.schema.returns:
        return NO_RESULT
    return written[0] if len(overload.schema.returns) == 1 else Aggregate(tuple(written))
