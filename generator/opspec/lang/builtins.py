"""Every built-in of the rule language: its types, its C++ and its Python, side by side.

`opspec::` is templates/op_plugin/utils/OpSpecRules.h, and `rules.` is runtime/contracts/rules.py.
"""

from __future__ import annotations

from typing import NamedTuple

from opspec.lang import types
from opspec.lang.types import Type


class Builtin(NamedTuple):
    name: str  # "len"; ".ndim" is an attribute, ".to()" a method and "+" an operator
    params: tuple[Type, ...]
    result: Type
    cpp: str
    python: str


_TYPES = types.NAMED | {
    "ints": types.INTS,
    "tensors": types.TENSORS,
    "format": types.FORMAT,
    "soc": types.SOC,
    "void": types.VOID,
    "wrapped": types.WRAPPED,
    "host": types.HOST,
    **{name: Type(name) for name in types.C_TYPES},
}

BUILTINS: dict[str, list[Builtin]] = {}


def _define(name: str, params: str, result: str, cpp: str, python: str = "") -> None:
    """With no `python`, the rule's own spelling is its Python, and a function lives in `rules`."""
    kinds = tuple(_TYPES[kind] for kind in params.split())
    slots = [f"{{{index}}}" for index in range(len(kinds))]
    if not python and name.endswith("()"):
        python = f"{{0}}{name[:-1]}{', '.join(slots[1:])})"
    elif not python and name[0] == ".":
        python = f"{{0}}{name}"
    elif not python:
        python = f"rules.{name}({', '.join(slots)})" if name.isidentifier() else f"{{0}} {name} {{1}}"
    BUILTINS.setdefault(name, []).append(Builtin(name, kinds, _TYPES[result], cpp, python))


def _helper(name: str, params: str, result: str, python: str = "") -> None:
    slots = ", ".join(f"{{{index}}}" for index in range(len(params.split())))
    _define(name, params, result, f"opspec::{name.strip('.()')}({slots})", python)


# Conversions. The checker inserts those whose names start with "as ".
_define("as float", "int", "float", "static_cast<double>({0})", "rules.to_float({0})")
for _kind in ("int", "float", "bool"):
    _define("as Scalar", _kind, "Scalar", "at::Scalar({0})", "{0}")
_define("as acl_dtype", "dtype", "acl_dtype", "opspec::acl_dtype({0})", "rules.acl_dtype({0})")
_define("int", "bool", "int", "static_cast<int64_t>({0})", "int({0})")
_define("int", "int", "int", "{0}", "{0}")
_define("int", "float", "int", "opspec::truncate({0})", "rules.to_int({0})")
_define("int", "Scalar", "int", "{0}.toLong()", "rules.to_int({0})")
_define("float", "float", "float", "{0}", "{0}")
_define("float", "Scalar", "float", "{0}.toDouble()", "rules.to_float({0})")
_define("float inf", "", "float", "std::numeric_limits<double>::infinity()", 'float("inf")')
_define("float -inf", "", "float", "(-std::numeric_limits<double>::infinity())", 'float("-inf")')
_define("float nan", "", "float", "std::numeric_limits<double>::quiet_NaN()", 'float("nan")')

# Numbers
for _kind, _c in (("int", "int64_t"), ("float", "double")):
    for _sign in "+-*":
        _define(_sign, f"{_kind} {_kind}", _kind, f"{{0}} {_sign} {{1}}")
    for _sign in ("<", "<=", ">", ">="):
        _define(_sign, f"{_kind} {_kind}", "bool", f"{{0}} {_sign} {{1}}")
    _define("min", f"{_kind} {_kind}", _kind, f"std::min<{_c}>({{0}}, {{1}})", "rules.minimum({0}, {1})")
    _define("max", f"{_kind} {_kind}", _kind, f"std::max<{_c}>({{0}}, {{1}})", "rules.maximum({0}, {1})")
    _define("neg", _kind, _kind, "-{0}", "-{0}")
    _define("abs", _kind, _kind, "std::abs({0})", "abs({0})")
_define("/", "float float", "float", "opspec::divide({0}, {1})")
_define("//", "int int", "int", "opspec::floor_div({0}, {1})")
_define("%", "int int", "int", "opspec::mod({0}, {1})")
_define("floor", "float", "int", "opspec::truncate(std::floor({0}))")
_define("ceil", "float", "int", "opspec::truncate(std::ceil({0}))")
_helper("sqrt", "float", "float")
_helper("ceil_div", "int int", "int")
_helper("wrap_dim", "int int", "int")


def _checked(operator: str, helper: str, *slots: str) -> Builtin:
    call = f"{helper}({', '.join(slots)})"
    return Builtin(operator, (types.INT,) * len(slots), types.INT, f"opspec::{call}", f"rules.{call}")


# What the checker puts in place of an operator on ints that could overflow.
CHECKED_ARITHMETIC = {
    "+": _checked("+", "add", "{0}", "{1}"),
    "-": _checked("-", "subtract", "{0}", "{1}"),
    "*": _checked("*", "multiply", "{0}", "{1}"),
    "neg": _checked("neg", "negate", "{0}"),
    "abs": _checked("abs", "absolute", "{0}"),
}

# Logic
_define("not", "bool", "bool", "!{0}", "not {0}")
for _kind in ("bool", "int", "float", "str", "dtype", "acl_dtype", "format", "soc"):
    for _sign in ("==", "!="):
        _define(_sign, f"{_kind} {_kind}", "bool", f"{{0}} {_sign} {{1}}")
for _sign in ("<", "<=", ">", ">="):
    _define(_sign, "soc soc", "bool", f"{{0}} {_sign} {{1}}")
_define("==", "ints ints", "bool", "opspec::equal({0}, {1})")
_define("!=", "ints ints", "bool", "!opspec::equal({0}, {1})")
_define("in", "int ints", "bool", "opspec::contains({1}, {0})", "{0} in {1}")
_define("not in", "int ints", "bool", "!opspec::contains({1}, {0})")

# Lists
_define("size", "Tensor int", "int", "{0}.size({1})", "{0}.shape[{1}]")  # what `x.shape[i]` becomes
for _kind in ("int", "float", "bool", "Tensor"):
    _list = f"list[{_kind}]"
    _helper("len", _list, "int", "len({0})")
    _define("[]", f"{_list} int", _kind, "opspec::item({0}, {1})", "{0}[{1}]")
    _define("[i:]", f"{_list} int", _list, "opspec::from({0}, {1})", "{0}[{1}:]")
    _define("[:j]", f"{_list} int", _list, "opspec::up_to({0}, {1})", "{0}[:{1}]")
    _define("[i:j]", f"{_list} int int", _list, "opspec::slice({0}, {1}, {2})", "{0}[{1}:{2}]")
    _define("[::-1]", _list, _list, "opspec::reversed({0})", "{0}[::-1]")
    _define("+", f"{_list} {_list}", _list, "opspec::concat({0}, {1})", "rules.concat({0}, {1})")
_define("*", "ints int", "ints", "opspec::repeat({0}, {1})", "rules.repeat({0}, {1})")
_define("*", "int ints", "ints", "opspec::repeat({1}, {0})", "rules.repeat({1}, {0})")
_define("range", "int", "ints", "opspec::range(0, {0})", "rules.range(0, {0})")
_helper("range", "int int", "ints")
_helper("range", "int int int", "ints")
_helper("replace", "ints int int", "ints")
_helper("prod", "ints", "int")
_helper("sorted", "ints", "ints", "rules.ascending({0})")
_helper("sum", "ints", "int", "rules.total({0})")
_helper("min", "ints", "int", "rules.least({0})")
_helper("max", "ints", "int", "rules.greatest({0})")
for _name in ("any", "all"):
    _helper(_name, "list[bool]", "bool", f"{_name}({{0}})")

# Dtypes
_helper("promote", "dtype dtype", "dtype")
for _pair in ("Tensor Tensor", "Tensor Scalar", "Scalar Tensor", "Scalar Scalar"):
    _define("result_type", _pair, "dtype", "at::result_type({0}, {1})")
_define("result_type", "tensors", "dtype", "at::native::result_type(at::TensorList({0}))", "rules.result_type(*{0})")
_define("can_cast", "dtype dtype", "bool", "c10::canCast({0}, {1})")
_define("itemsize", "dtype", "int", "static_cast<int64_t>(c10::elementSize({0}))")
_define("is_floating", "dtype", "bool", "at::isFloatingType({0})")
_define("is_floating", "Scalar", "bool", "{0}.isFloatingPoint()")
_define("is_integral", "dtype", "bool", "at::isIntegralType({0}, true)")
_define("is_integral", "Scalar", "bool", "{0}.isIntegral(true)")
_define("is_complex", "dtype", "bool", "at::isComplexType({0})")
_define("is_complex", "Scalar", "bool", "{0}.isComplex()")
_define("is_bool", "dtype", "bool", "{0} == at::kBool")
_define("is_bool", "Scalar", "bool", "{0}.isBoolean()")
_define("torch_code", "dtype", "int", "static_cast<int64_t>({0})")
_helper("acl_dtype", "dtype", "acl_dtype")
_helper("acl_dtype", "int", "acl_dtype")
_helper("storage_dtype", "acl_dtype", "dtype")
_define("acl_code", "acl_dtype", "int", "static_cast<int64_t>({0})")

# The environment
_define("soc", "", "soc", "c10_npu::GetSocVersion()", "env.soc")
_define("jit", "", "bool", "!at_npu::native::env::CheckJitDisable()", "env.jit")
_helper("conv_math_type", "", "c_int8", "rules.DEVICE_SETTING")
_helper("matmul_math_type", "", "c_int8", "rules.DEVICE_SETTING")

# What a tensor is
_define(".shape", "Tensor", "ints", "{0}.sizes()")
_define(".ndim", "Tensor", "int", "{0}.dim()")
_define(".dtype", "Tensor", "dtype", "{0}.scalar_type()")
_define(".numel()", "Tensor", "int", "{0}.numel()")
_define(".requires_grad", "Tensor", "bool", "{0}.requires_grad()")
_define(".item()", "Tensor", "Scalar", "{0}.item()")
_define(".is_contiguous()", "Tensor", "bool", "{0}.is_contiguous()")  # only test cases know it
_helper(".format", "Tensor", "format")
_helper(".is_cpu_scalar", "Tensor", "bool")

# Views
VIEWS = frozenset(
    {
        ".view()",
        ".reshape()",
        ".expand()",
        ".permute()",
        ".transpose()",
        ".unsqueeze()",
        ".squeeze()",
        ".narrow()",
        "wrap",
    }
)
for _name in ("view", "reshape", "expand", "permute"):
    _define(f".{_name}()", "Tensor ints", "Tensor", f"{{0}}.{_name}({{1}})")
_define(".transpose()", "Tensor int int", "Tensor", "{0}.transpose({1}, {2})")
_define(".unsqueeze()", "Tensor int", "Tensor", "{0}.unsqueeze({1})")
_define(".squeeze()", "Tensor int", "Tensor", "{0}.squeeze(int64_t{{{1}}})")
_define(".narrow()", "Tensor int int int", "Tensor", "{0}.narrow({1}, {2}, {3})")
_helper(".chunk()", "Tensor int int", "tensors")

# New tensors
_define(".to()", "Tensor dtype", "Tensor", "opspec::cast({0}, {1})")
_helper("dtype_cast", "Tensor dtype", "Tensor", "{0}.to({1})")
_define(".contiguous()", "Tensor", "Tensor", "{0}.contiguous()")
_define(".clone()", "Tensor", "Tensor", "{0}.clone()")
_define("format_cast", "Tensor format", "Tensor", "at_npu::native::custom_ops::npu_format_cast({0}, {1})")
for _sign in "+-*/":
    for _pair in ("Tensor Tensor", "Tensor Scalar", *(["Scalar Tensor"] if _sign in "+*" else [])):
        _define(_sign, _pair, "Tensor", f"{{0}} {_sign} {{1}}")
_define("-", "Scalar Tensor", "Tensor", "opspec::number_minus({0}, {1})")
_define("/", "Scalar Tensor", "Tensor", "opspec::number_over({0}, {1})")
_define("neg", "Tensor", "Tensor", "-{0}", "-{0}")
_helper(".sum()", "Tensor ints bool", "Tensor")
_define(".sum_to_size()", "Tensor ints", "Tensor", "{0}.sum_to_size({1})")
_define("cat", "tensors int", "Tensor", "at::cat(at::TensorList({0}), {1})")
_helper(".new_empty()", "Tensor ints dtype", "Tensor")
_define(".new_zeros()", "Tensor ints dtype", "Tensor", "at::zeros({1}, {0}.options().dtype({2}))")
_define(".new_ones()", "Tensor ints dtype", "Tensor", "at::ones({1}, {0}.options().dtype({2}))")
_helper(".new_scalar()", "Tensor Scalar dtype", "Tensor")
_helper("empty_with_format", "ints dtype Tensor", "Tensor")

# Writes
_define(".copy_()", "Tensor Tensor", "void", "{0}.copy_({1})", "run.write({0}, {1})")
_define(".fill_()", "Tensor Scalar", "void", "{0}.fill_({1})", "run.write({0}, {1})")
_define(".zero_()", "Tensor", "void", "{0}.zero_()", "run.write({0})")

# Launch arguments
_define("wrap", "Tensor acl_dtype", "wrapped", "{{{0}, {1}}}")
_define("host", "ints dtype", "host", "at::IntArrayRef({0}), {1}")
_define("host", "Scalar dtype", "host", "{0}, {1}")
for _name, _c in types.C_TYPES.items():
    _define(_name, "float" if _c == "float" else "int", _name, f"static_cast<{_c}>({{0}})", "{0}")

INTERNAL = frozenset({"neg", "not", "in", "size", "soc", "jit"})  # reached through syntax, not by a call

# The built-ins of tensors and dtypes whose Python also works on torch's own, as a gradient needs.
ON_TORCH_TENSORS = VIEWS - {"wrap"} | {
    *("+", "-", "*", "/", "neg", "==", "!=", "size", "len", "[]", "dtype_cast", "promote"),
    *(".shape", ".ndim", ".dtype", ".numel()", ".to()", ".contiguous()", ".clone()", ".chunk()", ".sum_to_size()"),
}
