"""The built-ins that few specs need: strides, strings, bits, torch's options, and what only steps can do.

`step_helper` is a function of templates/op_plugin/OpSpecSteps.h.j2.
"""

from __future__ import annotations

from opspec.lang.builtins import NEVER, Feature, OptionRead, Sharing
from opspec.lang.defining import RAISES_INDEX, RAISES_TORCH, RAISES_VALUE, define
from opspec.lang.notation import UNCHANGED, Header, bracketed, call, helper, member, negated, step_helper
from opspec.lang.types import BOOLS, NAMED, OPTIONAL_TENSORS, SCALARS
from opspec.target.options import OPTIONS


def define_rare_builtins() -> None:
    _define_strides()
    _define_strings()
    _define_bits()
    _define_given()
    _define_cube_settings()
    _define_tensors()
    _define_device_values()
    for name, option in OPTIONS.items():
        cpp, python = call(option.cpp, Header.STEPS), call(f'env.has_option("{name}")')
        define(f"options.{name}", "-> bool", cpp, python, raises=NEVER, reads_env=True, origin=OptionRead(name))


def _define_strides() -> None:
    define(".strides", "Tensor -> ints", member("{0}.strides()"), raises=NEVER, feature=Feature.STRIDES)
    define(".stride()", "Tensor int -> int", member("{0}.stride({1})"), raises=RAISES_INDEX, feature=Feature.STRIDES)
    define(".storage_offset", "Tensor -> int", member("{0}.storage_offset()"), raises=NEVER, feature=Feature.STRIDES)
    define(
        ".is_dense()",
        "Tensor -> bool",
        member("{0}.is_non_overlapping_and_dense()"),
        raises=NEVER,
        feature=Feature.STRIDES,
    )
    in_format = step_helper("is_contiguous({0}, {1})")
    define(".is_contiguous()", "Tensor MemoryFormat -> bool", in_format, raises=RAISES_VALUE, feature=Feature.STRIDES)
    define(
        ".memory_format",
        "Tensor -> MemoryFormat",
        member("{0}.suggest_memory_format()"),
        raises=NEVER,
        feature=Feature.STRIDES,
    )
    dense = step_helper("dense_strides({0})")
    define(".dense_strides()", "Tensor -> ints", dense, raises=NEVER, owns_list=True, feature=Feature.STRIDES)
    of_format = step_helper("strides_for({0}, {1})")
    define("strides_for", "ints MemoryFormat -> ints", of_format, raises=RAISES_VALUE, owns_list=True)


def _define_strings() -> None:
    """C++ works on a string's bytes, so Python's side changes only ASCII letters, and counts bytes."""
    for name in ("upper", "lower"):
        cpp, python = step_helper(f"{name}({{0}})"), call(f"rules.{name}({{0}})")
        define(f".{name}()", "str -> str", cpp, python, raises=NEVER, owns_list=True)
    define(".startswith()", "str str -> bool", step_helper("starts_with({0}, {1})"), raises=NEVER)
    define(".endswith()", "str str -> bool", step_helper("ends_with({0}, {1})"), raises=NEVER)
    define(".find()", "str str -> int", step_helper("find({0}, {1})"), call("rules.find({0}, {1})"), raises=NEVER)
    define("len", "str -> int", step_helper("byte_count({0})"), call("rules.byte_count({0})"), raises=NEVER)
    define("in", "str str -> bool", step_helper("has_part({1}, {0})"), raises=NEVER)
    define("not in", "str str -> bool", negated(step_helper("has_part({1}, {0})")), raises=NEVER)


def _define_bits() -> None:
    for sign in "&|^":
        define(sign, "int int -> int", bracketed(sign), raises=NEVER)
    for sign, name in (("<<", "shift_left"), (">>", "shift_right")):
        cpp, python = step_helper(f"{name}({{0}}, {{1}})"), call(f"rules.{name}({{0}}, {{1}})")
        define(sign, "int int -> int", cpp, python, raises=RAISES_VALUE)
    define("float_bits", "float -> int", step_helper("float_bits({0})"), raises=NEVER)
    define("to_float32", "float -> float", step_helper("to_float32({0})"), raises=NEVER)
    is_number = call("rules.equals_number({0}, {1})")
    define(".equal()", "Scalar float -> bool", member("{0}.equal({1})"), is_number, raises=NEVER)
    define("as_uint64", "int -> c_uint64", call("static_cast<uint64_t>({0})"), raises=NEVER)
    define("format_code", "format -> int", call("static_cast<int64_t>({0})"), raises=NEVER)
    define("torch_dtype", "int -> dtype", step_helper("torch_dtype({0})"), raises=RAISES_VALUE)


def _define_cube_settings() -> None:
    """The parts of `matmul_math_type()`. Contracts take the user to have chosen no type for every kernel."""
    setting = call("rules.DEVICE_SETTING")
    for_switch = call("static_cast<int64_t>(at_npu::native::OpPreparation::get_cube_math_type({0}))")
    define("cube_math_type", "bool -> int", for_switch, setting, raises=NEVER)
    chosen = call("static_cast<int64_t>(at_npu::native::OpPreparation::get_cube_math_type())")
    define("chosen_cube_math_type", "-> int", chosen, call("(-1)"), raises=NEVER)
    define("int", "c_int8 -> int", call("static_cast<int64_t>({0})"), UNCHANGED, raises=NEVER)


def _define_given() -> None:
    """`given(x)` is what an optional holds, for where no guard shows that it is there."""
    for name, named in NAMED.items():
        if named in (BOOLS, OPTIONAL_TENSORS, SCALARS):
            continue  # they are never optional
        sharing = None
        if named.holds_tensors:
            sharing = Sharing.ITEMS if named.is_list else Sharing.VIEW
        define("given", f"{name} -> {name}", UNCHANGED, UNCHANGED, raises=NEVER, sharing=sharing)
        define("given", f"{name}? -> {name}", step_helper("given({0})"), raises=RAISES_VALUE, sharing=sharing)


def _define_tensors() -> None:
    define("as optional items", "tensors -> tensors?", UNCHANGED, UNCHANGED, raises=NEVER, sharing=Sharing.ITEMS)
    define(".is_cpu", "Tensor -> bool", member("{0}.is_cpu()"), raises=NEVER)
    define(".device", "Tensor -> Device", member("{0}.device()"), raises=NEVER)
    define("empty", "ints dtype -> Tensor", step_helper("empty({0}, {1})"), sharing=Sharing.NEW, raises=RAISES_TORCH)
    define(".upload()", "Tensor -> Tensor", step_helper("upload({0})"), sharing=Sharing.NEW_LIKE, raises=RAISES_TORCH)
    define("zeros", "ints dtype -> Tensor", step_helper("zeros({0}, {1})"), sharing=Sharing.NEW, raises=RAISES_TORCH)
    define("current_device", "-> Device", step_helper("npu_options().device()"), call('"npu"'), raises=NEVER)
    define("cpu_device", "-> Device", call("at::Device(at::kCPU)"), call('"cpu"'), raises=NEVER)
    define("default_dtype", "-> dtype", call("c10::get_default_dtype_as_scalartype()"), raises=NEVER)
    on_device = step_helper("device_scalar({0}, {1})")
    define("device_scalar", "Scalar dtype -> Tensor", on_device, sharing=Sharing.NEW, raises=RAISES_TORCH)
    for item, items in (("Tensor", "tensors"), ("float", "list[float]"), ("bool", "list[bool]")):
        sharing = Sharing.ITEMS if item == "Tensor" else None
        cpp = helper("with_item({0}, {1}, {2})")
        define("replace", f"{items} int {item} -> {items}", cpp, raises=RAISES_INDEX, owns_list=True, sharing=sharing)
    copy_each = step_helper("copy_each({0}, {1})")
    define(".copy_()", "tensors tensors -> void", copy_each, call("run.write({0}, {1})"), acts=True, writes=(0,))


def _define_device_values() -> None:
    define(
        ".read()",
        "Tensor -> Scalar",
        member("{0}.item()"),
        call("run.read({0})"),
        raises=RAISES_TORCH,
        acts=True,
        feature=Feature.WAIT,
    )
    for name, result in (("read_ints", "ints"), ("read_scalars", "list[Scalar]")):
        cpp, python = step_helper(f"{name}({{0}})"), call(f"run.{name}({{0}})")
        define(f".{name}()", f"Tensor -> {result}", cpp, python, owns_list=True, acts=True, feature=Feature.WAIT)
    for name, results in (("philox", "int int"), ("philox_in_graph", "Tensor Tensor int")):
        cpp, python = call(f"opspec::{name}({{0}}, {{1}})", Header.RANDOM), call(f"run.{name}({{0}}, {{1}})")
        define(
            name, f"Generator? int -> {results}", cpp, python, sharing=Sharing.NEW, acts=True, feature=Feature.RANDOM
        )
