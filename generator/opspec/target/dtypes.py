"""Every dtype, as torch and as CANN know it, and ATen's rules of promotion. Elsewhere a dtype is its name."""

from __future__ import annotations

import functools
from enum import IntEnum
from typing import NamedTuple


class Category(IntEnum):
    """The kinds of number, in the order in which they promote."""

    BOOL = 0
    INTEGRAL = 1
    FLOATING = 2
    COMPLEX = 3
    QUANTIZED = 4
    OPAQUE = 5  # bits, or numbers of less than a byte. torch stores them, and does no arithmetic on them


class Dtype(NamedTuple):
    """A dtype that a torch tensor can have."""

    category: Category
    itemsize: int
    aten: str  # its name in at::ScalarType
    torch_code: int  # its number there
    acl: str  # what CANN sees it as: a key of ACL_DTYPES


class AclDtype(NamedTuple):
    """A member of aclDataType, in CANN's `acl_base_rt.h`."""

    code: int
    constant: str
    per_byte: int = 1  # the elements that are packed into a byte, for those that are smaller than one
    in_specs: bool = True  # False: a spec cannot name it, though the simulator may be sent it


DTYPES = {
    "bool": Dtype(Category.BOOL, itemsize=1, aten="Bool", torch_code=11, acl="bool"),
    "uint8": Dtype(Category.INTEGRAL, itemsize=1, aten="Byte", torch_code=0, acl="uint8"),
    "int8": Dtype(Category.INTEGRAL, itemsize=1, aten="Char", torch_code=1, acl="int8"),
    "int16": Dtype(Category.INTEGRAL, itemsize=2, aten="Short", torch_code=2, acl="int16"),
    "int32": Dtype(Category.INTEGRAL, itemsize=4, aten="Int", torch_code=3, acl="int32"),
    "int64": Dtype(Category.INTEGRAL, itemsize=8, aten="Long", torch_code=4, acl="int64"),
    "uint16": Dtype(Category.INTEGRAL, itemsize=2, aten="UInt16", torch_code=27, acl="uint16"),
    "uint32": Dtype(Category.INTEGRAL, itemsize=4, aten="UInt32", torch_code=28, acl="uint32"),
    "uint64": Dtype(Category.INTEGRAL, itemsize=8, aten="UInt64", torch_code=29, acl="uint64"),
    "float16": Dtype(Category.FLOATING, itemsize=2, aten="Half", torch_code=5, acl="float16"),
    "bfloat16": Dtype(Category.FLOATING, itemsize=2, aten="BFloat16", torch_code=15, acl="bfloat16"),
    "float32": Dtype(Category.FLOATING, itemsize=4, aten="Float", torch_code=6, acl="float32"),
    "float64": Dtype(Category.FLOATING, itemsize=8, aten="Double", torch_code=7, acl="float64"),
    "float8_e5m2": Dtype(Category.FLOATING, itemsize=1, aten="Float8_e5m2", torch_code=23, acl="float8_e5m2"),
    "float8_e4m3fn": Dtype(Category.FLOATING, itemsize=1, aten="Float8_e4m3fn", torch_code=24, acl="float8_e4m3fn"),
    "float8_e8m0fnu": Dtype(Category.FLOATING, itemsize=1, aten="Float8_e8m0fnu", torch_code=44, acl="float8_e8m0"),
    "complex32": Dtype(Category.COMPLEX, itemsize=4, aten="ComplexHalf", torch_code=8, acl="complex32"),
    "complex64": Dtype(Category.COMPLEX, itemsize=8, aten="ComplexFloat", torch_code=9, acl="complex64"),
    "complex128": Dtype(Category.COMPLEX, itemsize=16, aten="ComplexDouble", torch_code=10, acl="complex128"),
    "qint8": Dtype(Category.QUANTIZED, itemsize=1, aten="QInt8", torch_code=12, acl="undefined"),
    "quint8": Dtype(Category.QUANTIZED, itemsize=1, aten="QUInt8", torch_code=13, acl="undefined"),
    "qint32": Dtype(Category.QUANTIZED, itemsize=4, aten="QInt32", torch_code=14, acl="undefined"),
    "quint4x2": Dtype(Category.QUANTIZED, itemsize=1, aten="QUInt4x2", torch_code=16, acl="undefined"),
    "quint2x4": Dtype(Category.QUANTIZED, itemsize=1, aten="QUInt2x4", torch_code=17, acl="undefined"),
    "float8_e5m2fnuz": Dtype(Category.FLOATING, itemsize=1, aten="Float8_e5m2fnuz", torch_code=25, acl="undefined"),
    "float8_e4m3fnuz": Dtype(Category.FLOATING, itemsize=1, aten="Float8_e4m3fnuz", torch_code=26, acl="undefined"),
    "float4_e2m1fn_x2": Dtype(Category.FLOATING, itemsize=1, aten="Float4_e2m1fn_x2", torch_code=45, acl="undefined"),
    "bits1x8": Dtype(Category.OPAQUE, itemsize=1, aten="Bits1x8", torch_code=18, acl="undefined"),
    "bits2x4": Dtype(Category.OPAQUE, itemsize=1, aten="Bits2x4", torch_code=19, acl="undefined"),
    "bits4x2": Dtype(Category.OPAQUE, itemsize=1, aten="Bits4x2", torch_code=20, acl="undefined"),
    "bits8": Dtype(Category.OPAQUE, itemsize=1, aten="Bits8", torch_code=21, acl="undefined"),
    "bits16": Dtype(Category.OPAQUE, itemsize=2, aten="Bits16", torch_code=22, acl="undefined"),
    # Teams use these as a default that no tensor has. `int4` and `uint1` are left to CANN's dtypes of those names.
    **{
        f"uint{bits}": Dtype(Category.OPAQUE, itemsize=1, aten=f"UInt{bits}", torch_code=29 + bits, acl="undefined")
        for bits in (2, 3, 4, 5, 6, 7)
    },
    **{
        f"int{bits}": Dtype(Category.OPAQUE, itemsize=1, aten=f"Int{bits}", torch_code=36 + bits, acl="undefined")
        for bits in (1, 2, 3, 5, 6, 7)
    },
}
DTYPE_OF_CODE = {dtype.torch_code: name for name, dtype in DTYPES.items()}

ACL_DTYPES = {
    "undefined": AclDtype(-1, "ACL_DT_UNDEFINED"),
    "float32": AclDtype(0, "ACL_FLOAT"),
    "float16": AclDtype(1, "ACL_FLOAT16"),
    "int8": AclDtype(2, "ACL_INT8"),
    "int32": AclDtype(3, "ACL_INT32"),
    "uint8": AclDtype(4, "ACL_UINT8"),
    "int16": AclDtype(6, "ACL_INT16"),
    "uint16": AclDtype(7, "ACL_UINT16"),
    "uint32": AclDtype(8, "ACL_UINT32"),
    "int64": AclDtype(9, "ACL_INT64"),
    "uint64": AclDtype(10, "ACL_UINT64"),
    "float64": AclDtype(11, "ACL_DOUBLE"),
    "bool": AclDtype(12, "ACL_BOOL"),
    "string": AclDtype(13, "ACL_STRING", in_specs=False),
    "complex64": AclDtype(16, "ACL_COMPLEX64"),
    "complex128": AclDtype(17, "ACL_COMPLEX128"),
    "bfloat16": AclDtype(27, "ACL_BF16"),
    "int4": AclDtype(29, "ACL_INT4", per_byte=2),
    "uint1": AclDtype(30, "ACL_UINT1", per_byte=8),
    "complex32": AclDtype(33, "ACL_COMPLEX32"),
    "hifloat8": AclDtype(34, "ACL_HIFLOAT8"),
    "float8_e5m2": AclDtype(35, "ACL_FLOAT8_E5M2"),
    "float8_e4m3fn": AclDtype(36, "ACL_FLOAT8_E4M3FN"),
    "float8_e8m0": AclDtype(37, "ACL_FLOAT8_E8M0"),
    "float6_e3m2": AclDtype(38, "ACL_FLOAT6_E3M2"),
    "float6_e2m3": AclDtype(39, "ACL_FLOAT6_E2M3"),
    "float4_e2m1": AclDtype(40, "ACL_FLOAT4_E2M1", per_byte=2),
    "float4_e1m2": AclDtype(41, "ACL_FLOAT4_E1M2", per_byte=2),
}

# The dtypes of CANN's that a spec can name.
ACL_CODES = {name: dtype.code for name, dtype in ACL_DTYPES.items() if dtype.in_specs}

# The dtypes that pack several elements into a byte, and how many.
PER_BYTE = {name: dtype.per_byte for name, dtype in ACL_DTYPES.items() if dtype.per_byte > 1}

ACL_OFFSET = 256  # torch_npu's own dtypes, such as torch_npu.int4, are CANN's numbers plus this

# The numbers by which an `int` argument can name a dtype that CANN has, each with CANN's name for it.
ACL_NAME_OF_CODE = {
    **{code + ACL_OFFSET: name for name, code in ACL_CODES.items() if name != "undefined"},
    **{dtype.torch_code: dtype.acl for dtype in DTYPES.values() if dtype.acl != "undefined"},
}
_TORCH_NAME_OF_ACL = {dtype.acl: name for name, dtype in DTYPES.items() if dtype.acl != "undefined"}

_ALIASES = {
    "float16": ("half", "fp16", "f16"),
    "bfloat16": ("bf16",),
    "float32": ("float", "fp32", "f32"),
    "float64": ("double", "fp64", "f64"),
    "int8": ("i8",),
    "uint8": ("u8",),
    "int16": ("short", "i16"),
    "int32": ("int", "i32"),
    "int64": ("long", "i64"),
    "complex64": ("cfloat", "c64"),
    "complex128": ("cdouble", "c128"),
}
SPELLINGS = {spelling: name for name in DTYPES for spelling in (name, *_ALIASES.get(name, ()))}
_NARROW_FLOATS = ("float8", "float4")
_WIDE_UNSIGNED = frozenset({"uint16", "uint32", "uint64"})


def find_dtype(spelling: str) -> str | None:
    """The dtype that `float16`, `FP16`, `half` or `torch.half` means."""
    return SPELLINGS.get(spelling.lower().removeprefix("torch."))


def find_code(spelling: str) -> int | None:
    """What a dtype of torch's or of torch_npu's becomes in an `int` argument."""
    if dtype := find_dtype(spelling):
        return DTYPES[dtype].torch_code
    code = ACL_CODES.get(spelling.removeprefix("torch_npu."))
    return None if code is None else code + ACL_OFFSET


def storage_dtype(acl_name: str) -> str:
    """The dtype of a torch tensor that holds elements of CANN's dtype. Those that torch lacks are held as bytes."""
    return _TORCH_NAME_OF_ACL.get(acl_name, "uint8")


@functools.cache
def promote(a: str, b: str) -> str:
    """`torch.promote_types`."""
    if a == b:
        return a
    low, high = sorted((a, b), key=lambda name: (DTYPES[name].category, DTYPES[name].itemsize))
    if not _can_promote(low, high):
        raise ValueError(f"no dtype holds both {a} and {b}")
    if {a, b} == {"uint8", "int8"}:
        return "int16"
    if {a, b} == {"float16", "bfloat16"}:
        return "float32"
    if DTYPES[high].category == Category.COMPLEX and DTYPES[low].category == Category.FLOATING:
        return promote(high, complex_of(low))
    return high


def _can_promote(low: str, high: str) -> bool:
    category = DTYPES[high].category
    if category >= Category.QUANTIZED or low.startswith(_NARROW_FLOATS) or high.startswith(_NARROW_FLOATS):
        return False
    if low in _WIDE_UNSIGNED or high in _WIDE_UNSIGNED:
        return category == Category.FLOATING
    return True


def complex_of(real: str) -> str:
    """The complex dtype whose parts can hold this floating one."""
    return {"float16": "complex32", "float64": "complex128"}.get(real, "complex64")


def can_cast(source: str, target: str) -> bool:
    """`torch.can_cast`."""
    return DTYPES[source].category <= DTYPES[target].category
