"""Every built-in of the rule language: its types, its C++ and its Python, side by side.

`helper` is a function of templates/op_plugin/OpSpecRules.h.j2, and `rules.` is runtime/contracts/rules.py.
Where a name has several signatures, the checker takes the first that fits.
"""

from __future__ import annotations

from typing import TypedDict, Unpack

from opspec.lang import types
from opspec.lang.builtins import ANYTHING, NEVER, Builtin, ErrorKind, ErrorKinds, Sharing, Syntax
from opspec.lang.notation import UNCHANGED, Header, Notation, Precedence, call, helper, infix, member, negated, prefix
from opspec.lang.types import Kind, Type

BUILTINS: dict[str, list[Builtin]] = {}

_TYPES = types.NAMED | {
    "ints": types.INTS,
    "tensors": types.TENSORS,
    "format": types.FORMAT,
    "soc": types.SOC,
    "void": types.VOID,
    "wrapped": types.WRAPPED,
    "host": types.HOST,
    **{name: Type(Kind(name)) for name in types.C_TYPES},
}

_INDEX = frozenset({ErrorKind.INDEX})
_VALUE = frozenset({ErrorKind.VALUE})
_TORCH = frozenset({ErrorKind.TORCH})

# How a spec writes the built-ins whose names do not say it.
_SPELLINGS = {
    "neg": (Syntax.OPERATOR, prefix("-")),
    "not": (Syntax.OPERATOR, prefix("not ", Precedence.NOT)),
    "in": (Syntax.OPERATOR, infix("in")),
    "size": (Syntax.OPERATOR, member("{0}.shape[{1}]")),
    "[]": (Syntax.OPERATOR, member("{0}[{1}]")),
    "[i:]": (Syntax.OPERATOR, member("{0}[{1}:]")),
    "[:j]": (Syntax.OPERATOR, member("{0}[:{1}]")),
    "[i:j]": (Syntax.OPERATOR, member("{0}[{1}:{2}]")),
    "[::-1]": (Syntax.OPERATOR, member("{0}[::-1]")),
    "soc": (Syntax.WORD, call("soc")),
    "jit": (Syntax.WORD, call("jit")),
    "float inf": (Syntax.WORD, call('float("inf")')),
    "float -inf": (Syntax.WORD, call('float("-inf")')),
    "float nan": (Syntax.WORD, call('float("nan")')),
    "as float": (Syntax.CONVERSION, UNCHANGED),
    "as Scalar": (Syntax.CONVERSION, UNCHANGED),
    "as acl_dtype": (Syntax.CONVERSION, UNCHANGED),
}


class _Traits(TypedDict, total=False):
    """The fields of `Builtin` that an entry may set."""

    reads_env: bool
    sharing: Sharing | None
    owns_list: bool
    keeps_literal: bool
    in_gradients: bool


def _slots(first: int, end: int) -> str:
    return ", ".join(f"{{{index}}}" for index in range(first, end))


def _spelling(name: str, count: int) -> tuple[Syntax, Notation]:
    if name in _SPELLINGS:
        return _SPELLINGS[name]
    if name.endswith("()"):
        return Syntax.METHOD, member(f"{{0}}{name.removesuffix('()')}({_slots(1, count)})")
    if name.startswith("."):
        return Syntax.ATTRIBUTE, member(f"{{0}}{name}")
    if name.isidentifier():
        return Syntax.FUNCTION, call(f"{name}({_slots(0, count)})")
    return Syntax.OPERATOR, infix(name)


def _builtin(
    name: str,
    signature: str,
    cpp: Notation | None = None,
    python: Notation | None = None,
    raises: ErrorKinds = ANYTHING,
    **traits: Unpack[_Traits],
) -> Builtin:
    """`cpp` defaults to the helper of the same name, and `python` to the rule, with `rules.` before a function."""
    before, _, after = signature.partition("->")
    params = tuple(_TYPES[word] for word in before.split())
    syntax, rule = _spelling(name, len(params))
    if cpp is None:
        cpp = helper(f"{name.strip('.()')}({_slots(0, len(params))})")
    if python is None:
        python = call(f"rules.{rule.text}") if syntax is Syntax.FUNCTION else rule
    result = _TYPES[after.strip()]
    return Builtin(
        name=name,
        params=params,
        result=result,
        syntax=syntax,
        rule=rule,
        cpp=cpp,
        python=python,
        raises=raises,
        **traits,
    )


def _define(
    name: str,
    signature: str,
    cpp: Notation | None = None,
    python: Notation | None = None,
    raises: ErrorKinds = ANYTHING,
    **traits: Unpack[_Traits],
) -> None:
    BUILTINS.setdefault(name, []).append(_builtin(name, signature, cpp, python, raises, **traits))


# Conversions
_define("as float", "int -> float", call("static_cast<double>({0})"), call("rules.to_float({0})"), raises=NEVER)
for _kind in ("int", "float", "bool"):
    _define("as Scalar", f"{_kind} -> Scalar", call("at::Scalar({0})"), raises=NEVER)
_define("as acl_dtype", "dtype -> acl_dtype", helper("acl_dtype({0})"), call("rules.acl_dtype({0})"), raises=_TORCH)
_define("int", "bool -> int", call("static_cast<int64_t>({0})"), call("int({0})"), raises=NEVER)
_define("int", "int -> int", UNCHANGED, UNCHANGED, raises=NEVER, keeps_literal=True)
_define("int", "float -> int", helper("truncate({0})"), call("rules.to_int({0})"), raises=_VALUE)
_define("int", "Scalar -> int", member("{0}.toLong()"), call("rules.to_int({0})"), raises=_TORCH)
_define("float", "float -> float", UNCHANGED, UNCHANGED, raises=NEVER, keeps_literal=True)
_define("float", "Scalar -> float", member("{0}.toDouble()"), call("rules.to_float({0})"), raises=_TORCH)
_define("float inf", "-> float", call("std::numeric_limits<double>::infinity()"), raises=NEVER)
_define("float -inf", "-> float", call("(-std::numeric_limits<double>::infinity())"), raises=NEVER)
_define("float nan", "-> float", call("std::numeric_limits<double>::quiet_NaN()"), raises=NEVER)

# Numbers
for _kind, _c_type in (("int", "int64_t"), ("float", "double")):
    _binary, _unary = f"{_kind} {_kind} -> {_kind}", f"{_kind} -> {_kind}"
    for _sign in "+-*":
        _define(_sign, _binary, infix(_sign), raises=NEVER)
    for _sign in ("<", "<=", ">", ">="):
        _define(_sign, f"{_kind} {_kind} -> bool", infix(_sign), raises=NEVER)
    _define("min", _binary, call(f"std::min<{_c_type}>({{0}}, {{1}})"), call("rules.minimum({0}, {1})"), raises=NEVER)
    _define("max", _binary, call(f"std::max<{_c_type}>({{0}}, {{1}})"), call("rules.maximum({0}, {1})"), raises=NEVER)
    _define("neg", _unary, prefix("-"), raises=NEVER, keeps_literal=True)
    _define("abs", _unary, call("std::abs({0})"), call("abs({0})"), raises=NEVER, keeps_literal=True)
_define("/", "float float -> float", helper("divide({0}, {1})"), raises=_VALUE)
_define("//", "int int -> int", helper("floor_div({0}, {1})"), raises=_VALUE)
_define("%", "int int -> int", helper("mod({0}, {1})"), raises=_VALUE)
_define("floor", "float -> int", helper("truncate(std::floor({0}))"), raises=_VALUE)
_define("ceil", "float -> int", helper("truncate(std::ceil({0}))"), raises=_VALUE)
_define("sqrt", "float -> float", raises=_VALUE)
_define("ceil_div", "int int -> int", raises=_VALUE)
_define("wrap_dim", "int int -> int", raises=_INDEX)

# What the checker puts in place of an operator on ints that could overflow.
CHECKED_ARITHMETIC = {
    "+": _builtin("+", "int int -> int", helper("add({0}, {1})"), call("rules.add({0}, {1})"), raises=_VALUE),
    "-": _builtin("-", "int int -> int", helper("subtract({0}, {1})"), call("rules.subtract({0}, {1})"), raises=_VALUE),
    "*": _builtin("*", "int int -> int", helper("multiply({0}, {1})"), call("rules.multiply({0}, {1})"), raises=_VALUE),
    "neg": _builtin("neg", "int -> int", helper("negate({0})"), call("rules.negate({0})"), raises=_VALUE),
    "abs": _builtin("abs", "int -> int", helper("absolute({0})"), call("rules.absolute({0})"), raises=_VALUE),
}

# Logic
_define("not", "bool -> bool", prefix("!"), raises=NEVER)
for _kind in ("bool", "int", "float", "str", "dtype", "acl_dtype", "format", "soc"):
    for _sign in ("==", "!="):
        _define(_sign, f"{_kind} {_kind} -> bool", infix(_sign), raises=NEVER, in_gradients=True)
for _sign in ("<", "<=", ">", ">="):
    _define(_sign, "soc soc -> bool", infix(_sign), raises=NEVER)
_define("==", "ints ints -> bool", helper("equal({0}, {1})"), raises=NEVER)
_define("!=", "ints ints -> bool", negated(helper("equal({0}, {1})")), raises=NEVER)
_define("in", "int ints -> bool", helper("contains({1}, {0})"), raises=NEVER)
_define("not in", "int ints -> bool", negated(helper("contains({1}, {0})")), raises=NEVER)

# Lists
_define("size", "Tensor int -> int", member("{0}.size({1})"), in_gradients=True, raises=_INDEX)
for _kind in ("int", "float", "bool", "Tensor"):
    _list = f"list[{_kind}]"
    _items = Sharing.ITEMS if _kind == "Tensor" else None
    _part = _Traits(owns_list=True, sharing=_items)
    _new = _Traits(owns_list=True, sharing=_items, in_gradients=True)
    _define("len", f"{_list} -> int", python=call("len({0})"), raises=NEVER, in_gradients=True)
    _define("[]", f"{_list} int -> {_kind}", helper("item({0}, {1})"), sharing=_items, in_gradients=True, raises=_INDEX)
    _define("[i:]", f"{_list} int -> {_list}", helper("from({0}, {1})"), raises=NEVER, **_part)
    _define("[:j]", f"{_list} int -> {_list}", helper("up_to({0}, {1})"), raises=NEVER, **_part)
    _define("[i:j]", f"{_list} int int -> {_list}", helper("slice({0}, {1}, {2})"), raises=NEVER, **_part)
    _define("[::-1]", f"{_list} -> {_list}", helper("reversed({0})"), raises=NEVER, **_part)
    _define(
        "+",
        f"{_list} {_list} -> {_list}",
        helper("concat({0}, {1})"),
        call("rules.concat({0}, {1})"),
        **_new,
        raises=_VALUE,
    )
_define(
    "*", "ints int -> ints", helper("repeat({0}, {1})"), call("rules.repeat({0}, {1})"), owns_list=True, raises=_VALUE
)
_define(
    "*", "int ints -> ints", helper("repeat({1}, {0})"), call("rules.times({0}, {1})"), owns_list=True, raises=_VALUE
)
_define("range", "int -> ints", helper("range(0, {0})"), call("rules.range(0, {0})"), owns_list=True, raises=_VALUE)
_define("range", "int int -> ints", owns_list=True, raises=_VALUE)
_define("range", "int int int -> ints", owns_list=True, raises=_VALUE)
_define("replace", "ints int int -> ints", owns_list=True, raises=_INDEX)
_define("prod", "ints -> int", raises=_VALUE)
_define("sorted", "ints -> ints", python=call("rules.ascending({0})"), raises=NEVER, owns_list=True)
_define("sum", "ints -> int", python=call("rules.total({0})"), raises=_VALUE)
_define("min", "ints -> int", python=call("rules.least({0})"), raises=_VALUE)
_define("max", "ints -> int", python=call("rules.greatest({0})"), raises=_VALUE)
_define("any", "list[bool] -> bool", python=call("any({0})"), raises=NEVER)
_define("all", "list[bool] -> bool", python=call("all({0})"), raises=NEVER)

# Dtypes
_define("promote", "dtype dtype -> dtype", in_gradients=True, raises=_TORCH)
for _pair in ("Tensor Tensor", "Tensor Scalar", "Scalar Tensor", "Scalar Scalar"):
    _define("result_type", f"{_pair} -> dtype", call("at::result_type({0}, {1})"), raises=_TORCH)
_define(
    "result_type",
    "tensors -> dtype",
    call("at::native::result_type(at::TensorList({0}))", Header.RULES),
    member("rules.result_type(*{0})"),
)
_define("can_cast", "dtype dtype -> bool", call("c10::canCast({0}, {1})"), raises=NEVER)
_define("itemsize", "dtype -> int", call("static_cast<int64_t>(c10::elementSize({0}))"), raises=NEVER)
_define("is_floating", "dtype -> bool", call("at::isFloatingType({0})"), raises=NEVER)
_define("is_floating", "Scalar -> bool", member("{0}.isFloatingPoint()"), raises=NEVER)
_define("is_integral", "dtype -> bool", call("at::isIntegralType({0}, true)"), raises=NEVER)
_define("is_integral", "Scalar -> bool", member("{0}.isIntegral(true)"), raises=NEVER)
_define("is_complex", "dtype -> bool", call("at::isComplexType({0})"), raises=NEVER)
_define("is_complex", "Scalar -> bool", member("{0}.isComplex()"), raises=NEVER)
_define("is_bool", "dtype -> bool", infix("==", "at::kBool"), raises=NEVER)
_define("is_bool", "Scalar -> bool", member("{0}.isBoolean()"), raises=NEVER)
_define("torch_code", "dtype -> int", call("static_cast<int64_t>({0})"), raises=NEVER)
_define("acl_dtype", "dtype -> acl_dtype", raises=_TORCH)
_define("acl_dtype", "int -> acl_dtype", raises=_VALUE)
_define("storage_dtype", "acl_dtype -> dtype", raises=_TORCH)
_define("acl_code", "acl_dtype -> int", call("static_cast<int64_t>({0})"), raises=NEVER)

# The environment
_environment = _Traits(reads_env=True)
_define(
    "soc",
    "-> soc",
    call("c10_npu::GetSocVersion()", Header.NPU_VARIABLES),
    call("env.soc"),
    raises=NEVER,
    **_environment,
)
_jit_disabled = call("at_npu::native::env::CheckJitDisable()", Header.ENV_VARIABLES)
_define("jit", "-> bool", negated(_jit_disabled), call("env.jit"), raises=NEVER, **_environment)
_define("conv_math_type", "-> c_int8", python=call("rules.DEVICE_SETTING"), raises=NEVER)
_define("matmul_math_type", "-> c_int8", python=call("rules.DEVICE_SETTING"), raises=NEVER)

# What a tensor is
_define(".shape", "Tensor -> ints", member("{0}.sizes()"), raises=NEVER, in_gradients=True)
_define(".ndim", "Tensor -> int", member("{0}.dim()"), raises=NEVER, in_gradients=True)
_define(".dtype", "Tensor -> dtype", member("{0}.scalar_type()"), raises=NEVER, in_gradients=True)
_define(".numel()", "Tensor -> int", member("{0}.numel()"), raises=NEVER, in_gradients=True)
_define(".requires_grad", "Tensor -> bool", member("{0}.requires_grad()"), raises=NEVER)
_define(".item()", "Tensor -> Scalar", member("{0}.item()"), raises=_TORCH)
_define(".is_contiguous()", "Tensor -> bool", member("{0}.is_contiguous()"), raises=NEVER)  # only test cases know it
_define(".format", "Tensor -> format", raises=NEVER)
_define(".is_cpu_scalar", "Tensor -> bool", raises=NEVER)

# Views
_view = _Traits(sharing=Sharing.VIEW, in_gradients=True)
_rearranged = _Traits(sharing=Sharing.REARRANGED, in_gradients=True)
_itself_or_copy = _Traits(sharing=Sharing.ITSELF_OR_COPY, in_gradients=True)
_define(".view()", "Tensor ints -> Tensor", member("{0}.view({1})"), raises=_TORCH, **_view)
_define(".reshape()", "Tensor ints -> Tensor", member("{0}.reshape({1})"), raises=_TORCH, **_itself_or_copy)
_define(".expand()", "Tensor ints -> Tensor", member("{0}.expand({1})"), raises=_TORCH, **_rearranged)
_define(".permute()", "Tensor ints -> Tensor", member("{0}.permute({1})"), **_rearranged)
_define(".transpose()", "Tensor int int -> Tensor", member("{0}.transpose({1}, {2})"), **_rearranged)
_define(".unsqueeze()", "Tensor int -> Tensor", member("{0}.unsqueeze({1})"), **_view)
_define(".squeeze()", "Tensor int -> Tensor", member("{0}.squeeze(int64_t{{{1}}})"), **_view)
_define(".narrow()", "Tensor int int int -> Tensor", member("{0}.narrow({1}, {2}, {3})"), **_rearranged)
_define(".chunk()", "Tensor int int -> tensors", **_rearranged)

# New tensors
_computed = _Traits(sharing=Sharing.NEW_LIKE, in_gradients=True)
_define(".to()", "Tensor dtype -> Tensor", helper("cast({0}, {1})"), raises=NEVER, **_itself_or_copy)
_define("dtype_cast", "Tensor dtype -> Tensor", python=member("{0}.to({1})"), raises=NEVER, **_itself_or_copy)
_define(".contiguous()", "Tensor -> Tensor", member("{0}.contiguous()"), raises=NEVER, **_itself_or_copy)
_define(".clone()", "Tensor -> Tensor", member("{0}.clone()"), raises=NEVER, **_computed)
_format_cast = call("at_npu::native::custom_ops::npu_format_cast({0}, {1})", Header.CUSTOM_FUNCTIONS)
_define("format_cast", "Tensor format -> Tensor", _format_cast, sharing=Sharing.ITSELF_OR_COPY, raises=NEVER)
for _sign in "+-*/":
    _define(_sign, "Tensor Tensor -> Tensor", infix(_sign), raises=_TORCH, **_computed)
    _define(_sign, "Tensor Scalar -> Tensor", infix(_sign), raises=_TORCH, **_computed)
_define("+", "Scalar Tensor -> Tensor", infix("+"), raises=_TORCH, **_computed)
_define("*", "Scalar Tensor -> Tensor", infix("*"), raises=_TORCH, **_computed)
_define("-", "Scalar Tensor -> Tensor", helper("number_minus({0}, {1})"), raises=_TORCH, **_computed)
_define("/", "Scalar Tensor -> Tensor", helper("number_over({0}, {1})"), raises=_TORCH, **_computed)
_define("neg", "Tensor -> Tensor", prefix("-"), raises=_TORCH, **_computed)
_define(".sum()", "Tensor ints bool -> Tensor", sharing=Sharing.ITSELF_OR_NEW)
_sum_to_size = member("{0}.sum_to_size({1})")
_define(
    ".sum_to_size()",
    "Tensor ints -> Tensor",
    _sum_to_size,
    sharing=Sharing.ITSELF_OR_NEW,
    in_gradients=True,
    raises=_TORCH,
)
_define("cat", "tensors int -> Tensor", call("at::cat(at::TensorList({0}), {1})"), sharing=Sharing.NEW_LIKE)
_define(".new_empty()", "Tensor ints dtype -> Tensor", sharing=Sharing.NEW, raises=_TORCH)
for _name in ("zeros", "ones"):
    _filled = member(f"at::{_name}({{1}}, {{0}}.options().dtype({{2}}))")
    _define(f".new_{_name}()", "Tensor ints dtype -> Tensor", _filled, sharing=Sharing.NEW, raises=_TORCH)
_define(".new_scalar()", "Tensor Scalar dtype -> Tensor", sharing=Sharing.NEW, raises=_TORCH)
_define("empty_with_format", "ints dtype Tensor -> Tensor", sharing=Sharing.NEW, raises=_TORCH)

# Writes
_define(".copy_()", "Tensor Tensor -> void", member("{0}.copy_({1})"), call("run.write({0}, {1})"))
_define(".fill_()", "Tensor Scalar -> void", member("{0}.fill_({1})"), call("run.write({0}, {1})"))
_define(".zero_()", "Tensor -> void", member("{0}.zero_()"), call("run.write({0})"))

# Launch arguments
_define("wrap", "Tensor acl_dtype -> wrapped", call("{{{0}, {1}}}"), sharing=Sharing.VIEW)
_define("host", "ints dtype -> host", call("at::IntArrayRef({0}), {1}"), raises=NEVER)
_define("host", "Scalar dtype -> host", call("{0}, {1}"), raises=NEVER)
for _name, _c_type in types.C_TYPES.items():
    _kind = "float" if _name == Kind.C_FLOAT else "int"
    _define(str(_name), f"{_kind} -> {_name}", call(f"static_cast<{_c_type}>({{0}})"), UNCHANGED, raises=NEVER)


def _inserted(name: str, first: Type, result: Type, arguments: str, python: Notation) -> Builtin:
    """A function of OpSpecMemory.h. Its second argument is a list of tensors."""
    return Builtin(
        name=name,
        params=(first, types.TENSORS),
        result=result,
        syntax=Syntax.INSERTED,
        rule=UNCHANGED,
        cpp=call(f"opspec::memory::{name}({arguments})", Header.MEMORY, Header.RULES),
        python=python,
        raises=NEVER,
    )


# What lowering inserts to keep memory apart.
UNSHARED = _inserted("unshared", types.TENSOR, types.TENSOR, "{0}, {1}", call("run.private({0})"))
EACH_UNSHARED = _inserted("each_unshared", types.TENSORS, types.TENSORS, "{0}, {1}", call("run.private({0})"))
AS_OUTPUT = _inserted("as_output", types.TENSOR, types.TENSOR, "{0}, {1}", UNCHANGED)
NOTED = _inserted("noted", types.TENSOR, types.TENSOR, "{1}, {0}", UNCHANGED)
WRITE_THROUGH = _inserted("write_through", types.TENSOR, types.VOID, "{1}, {0}", call("run.write({0})"))

# The names that a rule can call.
FUNCTIONS = tuple(name for name, signatures in BUILTINS.items() if signatures[0].syntax is Syntax.FUNCTION)
