"""Dtypes by name, with ATen's promotion rules and CANN's codes."""

from __future__ import annotations

from typing import NamedTuple

BOOL, INTEGRAL, FLOATING, COMPLEX, QUANTIZED = range(5)


class Dtype(NamedTuple):
    aten: str  # its name in at::ScalarType
    torch_code: int
    category: int
    itemsize: int
    acl: str  # what CANN sees it as


DTYPES = {
    "bool": Dtype("Bool", 11, BOOL, 1, "bool"),
    "uint8": Dtype("Byte", 0, INTEGRAL, 1, "uint8"),
    "int8": Dtype("Char", 1, INTEGRAL, 1, "int8"),
    "int16": Dtype("Short", 2, INTEGRAL, 2, "int16"),
    "int32": Dtype("Int", 3, INTEGRAL, 4, "int32"),
    "int64": Dtype("Long", 4, INTEGRAL, 8, "int64"),
    "uint16": Dtype("UInt16", 27, INTEGRAL, 2, "uint16"),
    "uint32": Dtype("UInt32", 28, INTEGRAL, 4, "uint32"),
    "uint64": Dtype("UInt64", 29, INTEGRAL, 8, "uint64"),
    "float16": Dtype("Half", 5, FLOATING, 2, "float16"),
    "bfloat16": Dtype("BFloat16", 15, FLOATING, 2, "bfloat16"),
    "float32": Dtype("Float", 6, FLOATING, 4, "float32"),
    "float64": Dtype("Double", 7, FLOATING, 8, "float64"),
    "float8_e5m2": Dtype("Float8_e5m2", 23, FLOATING, 1, "float8_e5m2"),
    "float8_e4m3fn": Dtype("Float8_e4m3fn", 24, FLOATING, 1, "float8_e4m3fn"),
    "float8_e8m0fnu": Dtype("Float8_e8m0fnu", 44, FLOATING, 1, "float8_e8m0"),
    "complex32": Dtype("ComplexHalf", 8, COMPLEX, 4, "complex32"),
    "complex64": Dtype("ComplexFloat", 9, COMPLEX, 8, "complex64"),
    "complex128": Dtype("ComplexDouble", 10, COMPLEX, 16, "complex128"),
    "qint8": Dtype("QInt8", 12, QUANTIZED, 1, "undefined"),
    "quint8": Dtype("QUInt8", 13, QUANTIZED, 1, "undefined"),
    "qint32": Dtype("QInt32", 14, QUANTIZED, 4, "undefined"),
    "quint4x2": Dtype("QUInt4x2", 16, QUANTIZED, 1, "undefined"),
}

# aclDataType's numbers.
ACL_CODES = {
    "undefined": -1,
    "float32": 0,
    "float16": 1,
    "int8": 2,
    "int32": 3,
    "uint8": 4,
    "int16": 6,
    "uint16": 7,
    "uint32": 8,
    "int64": 9,
    "uint64": 10,
    "float64": 11,
    "bool": 12,
    "complex64": 16,
    "complex128": 17,
    "bfloat16": 27,
    "int4": 29,
    "complex32": 33,
    "hifloat8": 34,
    "float8_e5m2": 35,
    "float8_e4m3fn": 36,
    "float8_e8m0": 37,
    "float4_e2m1": 40,
    "float4_e1m2": 41,
}
ACL_OFFSET = 256  # torch_npu's own dtypes, such as torch_npu.int4, are CANN's numbers plus this

# aclFormat's numbers. Formats outside BASE_FORMATS are internal: their storage is not laid out as their shape.
FORMATS = {"NCHW": 0, "NHWC": 1, "ND": 2, "NC1HWC0": 3, "NZ": 29, "NCDHW": 30}
BASE_FORMATS = frozenset({"NCHW", "NHWC", "ND", "NCDHW"})

_ALIASES = {
    "float16": "half fp16 f16",
    "bfloat16": "bf16",
    "float32": "float fp32 f32",
    "float64": "double fp64 f64",
    "int8": "i8",
    "uint8": "u8",
    "int16": "short i16",
    "int32": "int i32",
    "int64": "long i64",
    "complex64": "cfloat c64",
    "complex128": "cdouble c128",
}
_SPELLINGS = {name: name for name in DTYPES} | {
    alias: name for name, aliases in _ALIASES.items() for alias in aliases.split()
}


def find_dtype(spelling: str) -> str | None:
    """The dtype that `float16`, `FP16`, `half` or `torch.half` means."""
    return _SPELLINGS.get(spelling.lower().removeprefix("torch."))


def find_code(spelling: str) -> int | None:
    """What a dtype of torch's or of torch_npu's becomes in an `int` argument."""
    if dtype := find_dtype(spelling):
        return DTYPES[dtype].torch_code
    code = ACL_CODES.get(spelling.removeprefix("torch_npu."))
    return None if code is None else code + ACL_OFFSET


def promote(a: str, b: str) -> str:
    """`torch.promote_types`."""
    if a == b:
        return a
    low, high = sorted((a, b), key=lambda name: (DTYPES[name].category, DTYPES[name].itemsize))
    wide_unsigned = {"uint16", "uint32", "uint64"} & {a, b} and DTYPES[high].category != FLOATING
    if wide_unsigned or DTYPES[high].category == QUANTIZED or "float8" in a + b:
        raise ValueError(f"no dtype holds both {a} and {b}")
    if {a, b} == {"uint8", "int8"}:
        return "int16"
    if {a, b} == {"float16", "bfloat16"}:
        return "float32"
    if DTYPES[high].category == COMPLEX and DTYPES[low].category == FLOATING:
        return promote(high, complex_of(low))
    return high


def complex_of(real: str) -> str:
    return {"float16": "complex32", "float64": "complex128"}.get(real, "complex64")


def can_cast(source: str, target: str) -> bool:
    """`torch.can_cast`."""
    return DTYPES[source].category <= DTYPES[target].category
