"""Gives a value the type that C++ declares for it, and runs constructors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from opspec.importer.cpp.containers import repeated, sliced
from opspec.importer.cpp.conversions import exactly, expect, rounded
from opspec.importer.cpp.declarators import CppType
from opspec.importer.cpp.operators import operation
from opspec.importer.cpp.values import (
    NAMES,
    NOTHING,
    NULL_NUMBER,
    Aggregate,
    Command,
    Cursor,
    Options,
    Setting,
    Struct,
    Term,
    Unfilled,
    Unset,
    Unusable,
    Value,
    Words,
    constant,
    int_of,
    is_none,
    unusable,
)
from opspec.importer.failure import Untranslatable
from opspec.importer.simplify import simpler
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.lang.types import Kind, Type
from opspec.runtime.contracts.kinds import ANY_DIFFERENCE

if TYPE_CHECKING:
    from opspec.importer.cpp.translator import Translator


@dataclass(frozen=True)
class RuleType:
    type: Type
    passed_as: Kind | None = None
    is_unsigned: bool = False
    modulus: int = 0  # of an unsigned type so small that values may well not fit


def _each(names: str, meaning: RuleType) -> dict[str, RuleType]:
    return dict.fromkeys(names.split(", "), meaning)


_PLAIN = {
    **_each("int64_t, long, long long, long int, SymInt, ptrdiff_t, ssize_t", RuleType(types.INT)),
    **_each("int, int32_t, int16_t, short", RuleType(types.INT, Kind.C_INT32)),
    **_each("uint32_t, unsigned, unsigned int, uint", RuleType(types.INT, Kind.C_INT32, True)),
    **_each("uint64_t, size_t, unsigned long, unsigned long long", RuleType(types.INT, Kind.C_UINT64, True)),
    "uint16_t": RuleType(types.INT, Kind.C_INT32, True, 2**16),
    "uint8_t": RuleType(types.INT, Kind.C_INT32, True, 2**8),
    "int8_t": RuleType(types.INT, Kind.C_INT8),
    **_each("double, SymFloat", RuleType(types.FLOAT)),
    "float": RuleType(types.FLOAT, Kind.C_FLOAT),
    "bool": RuleType(types.BOOL),
    **_each("string, string_view, char", RuleType(types.STR)),
    "Scalar": RuleType(types.SCALAR),
    **_each("Tensor, TensorBase", RuleType(types.TENSOR)),
    **_each("ScalarType, TypeMeta", RuleType(types.DTYPE)),
    "aclDataType": RuleType(types.ACL_DTYPE),
    "aclFormat": RuleType(types.FORMAT),
    "Generator": RuleType(types.GENERATOR),
    "MemoryFormat": RuleType(types.MEMORY_FORMAT),
    "Layout": RuleType(types.LAYOUT),
    "Device": RuleType(types.DEVICE),
    **_each("IntArrayRef, SymIntArrayRef, DimVector, SymDimVector", RuleType(types.INTS)),
    **_each("OptionalIntArrayRef, OptionalSymIntArrayRef", RuleType(types.INTS.or_none)),
    **_each("TensorList, ITensorListRef, MaterializedITensorListRef", RuleType(types.TENSORS)),
}
_GROWING = ("vector", "SmallVector", "DimVector", "SymDimVector")
_SEQUENCES = (*_GROWING, "ArrayRef", "array", "List", "initializer_list", "OptionalArrayRef")
_SETS = ("set", "unordered_set")
_MAPS = ("map", "unordered_map")
_TUPLES = ("tuple", "pair")
_TRANSPARENT = ("MaybeOwned", "reference_wrapper")
_DEVICE_GUARDS = ("DeviceGuard", "OptionalDeviceGuard", "NPUGuard", "OptionalNPUGuard")
_MADE_EMPTY: dict[str, Value] = {
    "OpCommand": Command(),
    "SecondaryStreamGuard": Setting("a stream"),
    **dict.fromkeys(_DEVICE_GUARDS, Setting("a device guard")),
    "TensorOptions": Options(),
    "ResultTypeState": Struct("ResultTypeState", {"operands": Aggregate(())}),
    "ostringstream": Words(()),
    "stringstream": Words(()),
    **dict.fromkeys(("NoNamesGuard", "NameVector", "DimnameList"), NAMES),
}
# A struct of torch_npu's headers, which a checkout may also define.
_WRAPPERS = {"TensorWrapper": ("tensor_", "dtype"), "TensorListWrapper": ("tensor_list_", "dtype")}


def rule_type(translator: Translator, declared: CppType) -> RuleType | None:
    """What the rule language has for the type, if anything."""
    declared = translator.resolved_type(declared)
    if declared.name in _PLAIN:
        return _PLAIN[declared.name]
    inner = rule_type(translator, declared.arguments[0]) if declared.arguments else None
    if inner is None or declared.name in _TRANSPARENT:
        return inner
    if declared.name == "optional":
        return replace(inner, type=inner.type.or_none)
    if declared.name == "array" and declared.arguments[0].name == "char":
        return inner
    if declared.name in _SEQUENCES and (listed := types.list_of(inner.type)) in types.LISTS and not inner.type.is_list:
        return RuleType(listed.or_none if declared.name == "OptionalArrayRef" else listed)
    return None


def is_type(translator: Translator, declared: CppType) -> bool:
    name = translator.resolved_type(declared).name
    is_builtin = any(name in names for names in (_PLAIN, _SEQUENCES, _SETS, _MAPS, _TUPLES, _MADE_EMPTY, _WRAPPERS))
    return is_builtin or name == "optional" or translator.struct_fields(name) is not None


def closeness(translator: Translator, value: Value, declared: CppType) -> int | None:
    """How well the value fits a parameter: more is better, and None is not at all."""
    known = rule_type(translator, declared)
    if known and isinstance(value, Term):
        if value.type == known.type or (is_none(value.expr) and value.type.required == known.type):
            return 4
        if value.type.required == known.type.required:
            return 3 if known.type.optional or known.type == types.TENSOR else None
        if value.type.optional and not is_none(value.expr):
            return None
    if known and exactly(value, known.type):
        return 2
    try:
        coerced(translator, value, declared)
    except Untranslatable:
        return None
    return 1


def coerced(translator: Translator, value: Value, declared: CppType) -> Value:
    """The value as a variable of this type holds it. A type that is not known holds it as it is."""
    declared = translator.resolved_type(declared)
    is_pointer = declared.is_pointer and (isinstance(value, Cursor) or value == NULL_NUMBER)
    if isinstance(value, Unset | Unfilled | Unusable) or is_pointer:
        return value
    if known := rule_type(translator, declared):
        is_number = isinstance(value, Term) and value.type == types.INT
        if declared.name == "char" and is_number and not declared.is_pointer:
            return value
        if value in (Aggregate(()), Aggregate((NOTHING,))):
            return default_value(translator, declared, zeroed=True)
        if known.type == types.DEVICE and isinstance(value, Term) and value.type == types.STR:
            return _named_device(translator, value.expr)
        if declared.is_pointer and known.type == types.INT and value == NOTHING:
            return NULL_NUMBER
        return _as_rule_type(value, known, is_pointer=declared.is_pointer)
    if declared.name in _DEVICE_GUARDS and not isinstance(value, Setting):
        # Generated code runs on the device of its inputs by itself.
        if not isinstance(value, Term) or value.type.required != types.DEVICE:
            raise unusable(value, "the device of a tensor")
        return _MADE_EMPTY[declared.name]
    if declared.name == "TensorOptions":
        return as_options(value)
    if declared.name == "optional" and declared.arguments and not (isinstance(value, Term) and is_none(value.expr)):
        return coerced(translator, value, declared.arguments[0])
    if value == Aggregate(()) and declared.name in _MADE_EMPTY:
        return _MADE_EMPTY[declared.name]
    if isinstance(value, Aggregate):
        return _from_items(translator, value, declared)
    fits_struct = isinstance(value, Struct) and value.name == declared.name
    if is_type(translator, declared) and not (fits_struct or declared.name in (*_MADE_EMPTY, "optional")):
        raise unusable(value, declared)
    if _MADE_EMPTY.get(declared.name) == NAMES and value != NAMES:
        raise unusable(value, declared)
    if declared.name == "Dimname":
        raise unusable(value, declared)
    return value


def _named_device(translator: Translator, name: ir.Expr) -> Value:
    """A spec allocates on the NPU of its inputs, or else on the current one."""
    meaning = translator.flow.resolved(name)
    if isinstance(meaning, ir.Const) and meaning.value in ("cpu", "npu"):
        return Struct("DeviceType", {"is_cpu": constant(meaning.value == "cpu", types.BOOL)})
    is_npu = rule("x == 'npu' or x.startswith('npu:')", x=meaning)
    if not isinstance(meaning, ir.Var) or translator.caller is None:
        raise Untranslatable("a device is named by a string that is not an argument of the op")
    translator.flow.require(is_npu, (f"{meaning.name} must name an NPU, but is ", meaning))
    words = f"`{meaning.name}` may name any device, where a spec runs on the NPU of its inputs or on the current one"
    translator.note(words, differences=(ANY_DIFFERENCE,), when=rule("x not in ['npu', 'npu:0']", x=meaning))
    return Term(rule("current_device()"))


def _as_rule_type(value: Value, known: RuleType, *, is_pointer: bool) -> Value:
    wanted = known.type
    if isinstance(value, Words) and wanted == types.STR:
        return value
    if isinstance(value, Setting | Struct) and wanted.required in (types.INT, types.BOOL, types.DEVICE):
        return value
    if isinstance(value, Term):
        # C++ keeps a format in an int64_t, and a tensor or a pointer may be undefined.
        if wanted.required == types.INT and value.type.kind in (Kind.FORMAT, Kind.C_INT8):
            return value
        if value.type.optional and (wanted == types.TENSOR or is_pointer):
            wanted = wanted.or_none
        if known.passed_as is Kind.C_FLOAT and value.type.required == types.FLOAT:
            return replace(expect(value, wanted), passed_as=Kind.C_FLOAT)
        value = replace(value, expr=rounded(value), passed_as=None)
    term = expect(value, wanted)
    number = int_of(term.expr)
    if known.modulus and term.type == types.INT and (number is None or not 0 <= number < known.modulus):
        return Term(rule(f"x % {known.modulus}", x=term.expr), known.passed_as, natural=True)
    is_natural = term.natural or (known.is_unsigned and not isinstance(term.expr, ir.Const))
    return Term(term.expr, known.passed_as, is_natural)


def as_options(value: Value) -> Options:
    if isinstance(value, Options):
        return value
    if isinstance(value, Term) and value.type.required == types.DTYPE:
        return Options(value.expr)
    if isinstance(value, Term) and value.type.required == types.DEVICE:
        return Options()
    if isinstance(value, Term) and isinstance(value.expr, ir.Const) and value.expr.value in ("cpu", "npu"):
        return Options(on_host=value.expr.value == "cpu")
    if isinstance(value, Struct) and value.name == "DeviceType":
        return Options(on_host=value.fields["is_cpu"] == Term(ir.TRUE))
    raise unusable(value, "TensorOptions")


def _from_items(translator: Translator, value: Aggregate, declared: CppType) -> Value:
    items = value.items
    if declared.name in _WRAPPERS and len(items) == 2:
        tensors, dtype = items
        return Struct(declared.name, dict(zip(_WRAPPERS[declared.name], (tensors, dtype), strict=True)))
    if (fields := translator.struct_fields(declared.name)) is not None:
        held = {field.names[0]: translator.field_default(field, zeroed=True) for field in fields}
        for field, item in zip(fields, items, strict=False):
            held[field.names[0]] = coerced(translator, item, field.type)
        return Struct(declared.name, held)
    if declared.name in _TUPLES and len(items) == len(declared.arguments):
        return Aggregate(tuple(coerced(translator, *pair) for pair in zip(items, declared.arguments, strict=True)))
    if declared.name in _MAPS:
        entry = CppType("pair", declared.arguments[:2])
        return Aggregate(_in_order([coerced(translator, item, entry) for item in items], declared), is_map=True)
    if declared.name in _SETS and len(_constants_among(items)) < len(items):
        raise Untranslatable("a set of items that may be equal has no translation")
    if declared.name in (*_SETS, *_SEQUENCES) and declared.arguments:
        return Aggregate(_in_order([coerced(translator, item, declared.arguments[0]) for item in items], declared))
    return value


def _in_order(items: Sequence[Value], declared: CppType) -> tuple[Value, ...]:
    """A loop meets the items of a `map` or a `set` in the order of their keys."""
    keys = [item.items[0] if isinstance(item, Aggregate) and item.items else item for item in items]
    numbers = [number for key in keys if isinstance(key, Term) and (number := int_of(key.expr)) is not None]
    if declared.name not in ("map", "set") or len(numbers) < len(items):
        return tuple(items)
    return tuple(items[position] for position in sorted(range(len(items)), key=numbers.__getitem__))


def _constants_among(items: Sequence[Value]) -> set[ir.Expr]:
    return {item.expr for item in items if isinstance(item, Term) and not ir.reads([item.expr])}


def default_value(translator: Translator, declared: CppType, *, zeroed: bool) -> Value:
    """What `T x;` holds or, if `zeroed`, `T x{};`."""
    declared = translator.resolved_type(declared)
    if known := rule_type(translator, declared):
        kind = known.type
        if kind.optional or kind == types.TENSOR:
            return Term(ir.Const(kind.or_none, None))
        if kind.is_list:
            return Term(ir.ListOf(kind, ()))
        if kind == types.STR and not declared.is_pointer:
            return constant("", kind)
        if zeroed or kind == types.SCALAR:
            return coerced(translator, constant(0, types.INT), declared)
        return Unset()
    if declared.name in _MADE_EMPTY:
        return _MADE_EMPTY[declared.name]
    if declared.name in _WRAPPERS:
        return Struct(declared.name, dict.fromkeys(_WRAPPERS[declared.name], Unset()))
    if (fields := translator.struct_fields(declared.name)) is not None:
        return Struct(declared.name, {each.names[0]: translator.field_default(each, zeroed=zeroed) for each in fields})
    if declared.name in _TUPLES:
        return Aggregate(tuple(default_value(translator, each, zeroed=True) for each in declared.arguments))
    if declared.name in (*_SEQUENCES, *_SETS, *_MAPS):
        return Aggregate((), is_map=declared.name in _MAPS)
    raise Untranslatable(f"the C++ type `{declared.name}` is not known")


def constructed(translator: Translator, declared: CppType, arguments: Sequence[Value], *, braces: bool) -> Value:
    declared = translator.resolved_type(declared)
    if not is_type(translator, declared):
        raise Untranslatable(f"the C++ type `{declared.name}` is not known")
    if not arguments:
        return default_value(translator, declared, zeroed=True)
    known = rule_type(translator, declared)
    match arguments:
        case [Cursor() as start, Cursor() as stop]:
            return coerced(translator, sliced(start, stop.offset), declared)
        case [Cursor() as start, Term() as count]:
            stop_at = operation("+", Term(start.offset), count)
            return coerced(translator, sliced(start, expect(stop_at, types.INT).expr), declared)
        case [Term(expr=count) as length, *filler] if (
            declared.name in _GROWING and count.type == types.INT and not braces
        ):
            if known and known.type == types.TENSORS and not filler:
                return Unfilled(count)
            if known and len(filler) <= 1:
                if not length.natural:
                    translator.flow.require(simpler(rule("n >= 0", n=count)), ("a list cannot have a negative length",))
                return repeated(known.type, count, filler[0] if filler else None)
        case [Term(expr=text), Term()] if text.type == types.STR and known and known.type == types.STR:
            return Term(text)  # its characters and their count
        case [Term()] if declared.name == "tuple" and len(declared.arguments) == 1:
            pass
        case [only] if not braces or (known and isinstance(only, Term) and only.type.required == known.type.required):
            return coerced(translator, only, declared)
    if known and known.type.is_list and not braces:
        raise Untranslatable(f"this constructor of `{declared.name}` has no translation")
    return coerced(translator, Aggregate(tuple(arguments)), declared)
