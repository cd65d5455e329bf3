"""How adapters make tensors, hold `out=` tensors to their results, and read values from tensors."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace

from opspec.importer.cpp.constants import capture_status, device_type
from opspec.importer.cpp.construction import as_options
from opspec.importer.cpp.conversions import as_term, converted, exactly, expect, given, is_absent, without_given
from opspec.importer.cpp.flow import Flow
from opspec.importer.cpp.hazards import note_early_promotion, on_this_way
from opspec.importer.cpp.invocation import Invocation, Primitive
from opspec.importer.cpp.values import (
    NO_RESULT,
    Aggregate,
    Options,
    Struct,
    Term,
    Unset,
    Unusable,
    Value,
    is_none,
    unusable,
)
from opspec.importer.failure import Untranslatable
from opspec.importer.passes.memory import is_allocation, is_untouched
from opspec.importer.simplify import chosen, negated, simpler
from opspec.importer.templates import rule
from opspec.kernel_table.names import snake_case
from opspec.lang import ir, types
from opspec.lang.types import Kind, Type
from opspec.runtime.contracts.kinds import ANY_DIFFERENCE

WRONG_DTYPE = "expected dtype "  # how the check of an `out=` tensor's dtype begins


def _of_type(values: Sequence[Value], wanted: Type) -> ir.Expr | None:
    """The first of the values that has the type. One that has no translation may have it too."""
    for value in values:
        if isinstance(value, Unusable | Unset):
            raise unusable(value, wanted)
        if isinstance(value, Term) and value.type.required == wanted and not is_none(value.expr):
            return given(value.expr)
        if isinstance(value, Aggregate) and wanted.is_list and (listed := converted(value, wanted)):
            return listed.expr
    return None


def dtype_of(options: Options) -> ir.Expr:
    default = rule("default_dtype()")
    if options.dtype is None or is_none(options.dtype):
        return default
    if not options.dtype.type.optional:
        return options.dtype
    return chosen(simpler(is_absent(options.dtype, negated=True)), given(options.dtype), default, types.DTYPE)


def _allocation(call: Invocation) -> Value | None:
    """OpPreparation's functions take a model tensor, a shape and options in several orders, and then a format."""
    values = list(call.values)
    source = None
    call.name = snake_case(call.name)
    if call.name in ("apply_tensor_with_format", "empty_with_format"):
        if isinstance(values[-1], Term) and values[-1].type == types.BOOL:
            return None  # `keep_format` has no counterpart
        source = expect(values.pop(), types.FORMAT).expr
    model, shape = _of_type(values, types.TENSOR), _of_type(values, types.INTS)
    numbers = [value.expr for value in values if isinstance(value, Term) and value.type == types.INT]
    if shape is None and numbers:
        shape = ir.ListOf(types.INTS, (numbers[0],))
    given_options = [value for value in values if isinstance(value, Options) or exactly(value, types.DTYPE)]
    if model is None and (shape is None or not given_options):
        return None
    shape = shape or rule("x.shape", x=model or ir.FALSE)
    options = as_options(given_options[0]) if given_options else Options(rule("x.dtype", x=model or ir.FALSE))
    if call.name == "apply_tensor":
        source = model
    elif call.name == "apply_tensor_with_sizes":
        source = rule("base_format(shape)", shape=shape)
    return allocate(call, shape, options, source)


def allocate(call: Invocation, shape: ir.Expr, options: Options, source: ir.Expr | None = None) -> Term:
    """`source` is a format, or a tensor to take one from."""
    if options.on_host:
        raise Untranslatable("a tensor is made on the CPU")
    if source is None:
        return Term(rule("empty(shape, dtype)", shape=shape, dtype=dtype_of(options)))
    meaning = call.flow.resolved(source)
    if isinstance(meaning, ir.Apply) and meaning.builtin.name == ".format":
        source = meaning.args[0]
    return Term(rule("empty_with_format(shape, dtype, source)", shape=shape, dtype=dtype_of(options), source=source))


def _empty(call: Invocation) -> Value | None:
    match call.values:
        case [size, Options() | Term() as options] if shape := converted(size, types.INTS):
            return allocate(call, shape.expr, as_options(options))
    return None


def resize(call: Invocation, position: int, shape: ir.Expr) -> Value:
    """Gives the tensor that an argument holds a shape."""
    translator, flow = call.translator, call.flow
    argument = call.arguments[position]
    value = argument.value.items[0] if isinstance(argument.value, Aggregate) else argument.value
    tensor = without_given(as_term(value).expr)
    own = rule("x.shape", x=given(tensor))
    if flow.resolved(shape) == own or flow.known(rule("a == b", a=own, b=shape)):
        return value
    if isinstance(tensor, ir.Var) and translator.caller and tensor.name in translator.caller.written:
        note_early_promotion(translator, tensor, shape)
        flow.emit(ir.Resize(tensor, shape))
        return value
    made = flow.body.values.get(tensor.name) if isinstance(tensor, ir.Var) else None
    if isinstance(made, ir.Apply) and is_allocation(made):
        if flow.body.inlined(made.args[0]) == flow.body.inlined(shape):
            return value
        if argument.place and is_untouched(tensor, flow.emitted):
            translator.store(argument.place, Term(replace(made, args=(shape, *made.args[1:]))))
            return translator.load(argument.place)
    raise Untranslatable("a tensor is resized that is neither an `out=` tensor nor new")


def _check_tensor(call: Invocation) -> Value | None:
    """It also refuses a tensor that overlaps the inputs, as every variant does by itself."""
    _, target, *expected = call.values
    tensor = expect(target, types.TENSOR).expr
    model = _of_type(expected, types.TENSOR)
    shape, dtype = _of_type(expected[-1:], types.INTS), _of_type(expected, types.DTYPE)
    if shape is None and isinstance(expected[-1], Term) and expected[-1].type == types.INT:
        shape = ir.ListOf(types.INTS, (expected[-1].expr,))
    if model is not None:
        shape, dtype = shape or rule("x.shape", x=model), rule("x.dtype", x=model)
    if shape is None:
        return None
    if dtype is not None:
        require_dtype(call.flow, tensor, dtype)
    resize(call, 1, shape)
    return NO_RESULT


def _check_out(call: Invocation) -> Value | None:
    """`check_tensor`, and a cast of the tensor to another format, which a spec cannot make."""
    target, source = expect(call.values[1], types.TENSOR).expr, call.values[2]
    own = (target, rule("x.format", x=target))
    if not isinstance(source, Term) or call.flow.resolved(source.expr) not in own:
        words = "an `out=` tensor is cast to another format, where the spec leaves that tensor's alone"
        when = on_this_way(call.translator, _has_other_format(target, source))
        call.translator.note(words, differences=(ANY_DIFFERENCE,) if when != ir.TRUE else (), when=when)
    return _check_tensor(call)


def _has_other_format(target: ir.Expr, source: Value) -> ir.Expr:
    """`source` is a format, or a tensor to take it from."""
    if isinstance(source, Term) and source.type == types.TENSOR:
        return rule("x.format != model.format", x=target, model=source.expr)
    wanted = converted(source, types.FORMAT)
    return rule("x.format != wanted", x=target, wanted=wanted.expr) if wanted else ir.TRUE


def _promotion(call: Invocation) -> Value | None:
    """ATen's ResultTypeState, which gathers the operands whose dtypes are promoted."""
    state = call.values[-1]
    operands = state.fields["operands"] if isinstance(state, Struct) and state.name == "ResultTypeState" else None
    if not isinstance(operands, Aggregate):
        return None
    if call.name == "update_result_type_state":
        return Struct("ResultTypeState", {"operands": Aggregate((*operands.items, call.values[0]))})
    exprs = [given(as_term(each).expr) for each in operands.items]
    if all(each.type == types.TENSOR for each in exprs):
        return Term(rule("result_type(x)", x=ir.ListOf(types.TENSORS, tuple(exprs))))
    if exprs[0].type != types.TENSOR or any(each.type != types.SCALAR for each in exprs[1:]):
        return None
    dtypes = [rule("result_type(x, scalar)", x=exprs[0], scalar=each) for each in exprs[1:]]
    return Term(functools.reduce(lambda first, second: rule("promote(a, b)", a=first, b=second), dtypes))


def require_dtype(flow: Flow, tensor: ir.Expr, dtype: ir.Expr) -> None:
    own = rule("x.dtype", x=tensor)
    made = flow.body.values.get(tensor.name) if isinstance(tensor, ir.Var) else None
    if isinstance(made, ir.Apply) and is_allocation(made):
        own = made.args[1]
    if flow.body.inlined(dtype) not in (flow.body.inlined(own), rule("x.dtype", x=tensor)):
        message = (WRONG_DTYPE, dtype, " but got dtype ", own)
        flow.require(rule("a == b", a=own, b=dtype), message, ir.ErrorCode.TYPE)


def _resize_method(call: Invocation) -> Value | None:
    match call.values:
        case [Term(expr=tensor), other, *_] if tensor.type.required == types.TENSOR:
            if call.name == "resize_as_":
                return resize(call, 0, rule("x.shape", x=expect(other, types.TENSOR).expr))
            return resize(call, 0, expect(other, types.INTS).expr)
    return None


def _scalar_on_device(call: Invocation) -> Value | None:
    value, dtype = expect(call.values[0], types.SCALAR), expect(call.values[1], types.DTYPE)
    return Term(rule("device_scalar(value, dtype)", value=value.expr, dtype=dtype.expr))


def _item(call: Invocation) -> Value | None:
    """Both spellings compile to `item()`. Only `read` may wait for the device."""
    tensor = _of_type(call.values[:1], types.TENSOR)
    if tensor is None:
        return None
    flow = call.flow
    is_on_host = any(flow.known(rule(test, x=tensor)) for test in ("x.is_cpu_scalar", "x.is_cpu"))
    return Term(flow.once(rule("x.item()" if is_on_host else "x.read()", x=tensor)))


# TensorOptions and devices


def _options(call: Invocation) -> Value | None:
    tensor = _of_type(call.values[:1], types.TENSOR)
    return None if tensor is None else Options(rule("x.dtype", x=tensor))


def _option(call: Invocation) -> Value | None:
    """Tensors are always strided, and on the current device unless the CPU is named."""
    match call.name, call.values:
        case "dtype", [Options() as options]:
            return Term(dtype_of(options))
        case "type_equal", [Options() as options, Options() as other]:
            return Term(simpler(rule("a == b", a=dtype_of(options), b=dtype_of(other))))
        case "has_dtype", [Options(dtype=dtype)]:
            return Term(ir.FALSE if dtype is None else simpler(is_absent(dtype, negated=True)))
        case "dtype", [Options() as options, dtype]:
            return replace(options, dtype=call.flow.named(expect(dtype, types.DTYPE.or_none).expr))
        case "device", [Options(on_host=False)]:
            return Term(rule("current_device()"))
        case "device", [Options() as options, device]:
            return replace(options, on_host=not is_none_value(device) and as_options(device).on_host)
        case "layout" | "pinned_memory" | "requires_grad", [Options() as options, _]:
            return options
    return None


def is_none_value(value: Value) -> bool:
    return isinstance(value, Term) and is_none(value.expr)


def _device_type(call: Invocation) -> Value | None:
    """Only a tensor's own device can be asked about."""
    receiver = call.values[0]
    device = call.flow.resolved(receiver.expr) if isinstance(receiver, Term) else None
    if call.name == "is_privateuseone" and (tensor := _of_type([receiver], types.TENSOR)):
        device = rule("x.device", x=tensor)
    if not isinstance(device, ir.Apply) or device.builtin.name != ".device":
        return None
    is_cpu = rule("x.is_cpu", x=device.args[0])
    if call.name == "is_privateuseone":
        return Term(negated(is_cpu))
    return Term(is_cpu) if call.name == "is_cpu" else device_type(is_cpu)


def _to(call: Invocation) -> Value | None:
    match call.values:
        case [Term(expr=tensor), Struct(name="DeviceType") as device] if as_options(device).on_host:
            return Term(rule("aten.to.device(x, cpu_device(), x.dtype)", x=given(tensor)))
        case [Term(expr=tensor), Term(expr=ir.Const(value="cpu"))]:
            return Term(rule("aten.to.device(x, cpu_device(), x.dtype)", x=given(tensor)))
        case [Term(expr=tensor), Options(on_host=False) as options] if options.dtype is not None:
            moved = "aten.to.device(x, current_device(), dtype)"
            return Term(rule(moved, x=given(tensor), dtype=dtype_of(options)))
    return None


def _storage_description(call: Invocation) -> Value | None:
    described = Struct(
        "NPUStorageDesc", {"npu_format_": Term(rule("x.format", x=expect(call.values[0], types.TENSOR).expr))}
    )
    return described if call.name.endswith("Desc") else Struct("NPUStorageImpl", {"npu_desc_": described})


def _cube_math_type(call: Invocation) -> Value | None:
    switches = {rule(f"options.{kind}_hf32"): f"{kind}_math_type()" for kind in ("conv", "matmul")}
    allowed = call.flow.resolved(as_term(call.values[0]).expr) if call.values else None
    if allowed in switches:
        return Term(rule(switches[allowed]))
    return Term(rule("cube_math_type(x)", x=allowed) if allowed else rule("chosen_cube_math_type()"), Kind.C_INT8)


# Random numbers


def _philox(call: Invocation) -> Value | None:
    generator, increment = expect(call.values[0], types.GENERATOR.or_none), expect(call.values[1], types.INT)
    in_graph = call.name == "philox_npu_state"
    template = "philox_in_graph(generator, n)" if in_graph else "philox(generator, n)"
    drawn = unpacked(call, rule(template, generator=generator.expr, n=increment.expr))
    if not in_graph:
        return drawn
    seed, offset, offset_in_graph = drawn.items
    fields = {"seed_": Struct("Payload", {"ptr": seed}), "offset_": Struct("Payload", {"ptr": offset})}
    return Struct("PhiloxNpuState", {**fields, "offset_intragraph_": offset_in_graph})


def unpacked(call: Invocation, results: ir.Expr) -> Aggregate:
    """Gives each member of a tuple a name."""
    names = [call.flow.body.fresh(member) for member in results.type.members]
    call.flow.emit(ir.Unpack(tuple(name.name for name in names), results.type.members, results))
    return Aggregate(tuple(map(Term, names)))


def _generator(call: Invocation) -> Value | None:
    """None stands for the device's default generator."""
    is_default = call.name == "getDefaultNPUGenerator"
    return Term(ir.Const(types.GENERATOR.or_none, None)) if is_default else call.values[0]


FUNCTIONS: dict[str, Primitive] = {
    **dict.fromkeys(("apply_tensor", "apply_tensor_with_format", "apply_tensor_with_sizes"), _allocation),
    **dict.fromkeys(("ApplyTensor", "ApplyTensorWithFormat", "ApplyTensorWithSizes"), _allocation),
    **dict.fromkeys(("apply_tensor_without_format", "empty_with_format"), _allocation),
    "device_of": lambda call: Term(rule("x.device", x=expect(call.values[0], types.TENSOR).expr)),
    "get_npu_device_type": lambda call: device_type(ir.FALSE),
    "device": lambda call: as_options(call.values[0]),
    **dict.fromkeys(("update_result_type_state", "result_type"), _promotion),
    "CheckOut": _check_out,
    **dict.fromkeys(("GetNpuStorageImpl", "GetNpuStorageImplDesc"), _storage_description),
    **dict.fromkeys(("getDefaultNPUGenerator", "get_generator_or_default", "check_generator"), _generator),
    **dict.fromkeys(("check_memory", "CheckMemory"), lambda call: NO_RESULT),
    "check_tensor": _check_tensor,
    "get_cube_math_type": _cube_math_type,
    "copy_scalar_to_device": _scalar_on_device,
    "empty": _empty,
    "resize_output": _resize_method,
    "dtype": lambda call: Options(expect(call.values[0], types.DTYPE).expr),
    "currentStreamCaptureStatusMayInitCtx": lambda call: capture_status(rule("options.capturing")),
}
METHODS: dict[str, Primitive] = {
    **dict.fromkeys(("dtype", "has_dtype", "type_equal", "device", "layout"), _option),
    **dict.fromkeys(("pinned_memory", "requires_grad"), _option),
    **dict.fromkeys(("resize_", "resize_as_"), _resize_method),
    **dict.fromkeys(("philox_engine_inputs", "philox_npu_state"), _philox),
    **dict.fromkeys(("type", "is_cpu", "is_privateuseone"), _device_type),
    "options": _options,
    "item": _item,
    "to": _to,
}
