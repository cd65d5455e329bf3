"""OpCommands, which launch aclop kernels, and the helpers that prepare tensors for them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tree_sitter import Node

from opspec.importer.cpp.constants import device_type
from opspec.importer.cpp.conversions import as_term, exactly, expect, given
from opspec.importer.cpp.declarators import CppType
from opspec.importer.cpp.flow import Flow
from opspec.importer.cpp.hazards import FEWER_COPIES, may_launch, on_this_way
from opspec.importer.cpp.invocation import Invocation, Primitive
from opspec.importer.cpp.values import NO_RESULT, Aggregate, Command, Place, Setting, Term, Value, type_name
from opspec.importer.failure import Untranslatable
from opspec.importer.simplify import simplified
from opspec.importer.syntax import children, part, split_name, text, walk
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.runtime.contracts.kinds import ANY_DIFFERENCE, EXTRA_COPIES, LAUNCH_ORDER, OURS_RAISES_WITH, Route

if TYPE_CHECKING:
    from opspec.importer.cpp.translator import Translator

_COMPILE_DEPENDENT = 1  # torch_npu's CompileType for host values that the kernel is compiled for
_COPIES_TWICE = "a strided tensor that an OpCommand writes is copied less often than the spec copies it"
_HOLDS_ANY_NUMBER = ("int32", "int64", "float32", "float64")  # of those that a caller would pass
# An attribute of one of these types is a list of bools.
_FLAGS = tuple(CppType(name, (CppType("uint8_t"),)) for name in ("ArrayRef", "vector"))
_STREAM = Setting("a stream")
_NO_INPUT = ir.Const(types.TENSOR.or_none, None)


def command_of(translator: Translator, chain: Node) -> Place | None:
    """The variable at the start of `cmd.Name(...).Input(...)`."""
    while chain.type == "call_expression" and part(chain, "function").type == "field_expression":
        chain = part(part(chain, "function"), "argument")
    place = translator.scope.get(text(chain))
    return place if place and isinstance(translator.load(place), Command) else None


def _method(call: Invocation) -> Value | None:
    command, *values = call.values
    if not isinstance(command, Command):
        return None
    match call.name, values:
        case "Name", [name]:
            command = replace(command, kernel=_text_of(name))
        case "Input", _:
            command = replace(command, inputs=(*command.inputs, _input(call, values)))
        case "Output", [tensor, *options]:
            command = replace(command, outputs=(*command.outputs, _tensor(call, tensor, options)))
        case "Attr", [name, value]:
            if call.nodes[1].type == "string_literal":
                words = f"the attribute `{_text_of(name)}` is a `char*`, which reaches the kernel as the bool true"
                call.translator.note(words, is_fault=True)
                value = Term(ir.TRUE)
            elif (place := call.arguments[2].place) and any(
                call.translator.is_declared_as(place, each) for each in _FLAGS
            ):
                raise Untranslatable("an OpCommand's attribute of list[bool] has no translation")
            command = replace(command, attributes=(*command.attributes, (_text_of(name), _attribute(value))))
        case "Run", []:
            _run(call.translator, command)
            return NO_RESULT
        case _:
            return None
    call.store(0, command)
    return command


def _run(translator: Translator, command: Command) -> None:
    if translator.flow.path.ended:
        return
    if translator.caller is None:
        raise Untranslatable("an OpCommand is run in the op's own steps, which know whose tensors it writes")
    launch, keeps_names = translator.library.prototypes.launch(command)
    if not keeps_names:
        translator.note("it names tensors of an OpCommand, which the spec passes by position alone")
    arguments = [argument.var for argument in translator.caller.schema.arguments]
    for _, output in command.outputs:
        if isinstance(output, ir.Var) and output in arguments and output not in translator.matched:
            words = f"an OpCommand writes to `{output.name}` as if it were contiguous"
            is_strided = rule("not x.is_contiguous()", x=output)
            translator.note(words, is_fault=True, differences=(ANY_DIFFERENCE,), when=is_strided)
        elif output in translator.matched and any(output == value for _, value in command.inputs):
            translator.note(_COPIES_TWICE, differences=(EXTRA_COPIES,))
        elif output in translator.matched and output in arguments and may_launch(translator.flow.emitted):
            words = "a strided tensor that an OpCommand writes is copied before the other steps, and not after"
            translator.note(words, differences=(LAUNCH_ORDER,))
    translator.flow.emit(launch)


def _text_of(value: Value) -> str:
    if isinstance(value, Term) and isinstance(value.expr, ir.Const) and isinstance(value.expr.value, str):
        return value.expr.value
    raise Untranslatable("an OpCommand is given a name that is not a constant")


def _input(call: Invocation, values: Sequence[Value]) -> tuple[str, ir.Expr]:
    if not values:
        return "", _NO_INPUT
    first, *options = values
    term = expect(first, types.INTS) if isinstance(first, Aggregate) else as_term(first)
    if term.type.required == types.TENSOR:
        return _tensor(call, term, options)
    return "", _host_input(call, term, options)


def _tensor(call: Invocation, tensor: Value, options: Sequence[Value]) -> tuple[str, ir.Expr]:
    """The options are its slot's name, a format that torch_npu ignores, and a dtype to present it as."""
    if len(options) > 2 and _text_of(options[2]):
        raise Untranslatable("an OpCommand presents a tensor as another dtype")
    return _text_of(options[0]) if options else "", call.flow.named(expect(tensor, types.TENSOR).expr)


def _host_input(call: Invocation, term: Term, options: Sequence[Value]) -> ir.Expr:
    """The options are a dtype and a compile type."""
    is_list = term.type.required.is_list
    if len(options) > 2 or (is_list and term.type.required != types.INTS):
        raise Untranslatable(f"an OpCommand's input of {type_name(term)} with these options has no translation")
    values = expect(term, types.INTS if is_list else types.SCALAR).expr
    dtype = expect(options[0], types.DTYPE).expr if options else rule("int64")
    wide = call.flow.resolved(dtype)
    if ir.reads([values]) and not (isinstance(wide, ir.Const) and wide.value in _HOLDS_ANY_NUMBER):
        words = "a number is cut to a narrow dtype, where the spec refuses one that does not fit"
        call.translator.note(words, differences=(OURS_RAISES_WITH + "which cannot hold",))
    if len(options) == 2:
        compile_type = call.flow.resolved(expect(options[1], types.INT).expr)
        if not isinstance(compile_type, ir.Const):
            raise Untranslatable("an OpCommand is given a compile type that is not a constant")
        is_compiled_in = compile_type.value == _COMPILE_DEPENDENT
        if is_compiled_in != is_list:
            return rule(f"host(x, dtype, {is_compiled_in})", x=values, dtype=dtype)
    return rule("host(x, dtype)", x=values, dtype=dtype)


def _attribute(value: Value) -> ir.Expr:
    """A float needs no rounding here, since the attribute is a C `float`."""
    expr = given(as_term(value).expr)
    if expr.type == types.SCALAR:
        return rule("float(x)", x=expr)
    if expr.type in (types.FORMAT, types.ACL_DTYPE):
        return simplified(expect(Term(expr), types.INT).expr)
    return expr


# The tensors that an OpCommand can use


def _check_match(call: Invocation) -> Value | None:
    """Generated code writes a tensor that does not match through a copy, so only the plain way is translated."""
    tested = text(call.nodes[0]).removeprefix("&").strip()
    function = call.nodes[0]
    while function.parent is not None and function.type != "function_definition":
        function = function.parent
    copiers = {_copier_of(node, tested) for node, _ in walk(function)} - {""}
    if not copiers:
        raise Untranslatable("`check_match` is asked about a tensor that is not then replaced by a contiguous copy")
    translator = call.translator
    if "format_contiguous" not in copiers:
        translator.note(_COPIES_TWICE, differences=(EXTRA_COPIES,))
    elif translator.caller and translator.caller.route is Route.OP_API:
        words = "an aclop adapter writes a strided or resized tensor through a copy, which the spec may not need"
        translator.note(words, differences=FEWER_COPIES, when=on_this_way(translator))
    call.translator.matched.add(expect(call.values[0], types.TENSOR).expr)
    return Term(ir.TRUE)


def _copier_of(node: Node, tensor: str) -> str:
    """The function with which the node copies the tensor or copies it back, if it does."""
    if node.type != "call_expression" or part(node, "function").type not in ("identifier", "qualified_identifier"):
        return ""
    name = split_name(part(node, "function")).last
    is_of_tensor = [text(each) for each in children(part(node, "arguments"))[:1]] == [tensor]
    return name if is_of_tensor and name in ("format_contiguous", "format_fresh_view") else ""


def _cast_back(call: Invocation) -> Value | None:
    if call.arguments[0].place is not None:
        raise Untranslatable("a tensor's format may be changed in place")
    tensor = call.flow.named(expect(call.values[0], types.TENSOR).expr)
    return Term(rule("format_cast(x, plain_format(x.format))", x=tensor))


def _cast_or_clone(call: Invocation) -> Value | None:
    """torch_npu clones a tensor that has the dtype already. Adapters often leave it to find that out."""
    if len(call.values) != 2:
        return None
    flow, dtype = call.flow, exactly(call.values[1], types.DTYPE)
    if dtype is None:
        return None
    tensor, target = flow.named(expect(call.values[0], types.TENSOR).expr), flow.named(dtype.expr)
    if _has_other_dtype(flow, tensor, target):
        return Term(rule("dtype_cast(x, d)", x=tensor, d=target))
    return Term(rule("dtype_cast(x.clone() if x.dtype == d else x, d)", x=tensor, d=target))


def _has_other_dtype(flow: Flow, tensor: ir.Expr, dtype: ir.Expr) -> bool:
    own, other = rule("x.dtype", x=tensor), flow.resolved(dtype)
    for test, holds in flow.path.facts.items():
        if isinstance(test, ir.Apply) and test.builtin.name == "==":
            sides = [flow.resolved(side) for side in test.args]
            if own in sides:
                compared = sides[1 - sides.index(own)]
                are_constants = isinstance(compared, ir.Const) and isinstance(other, ir.Const)
                if (are_constants and compared != other) if holds else compared == other:
                    return True
    return False


def _secondary_stream(call: Invocation) -> Value:
    """Its guard makes the current stream wait for it, so the results are the same without it."""
    call.translator.note("what it runs on the secondary stream, the spec runs on the current one")
    return _STREAM


FUNCTIONS: dict[str, Primitive] = {
    "_npu_dtype_cast": _cast_or_clone,
    "check_match": _check_match,
    "CastBackToOriFormat": _cast_back,
    "getCurrentSecondaryStream": _secondary_stream,
    "getCurrentNPUStream": lambda call: _STREAM,
    "recordStream": lambda call: NO_RESULT,
    "get_npu_device_type": lambda call: device_type(ir.FALSE),
}
METHODS: dict[str, Primitive] = dict.fromkeys(("Name", "Input", "Output", "Attr", "Run"), _method)
