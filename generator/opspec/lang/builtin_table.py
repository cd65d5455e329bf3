"""The built-ins of the rule language: their types, their C++ and their Python. The rarer ones are in rare_builtins.py.

`helper` is a function of templates/op_plugin/OpSpecRules.h.j2, and `rules.` is runtime/contracts/rules.py.
Where a name has several signatures, the checker takes the first that fits.
"""

from __future__ import annotations

from opspec.lang import types
from opspec.lang.builtins import NEVER, Builtin, Feature, Sharing, Syntax
from opspec.lang.defining import BUILTINS, RAISES_INDEX, RAISES_TORCH, RAISES_VALUE, Traits, define, make
from opspec.lang.notation import UNCHANGED, Header, Notation, call, helper, infix, member, negated, prefix
from opspec.lang.rare_builtins import define_rare_builtins
from opspec.lang.types import Kind, Type

__all__ = ["BUILTINS"]

# Conversions
define("as float", "int -> float", call("static_cast<double>({0})"), call("rules.to_float({0})"), raises=NEVER)
for _kind in ("int", "float", "bool"):
    define("as Scalar", f"{_kind} -> Scalar", call("at::Scalar({0})"), raises=NEVER)
define(
    "as acl_dtype", "dtype -> acl_dtype", helper("acl_dtype({0})"), call("rules.acl_dtype({0})"), raises=RAISES_TORCH
)
define("int", "bool -> int", call("static_cast<int64_t>({0})"), call("int({0})"), raises=NEVER)
define("int", "int -> int", UNCHANGED, UNCHANGED, raises=NEVER, keeps_literal=True)
define("int", "float -> int", helper("truncate({0})"), call("rules.to_int({0})"), raises=RAISES_VALUE)
define("int", "Scalar -> int", member("{0}.toLong()"), call("rules.to_int({0})"), raises=RAISES_TORCH)
define("float", "float -> float", UNCHANGED, UNCHANGED, raises=NEVER, keeps_literal=True)
define("float", "Scalar -> float", member("{0}.toDouble()"), call("rules.to_float({0})"), raises=RAISES_TORCH)
define("float inf", "-> float", call("std::numeric_limits<double>::infinity()"), raises=NEVER)
define("float -inf", "-> float", call("(-std::numeric_limits<double>::infinity())"), raises=NEVER)
define("float nan", "-> float", call("std::numeric_limits<double>::quiet_NaN()"), raises=NEVER)

# Numbers
for _kind, _c_type in (("int", "int64_t"), ("float", "double")):
    _binary, _unary = f"{_kind} {_kind} -> {_kind}", f"{_kind} -> {_kind}"
    for _sign in "+-*":
        define(_sign, _binary, infix(_sign), raises=NEVER)
    for _sign in ("<", "<=", ">", ">="):
        define(_sign, f"{_kind} {_kind} -> bool", infix(_sign), raises=NEVER)
    define("min", _binary, call(f"std::min<{_c_type}>({{0}}, {{1}})"), call("rules.minimum({0}, {1})"), raises=NEVER)
    define("max", _binary, call(f"std::max<{_c_type}>({{0}}, {{1}})"), call("rules.maximum({0}, {1})"), raises=NEVER)
    define("neg", _unary, prefix("-"), raises=NEVER, keeps_literal=True)
    define("abs", _unary, call("std::abs({0})"), call("abs({0})"), raises=NEVER, keeps_literal=True)
define("/", "float float -> float", helper("divide({0}, {1})"), raises=RAISES_VALUE)
define("//", "int int -> int", helper("floor_div({0}, {1})"), raises=RAISES_VALUE)
define("%", "int int -> int", helper("mod({0}, {1})"), raises=RAISES_VALUE)
define("floor", "float -> int", helper("truncate(std::floor({0}))"), raises=RAISES_VALUE)
define("ceil", "float -> int", helper("truncate(std::ceil({0}))"), raises=RAISES_VALUE)
define("sqrt", "float -> float", raises=RAISES_VALUE)
define("ceil_div", "int int -> int", raises=RAISES_VALUE)
define("wrap_dim", "int int -> int", raises=RAISES_INDEX)

# What the checker puts in place of an operator on ints that could overflow.
CHECKED_ARITHMETIC = {
    "+": make("+", "int int -> int", helper("add({0}, {1})"), call("rules.add({0}, {1})"), raises=RAISES_VALUE),
    "-": make(
        "-", "int int -> int", helper("subtract({0}, {1})"), call("rules.subtract({0}, {1})"), raises=RAISES_VALUE
    ),
    "*": make(
        "*", "int int -> int", helper("multiply({0}, {1})"), call("rules.multiply({0}, {1})"), raises=RAISES_VALUE
    ),
    "neg": make("neg", "int -> int", helper("negate({0})"), call("rules.negate({0})"), raises=RAISES_VALUE),
    "abs": make("abs", "int -> int", helper("absolute({0})"), call("rules.absolute({0})"), raises=RAISES_VALUE),
}

# Logic
define("not", "bool -> bool", prefix("!"), raises=NEVER)
for _kind in ("bool", "int", "float", "str", "dtype", "acl_dtype", "format", "soc", "MemoryFormat", "Layout"):
    for _sign in ("==", "!="):
        define(_sign, f"{_kind} {_kind} -> bool", infix(_sign), raises=NEVER, in_gradients=True)
for _sign in ("<", "<=", ">", ">="):
    define(_sign, "soc soc -> bool", infix(_sign), raises=NEVER)
define("==", "ints ints -> bool", helper("equal({0}, {1})"), raises=NEVER)
define("!=", "ints ints -> bool", negated(helper("equal({0}, {1})")), raises=NEVER)
define("in", "int ints -> bool", helper("contains({1}, {0})"), raises=NEVER)
define("not in", "int ints -> bool", negated(helper("contains({1}, {0})")), raises=NEVER)

# Lists
define("size", "Tensor int -> int", member("{0}.size({1})"), in_gradients=True, raises=RAISES_INDEX)
for _kind in ("int", "float", "bool", "Tensor", "Tensor?", "Scalar"):
    _list = "tensors?" if _kind == "Tensor?" else f"list[{_kind}]"
    _items = Sharing.ITEMS if _kind.startswith("Tensor") else None
    _new = Traits(owns_list=True, sharing=_items, in_gradients=True)
    define("len", f"{_list} -> int", python=call("len({0})"), raises=NEVER, in_gradients=True)
    define(
        "[]",
        f"{_list} int -> {_kind}",
        helper("item({0}, {1})"),
        sharing=_items,
        in_gradients=True,
        raises=RAISES_INDEX,
    )
    define("[i:]", f"{_list} int -> {_list}", helper("from({0}, {1})"), raises=NEVER, **_new)
    define("[:j]", f"{_list} int -> {_list}", helper("up_to({0}, {1})"), raises=NEVER, **_new)
    define("[i:j]", f"{_list} int int -> {_list}", helper("slice({0}, {1}, {2})"), raises=NEVER, **_new)
    define("[::-1]", f"{_list} -> {_list}", helper("reversed({0})"), raises=NEVER, **_new)
    define(
        "+",
        f"{_list} {_list} -> {_list}",
        helper("concat({0}, {1})"),
        call("rules.concat({0}, {1})"),
        **_new,
        raises=RAISES_VALUE,
    )
define(
    "*",
    "ints int -> ints",
    helper("repeat({0}, {1})"),
    call("rules.repeat({0}, {1})"),
    owns_list=True,
    raises=RAISES_VALUE,
)
define(
    "*",
    "int ints -> ints",
    helper("repeat({1}, {0})"),
    call("rules.times({0}, {1})"),
    owns_list=True,
    raises=RAISES_VALUE,
)
define(
    "range", "int -> ints", helper("range(0, {0})"), call("rules.range(0, {0})"), owns_list=True, raises=RAISES_VALUE
)
define("range", "int int -> ints", owns_list=True, raises=RAISES_VALUE)
define("range", "int int int -> ints", owns_list=True, raises=RAISES_VALUE)
define("replace", "ints int int -> ints", owns_list=True, raises=RAISES_INDEX)
define("prod", "ints -> int", raises=RAISES_VALUE)
define("sorted", "ints -> ints", python=call("rules.ascending({0})"), raises=NEVER, owns_list=True)
define("sum", "ints -> int", python=call("rules.total({0})"), raises=RAISES_VALUE)
define("min", "ints -> int", python=call("rules.least({0})"), raises=RAISES_VALUE)
define("max", "ints -> int", python=call("rules.greatest({0})"), raises=RAISES_VALUE)
define("any", "list[bool] -> bool", python=call("any({0})"), raises=NEVER)
define("all", "list[bool] -> bool", python=call("all({0})"), raises=NEVER)

# Dtypes
define("promote", "dtype dtype -> dtype", in_gradients=True, raises=RAISES_TORCH)
for _pair in ("Tensor Tensor", "Tensor Scalar", "Scalar Tensor", "Scalar Scalar"):
    define("result_type", f"{_pair} -> dtype", call("at::result_type({0}, {1})"), raises=RAISES_TORCH)
define(
    "result_type",
    "tensors -> dtype",
    call("at::native::result_type(at::TensorList({0}))", Header.RULES),
    member("rules.result_type(*{0})"),
)
define("can_cast", "dtype dtype -> bool", call("c10::canCast({0}, {1})"), raises=NEVER)
define("itemsize", "dtype -> int", call("static_cast<int64_t>(c10::elementSize({0}))"), raises=NEVER)
define("is_floating", "dtype -> bool", call("at::isFloatingType({0})"), raises=NEVER)
define("is_floating", "Scalar -> bool", member("{0}.isFloatingPoint()"), raises=NEVER)
define("is_integral", "dtype -> bool", call("at::isIntegralType({0}, true)"), raises=NEVER)
define("is_integral", "Scalar -> bool", member("{0}.isIntegral(true)"), raises=NEVER)
define("is_complex", "dtype -> bool", call("at::isComplexType({0})"), raises=NEVER)
define("is_complex", "Scalar -> bool", member("{0}.isComplex()"), raises=NEVER)
define("is_bool", "dtype -> bool", infix("==", "at::kBool"), raises=NEVER)
define("is_bool", "Scalar -> bool", member("{0}.isBoolean()"), raises=NEVER)
define("torch_code", "dtype -> int", call("static_cast<int64_t>({0})"), raises=NEVER)
define("acl_dtype", "dtype -> acl_dtype", raises=RAISES_TORCH)
define("acl_dtype", "int -> acl_dtype", raises=RAISES_VALUE)
define("storage_dtype", "acl_dtype -> dtype", raises=RAISES_TORCH)
define("acl_code", "acl_dtype -> int", call("static_cast<int64_t>({0})"), raises=NEVER)

# The environment
_environment = Traits(reads_env=True)
define(
    "soc",
    "-> soc",
    call("c10_npu::GetSocVersion()", Header.NPU_VARIABLES),
    call("env.soc"),
    raises=NEVER,
    **_environment,
)
_jit_disabled = call("at_npu::native::env::CheckJitDisable()", Header.ENV_VARIABLES)
define("jit", "-> bool", negated(_jit_disabled), call("env.jit"), raises=NEVER, **_environment)
define("conv_math_type", "-> c_int8", python=call("rules.DEVICE_SETTING"), raises=NEVER)
define("matmul_math_type", "-> c_int8", python=call("rules.DEVICE_SETTING"), raises=NEVER)

# What a tensor is
define(".shape", "Tensor -> ints", member("{0}.sizes()"), raises=NEVER, in_gradients=True)
define(".ndim", "Tensor -> int", member("{0}.dim()"), raises=NEVER, in_gradients=True)
define(".dtype", "Tensor -> dtype", member("{0}.scalar_type()"), raises=NEVER, in_gradients=True)
define(".numel()", "Tensor -> int", member("{0}.numel()"), raises=NEVER, in_gradients=True)
define(".requires_grad", "Tensor -> bool", member("{0}.requires_grad()"), raises=NEVER)
define(".item()", "Tensor -> Scalar", member("{0}.item()"), raises=RAISES_TORCH)
define(".is_contiguous()", "Tensor -> bool", member("{0}.is_contiguous()"), raises=NEVER, feature=Feature.STRIDES)
define(".format", "Tensor -> format", python=member("{0}.npu_format"), raises=NEVER)
define(".is_cpu_scalar", "Tensor -> bool", raises=NEVER)

# Views
_view = Traits(sharing=Sharing.VIEW, in_gradients=True)
_rearranged = Traits(sharing=Sharing.REARRANGED, in_gradients=True)
_itself_or_copy = Traits(sharing=Sharing.ITSELF_OR_COPY, in_gradients=True)
define(".view()", "Tensor ints -> Tensor", member("{0}.view({1})"), raises=RAISES_TORCH, **_view)
define(".reshape()", "Tensor ints -> Tensor", member("{0}.reshape({1})"), raises=RAISES_TORCH, **_itself_or_copy)
define(".expand()", "Tensor ints -> Tensor", member("{0}.expand({1})"), raises=RAISES_TORCH, **_rearranged)
define(".permute()", "Tensor ints -> Tensor", member("{0}.permute({1})"), **_rearranged)
define(".transpose()", "Tensor int int -> Tensor", member("{0}.transpose({1}, {2})"), **_rearranged)
define(".unsqueeze()", "Tensor int -> Tensor", member("{0}.unsqueeze({1})"), **_view)
define(".squeeze()", "Tensor int -> Tensor", member("{0}.squeeze(int64_t{{{1}}})"), **_view)
define(".narrow()", "Tensor int int int -> Tensor", member("{0}.narrow({1}, {2}, {3})"), **_rearranged)
define(".chunk()", "Tensor int int -> tensors", **_rearranged)

# New tensors
_computed = Traits(sharing=Sharing.NEW_LIKE, in_gradients=True)
define(".to()", "Tensor dtype -> Tensor", helper("cast({0}, {1})"), raises=NEVER, **_itself_or_copy)
define("dtype_cast", "Tensor dtype -> Tensor", python=member("{0}.to({1})"), raises=NEVER, **_itself_or_copy)
define(".contiguous()", "Tensor -> Tensor", member("{0}.contiguous()"), raises=NEVER, **_itself_or_copy)
define(".clone()", "Tensor -> Tensor", member("{0}.clone()"), raises=NEVER, **_computed)
_format_cast = call("at_npu::native::custom_ops::npu_format_cast({0}, {1})", Header.CUSTOM_FUNCTIONS)
define("format_cast", "Tensor format -> Tensor", _format_cast, sharing=Sharing.ITSELF_OR_COPY, raises=NEVER)
for _sign in "+-*/":
    define(_sign, "Tensor Tensor -> Tensor", infix(_sign), raises=RAISES_TORCH, **_computed)
    define(_sign, "Tensor Scalar -> Tensor", infix(_sign), raises=RAISES_TORCH, **_computed)
define("+", "Scalar Tensor -> Tensor", infix("+"), raises=RAISES_TORCH, **_computed)
define("*", "Scalar Tensor -> Tensor", infix("*"), raises=RAISES_TORCH, **_computed)
define("-", "Scalar Tensor -> Tensor", helper("number_minus({0}, {1})"), raises=RAISES_TORCH, **_computed)
define("/", "Scalar Tensor -> Tensor", helper("number_over({0}, {1})"), raises=RAISES_TORCH, **_computed)
define("neg", "Tensor -> Tensor", prefix("-"), raises=RAISES_TORCH, **_computed)
define(".sum()", "Tensor ints bool -> Tensor", sharing=Sharing.ITSELF_OR_NEW)
_sum_to_size = member("{0}.sum_to_size({1})")
define(
    ".sum_to_size()",
    "Tensor ints -> Tensor",
    _sum_to_size,
    sharing=Sharing.ITSELF_OR_NEW,
    in_gradients=True,
    raises=RAISES_TORCH,
)
define("cat", "tensors int -> Tensor", call("at::cat(at::TensorList({0}), {1})"), sharing=Sharing.NEW_LIKE)
define(".new_empty()", "Tensor ints dtype -> Tensor", sharing=Sharing.NEW, raises=RAISES_TORCH)
for _name in ("zeros", "ones"):
    _filled = member(f"at::{_name}({{1}}, {{0}}.options().dtype({{2}}))")
    define(f".new_{_name}()", "Tensor ints dtype -> Tensor", _filled, sharing=Sharing.NEW, raises=RAISES_TORCH)
define(".new_scalar()", "Tensor Scalar dtype -> Tensor", sharing=Sharing.NEW, raises=RAISES_TORCH)
for _source in ("Tensor", "format"):
    define("empty_with_format", f"ints dtype {_source} -> Tensor", sharing=Sharing.NEW, raises=RAISES_TORCH)

# Writes
_writing = Traits(acts=True, writes=(0,))
define(".copy_()", "Tensor Tensor -> void", member("{0}.copy_({1})"), call("run.write({0}, {1})"), **_writing)
define(".fill_()", "Tensor Scalar -> void", member("{0}.fill_({1})"), call("run.write({0}, {1})"), **_writing)
define(".zero_()", "Tensor -> void", member("{0}.zero_()"), call("run.write({0}, 0)"), **_writing)

# Launch arguments
for _signature in ("Tensor acl_dtype -> wrapped", "Tensor? acl_dtype -> wrapped", "tensors acl_dtype -> wrapped_list"):
    define("wrap", _signature, call("{{{0}, {1}}}"), sharing=Sharing.VIEW)
for _kind, _values in (("ints", "at::IntArrayRef({0})"), ("Scalar", "{0}")):
    define("host", f"{_kind} dtype -> host", call(_values + ", {1}"), raises=NEVER)
    define("host", f"{_kind} dtype bool -> host", call(_values + ", {1}, {2}"), raises=NEVER)
for _name, _c_type in types.C_TYPES.items():
    _kind = "float" if _name == Kind.C_FLOAT else "int"
    define(str(_name), f"{_kind} -> {_name}", call(f"static_cast<{_c_type}>({{0}})"), UNCHANGED, raises=NEVER)


# A project's function cannot have one of the names above. It hides a rarer built-in, which stored specs could not know.
RESERVED = frozenset(BUILTINS)
define_rare_builtins()


def _inserted(name: str, first: Type, result: Type, arguments: str, python: Notation, *more: Type) -> Builtin:
    """A function of OpSpecMemory.h. Its second argument is a list of tensors."""
    return Builtin(
        name=name,
        params=(first, types.TENSORS, *more),
        result=result,
        syntax=Syntax.INSERTED,
        rule=UNCHANGED,
        cpp=call(f"opspec::memory::{name}({arguments})", Header.MEMORY, Header.RULES),
        python=python,
        raises=NEVER,
        owns_list=True,
    )


# What lowering inserts to keep memory apart.
UNSHARED = _inserted("unshared", types.TENSOR, types.TENSOR, "{0}, {1}", call("run.private({0})"))
EACH_UNSHARED = _inserted("each_unshared", types.TENSORS, types.TENSORS, "{0}, {1}", call("run.private({0})"))
AS_OUTPUT = _inserted("as_output", types.TENSOR, types.TENSOR, "{0}, {1}", UNCHANGED)
AS_STRIDED_OUTPUT = _inserted("as_output", types.TENSOR, types.TENSOR, "{0}, {1}, {2}", UNCHANGED, types.INTS)
EACH_AS_OUTPUT = _inserted("each_as_output", types.TENSORS, types.TENSORS, "{0}, {1}", UNCHANGED)
NOTED = _inserted("noted", types.TENSOR, types.TENSOR, "{1}, {0}", UNCHANGED)
WRITE_THROUGH = _inserted("write_through", types.TENSOR, types.VOID, "{1}, {0}", call("run.write({0})"))

# The names that a rule can call.
FUNCTIONS = tuple(name for name, signatures in BUILTINS.items() if signatures[0].syntax is Syntax.FUNCTION)
