"""Types a call to one of ATen's ops from its schema, and makes the built-in that stands for it."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Mapping, Sequence

from torchgen.model import Argument, FunctionSchema

from opspec.diagnostics import Fault, suggest
from opspec.lang import ir, types
from opspec.lang.builtins import AtenOp, Builtin, Feature, Sharing, Syntax
from opspec.lang.check.conversions import convert
from opspec.lang.check.expressions import Typer
from opspec.lang.notation import Notation, call, member
from opspec.lang.records import record
from opspec.lang.text import Text
from opspec.lang.types import Type
from opspec.spec.check.defaults import with_default
from opspec.spec.model.schema import SchemaType
from opspec.spec.model.tensors import Input
from opspec.spec.read.aten_table import AtenEntry, aten_entries, aten_names

# Their schemas say that they give a view, but they copy where they must.
_MAY_COPY = frozenset(
    {"contiguous", "flatten", "pin_memory", "ravel", "reshape", "reshape_as", "resolve_conj", "resolve_neg", "to"}
)
# They change the tensor itself, and not its elements, which no step may do to an argument behind its caller's back.
_RESHAPING_TAG = "inplace_view"
# The numbers that they give come from their tensors' elements.
_READING_TAG = "data_dependent_output"
_READING = frozenset({"item", "is_nonzero"})
_COMPOSITE_KEYS = ("CompositeExplicitAutograd", "CompositeImplicitAutograd", "CompositeExplicitAutogradNonFunctional")


@record
class AtenOverload:
    """An overload all of whose types rules have."""

    entry: AtenEntry
    schema: FunctionSchema
    arguments: tuple[Argument, ...]  # in the schema's order
    params: tuple[SchemaType, ...]
    results: tuple[Type, ...]

    def __hash__(self) -> int:
        return hash(self.entry.schema)

    @property
    def name(self) -> str:
        return str(self.schema.name)


def _schema_type(spelled: object) -> SchemaType:
    return SchemaType.parse(re.sub(r"\(.*\)", "", str(spelled)))


@functools.cache
def aten_overloads(name: str) -> tuple[AtenOverload, ...]:
    overloads = []
    for entry in aten_entries(name):
        schema = FunctionSchema.parse(entry.schema)
        arguments = tuple(schema.schema_order_arguments())
        try:
            params = tuple(_schema_type(argument.type) for argument in arguments)
            results = tuple(_schema_type(result.type).rule_type for result in schema.returns)
        except ValueError:
            continue  # no step could pass it a Dimname or a Storage
        overloads.append(AtenOverload(entry, schema, arguments, params, results))
    return tuple(overloads)


def aten_call(typer: Typer, node: ast.Call) -> ir.Apply:
    """`aten.name(...)` takes the first overload that fits, and `aten.name.overload(...)` that one."""
    name, _, chosen = ast.unparse(node.func).removeprefix("aten.").partition(".")
    candidates = _candidates(typer, node, name, chosen)
    positional = [typer.infer(arg) for arg in node.args]
    named = {keyword.arg or "**": typer.infer(keyword.value) for keyword in node.keywords}
    for exactly in (True, False):
        for overload in candidates:
            given = _fitted(overload, positional, named, exactly=exactly)
            if given is not None:
                return _applied(typer, node, overload, given)
    for value, written in zip(positional, node.args, strict=True):
        if not any(param.optional for overload in candidates for param in overload.params):
            typer.need_present(value, written)
    listed = [str(value.type) for value in positional] + [f"{key}={value.type}" for key, value in named.items()]
    hint = "it takes " + "; ".join(overload.entry.schema.partition(" -> ")[0] for overload in candidates[:6])
    raise typer.fault("type", f"`aten.{name}` cannot take {', '.join(listed) or 'nothing'}", node, hint)


def _candidates(typer: Typer, node: ast.Call, name: str, chosen: str) -> Sequence[AtenOverload]:
    if not aten_entries(name):
        raise typer.fault("unknown-name", f"ATen has no op named `{name}`", node.func, suggest(name, aten_names()))
    overloads = {overload.schema.name.overload_name or "default": overload for overload in aten_overloads(name)}
    if not overloads:
        message = f"`aten.{name}` takes or gives a type that rules lack"
        raise typer.fault("type", message, node.func, "call it from an external function")
    if not chosen:
        return list(overloads.values())
    if chosen not in overloads:
        message = f"`aten.{name}` has no overload `{chosen}` that steps can call"
        raise typer.fault("unknown-name", message, node.func, suggest(chosen, overloads))
    return [overloads[chosen]]


def _fitted(
    overload: AtenOverload, positional: Sequence[ir.Expr], named: Mapping[str, ir.Expr], *, exactly: bool
) -> dict[int, ir.Expr] | None:
    """The arguments that the call gives, by position. None if they do not fit."""
    positions = {argument.name: index for index, argument in enumerate(overload.arguments)}
    given = dict(enumerate(positional))
    if len(positional) > len(overload.schema.arguments.flat_positional):
        return None
    for name, value in named.items():
        if name not in positions or positions[name] in given:
            return None
        given[positions[name]] = value
    for index, (argument, param) in enumerate(zip(overload.arguments, overload.params, strict=True)):
        if index not in given:
            if argument.default is None:
                return None
            continue
        value = given[index]
        if param.length and value.type == types.INT and not exactly:  # as ATen reads `stride=2` for an `int[2]`
            value = ir.ListOf(types.INTS, (value,) * param.length, span=value.span)
        fitted = convert(value, param.rule_type)
        if fitted is None or (exactly and value.type.required not in (param.rule_type.required, types.NONE)):
            return None
        is_mask = param.rule_type.required == types.BOOLS
        if is_mask and not (isinstance(fitted, ir.ListOf) and len(fitted.items) == param.length):
            return None
        given[index] = fitted
    return given


def _applied(typer: Typer, node: ast.Call, overload: AtenOverload, given: Mapping[int, ir.Expr]) -> ir.Apply:
    if _RESHAPING_TAG in overload.entry.tags:
        message = f"`aten.{overload.name}` changes a tensor's shape or strides in place"
        raise typer.fault("bad-call", message, node.func, "make a view, and give it a name")
    # C++ has defaults only where it has one parameter for each argument, and the out= tensors do not come last.
    is_spelled_out = bool(overload.schema.arguments.out or overload.schema.arguments.tensor_options)
    count = len(overload.arguments) if is_spelled_out else max(given, default=-1) + 1
    args = tuple(given.get(index) or _default(typer, node, overload, index) for index in range(count))
    unsaid = frozenset(
        index
        for index, (argument, arg) in enumerate(zip(overload.arguments, args, strict=False))
        if is_spelled_out and argument.default == "None" and isinstance(arg, ir.Const) and arg.value is None
    )
    builtin = _calling(overload, count, unsaid)
    return ir.Apply(builtin.result, builtin, args, span=typer.span(node))


def _default(typer: Typer, node: ast.Call, overload: AtenOverload, index: int) -> ir.Expr:
    argument = overload.arguments[index]
    param = Input(argument.name, overload.params[index], typer.span(node))
    try:
        default = with_default(param, Text(str(argument.default), param.span), 0).default
    except Fault:
        message = f"rules cannot spell the default of `{argument.name}`"
        raise typer.fault("bad-call", message, node, f"pass `{argument.name}=`") from None
    assert default is not None
    return default


def _written(overload: AtenOverload) -> tuple[int, ...]:
    return tuple(index for index, argument in enumerate(overload.arguments) if argument.is_write)


def _origin(overload: AtenOverload, *, takes_over: bool) -> AtenOp:
    by_reference = [index for index in _written(overload) if overload.params[index].rule_type == types.TENSOR]
    if not overload.entry.is_function and not takes_over:
        by_reference = [index for index in by_reference if overload.arguments[index].name != "self"]
    return AtenOp(overload.name, frozenset(by_reference), takes_over=takes_over)


def _cpp_name(overload: AtenOverload) -> str:
    return f"{overload.schema.name.name}_outf" if overload.schema.arguments.out else str(overload.schema.name.name)


def _slots(indices: Sequence[int]) -> list[str]:
    return [f"{{{index}}}" for index in indices]


@functools.cache
def _calling(overload: AtenOverload, count: int, unsaid: frozenset[int]) -> Builtin:
    """The built-in that passes the first `count` arguments. Built-ins compare by identity, so each is made once.

    A rule leaves out the keyword arguments among `unsaid`, which have their defaults.
    """
    slots, written = _slots(range(count)), _written(overload)
    keyword_from = len(overload.schema.arguments.flat_positional)
    as_rule = [
        f"{argument.name}={slot}" if index >= keyword_from else slot
        for index, (argument, slot) in enumerate(zip(overload.arguments, slots, strict=False))
        if index < keyword_from or index not in unsaid
    ]
    name = str(overload.schema.name.name)
    if [each.name for each in aten_overloads(name) if not each.schema.arguments.out] != [overload.name]:
        name += f".{overload.schema.name.overload_name or 'default'}"
    gives_aliases = any(result.is_write for result in overload.schema.returns)
    python = [f'"{overload.name}"', *slots]
    if written:
        python.append(f"writes={written}")
    if _feature(overload) is Feature.WAIT:
        python.append("waits=True")
    return Builtin(
        name=f"aten.{overload.name}",
        params=tuple(param.rule_type for param in overload.params[:count]),
        result=types.VOID if gives_aliases else types.of_results(overload.results),
        syntax=Syntax.MADE,
        rule=call(f"aten.{name}({', '.join(as_rule)})"),
        cpp=_cpp_call(overload, count),
        python=call(f"run.aten({', '.join(python)})"),
        sharing=_sharing(overload),
        in_gradients=not written,
        acts=True,
        writes=written,
        feature=_feature(overload),
        origin=_origin(overload, takes_over=False),
    )


def _cpp_call(overload: AtenOverload, count: int) -> Notation:
    if overload.entry.is_function:
        return call(f"at::{_cpp_name(overload)}({', '.join(_slots(range(count)))})")
    owner = [argument.name for argument in overload.arguments].index("self")
    others = _slots([index for index in range(count) if index != owner])
    text = f"{_cpp_name(overload)}({', '.join(others)})"
    return member(f"{{0}}.{text}") if owner == 0 else call(f"({{{owner}}}).{text}")


def _sharing(overload: AtenOverload) -> Sharing:
    is_view = any(result.annotation for result in overload.schema.returns)
    if is_view and str(overload.schema.name.name) not in _MAY_COPY:
        return Sharing.REARRANGED
    # An op with no kernel of its own may return its argument although its schema does not say so, as `dropout` does.
    may_alias = is_view or "CompositeImplicitAutograd" in overload.entry.dispatch_keys
    return Sharing.UNKNOWN if may_alias else Sharing.NEW_STRIDED


def _feature(overload: AtenOverload) -> Feature | None:
    tags = overload.entry.tags
    if "nondeterministic_seeded" in tags:
        return Feature.RANDOM
    if _READING_TAG in tags or "dynamic_output_shape" in tags or overload.name in _READING:
        return Feature.WAIT
    return None


def taking_over(typer: Typer, node: ast.AST, name: str, params: Sequence[Input], results: Sequence[Type]) -> ir.Apply:
    """`return aten`: the call of the kernel that ATen has for every device. Dispatching would come back to the op."""
    overload = next((each for each in aten_overloads(name.partition(".")[0]) if each.name == name), None)
    if overload is None:
        raise typer.fault("unknown-name", f"ATen has no op `{name}`", node, "name the op and its overload as ATen does")
    own_types = [param.type.rule_type for param in params]
    their_results = [] if _written(overload) and not results else list(overload.results)
    if (
        own_types != [each.rule_type for each in overload.params]
        or [each.required for each in results] != their_results
    ):
        raise typer.fault(
            "type", "the op's inputs and outputs are not ATen's", node, f"ATen has {overload.entry.schema}"
        )
    key = next((key for key in _COMPOSITE_KEYS if key in overload.entry.dispatch_keys), None)
    if key is None:
        message = f"ATen has no kernel for `{name}` that runs on every device"
        raise typer.fault("bad-call", message, node, "compute the result with other ops: `aten.name(...)`")
    builtin = _taking_over(overload, key.lower(), types.of_results(results))
    return ir.Apply(builtin.result, builtin, tuple(param.var for param in params), span=typer.span(node))


@functools.cache
def _taking_over(overload: AtenOverload, namespace: str, result: Type) -> Builtin:
    header = f"ATen/ops/{overload.schema.name.name.base}_{namespace}_dispatch.h"
    slots = ", ".join(_slots(range(len(overload.params))))
    return Builtin(
        name=f"aten.{overload.name}",
        params=tuple(param.rule_type for param in overload.params),
        result=result,
        syntax=Syntax.MADE,
        rule=call("aten"),
        cpp=call(f"at::{namespace}::{_cpp_name(overload)}({slots})", header),
        python=call(f"run.hand_to_aten({slots})"),
        sharing=_sharing(overload),
        acts=True,
        writes=_written(overload),
        feature=_feature(overload),
        origin=_origin(overload, takes_over=True),
    )
