"""How CANN's pages and code spell dtypes and SoCs."""

import re

from opspec.target.dtypes import ACL_DTYPES

_FLOAT8 = ("float8_e5m2", "float8_e4m3fn", "float8_e8m0", "hifloat8")
_FLOAT4 = ("float4_e2m1", "float4_e1m2")
# A vague word stands for all that it could mean.
_DTYPES = {
    **{name.upper(): (name,) for name in ACL_DTYPES if name not in ("undefined", "string")},
    **dict.fromkeys(("FLOAT", "FP32"), ("float32",)),
    **dict.fromkeys(("DOUBLE", "FP64"), ("float64",)),
    **dict.fromkeys(("FP16", "HALF"), ("float16",)),
    **dict.fromkeys(("FLOAT8", "FP8"), _FLOAT8),
    **dict.fromkeys(("FLOAT4", "FP4"), _FLOAT4),
    **dict.fromkeys(("FLOAT8_E4M3", "FP8_E4M3FN", "FP8_E4M3", "FLOAT_E4M3FN"), ("float8_e4m3fn",)),
    **dict.fromkeys(("FP8_E5M2", "FLOAT_E5M2"), ("float8_e5m2",)),
    **dict.fromkeys(("FP8_E8M0", "FLOAT32_E8M0", "FLOAT_E8M0"), ("float8_e8m0",)),
    **dict.fromkeys(("FP4_E2M1", "FP4E2M1"), ("float4_e2m1",)),
    "FP4_E1M2": ("float4_e1m2",),
    "BF16": ("bfloat16",),
    "HIFP8": ("hifloat8",),
    "INT": ("int32", "int64"),
    "COMPLEX": ("complex32", "complex64", "complex128"),
}
DTYPE_WORD = rf"(?<![A-Za-z0-9_])(?:DT_|ACL_)?(?:{'|'.join(_DTYPES)})(?![A-Za-z0-9_])"

# A page names products. The first pattern that fits a name counts.
_PRODUCTS = {
    r"950|910_95": "Ascend950",
    r"200I/500": "Ascend310B",
    r"A3": "A3",
    r"A2": "A2",
    r"Atlas ?(推理系列|inference series)": "Ascend310P",
    r"Atlas ?(训练系列|training series)": "Ascend910A",
}
# Code names chips, or their architectures: A2 and A3 have the same.
_CHIPS = {
    r"950|910_95|910D(?![A-Z])|3510|REGBASE|ARCH35": ("Ascend950",),
    r"910_93": ("A3",),
    r"910B|2201": ("A2", "A3"),
    r"310P|DAV_2002": ("Ascend310P",),
    r"310B|DAV_3002": ("Ascend310B",),
    r"910A?(?![A-Z0-9]|_\d)|DAV_1001": ("Ascend910A",),
}
# `ascend910_95` is left out. It was the 950 before its release, when its kernels took fewer dtypes.
CONFIGS = {
    "ascend910": "Ascend910A",
    "ascend310p": "Ascend310P",
    "ascend910b": "A2",
    "ascend310b": "Ascend310B",
    "ascend910_93": "A3",
    "ascend950": "Ascend950",
}


def dtypes_in(text: str) -> set[str]:
    words = re.findall(DTYPE_WORD, text, re.IGNORECASE)
    return {dtype for word in words for dtype in _DTYPES[re.sub("^(DT|ACL)_", "", word.upper())]}


def products_in(text: str) -> tuple[str, ...]:
    """The families of the products that a line of a page names."""
    names = re.findall(r"<term>(.*?)</term>", text) or re.findall(r"(?:Atlas|Ascend ?950)[^、：:|，]*", text)
    families = []
    for name in "、".join(names).split("、"):
        for pattern, family in _PRODUCTS.items():
            if re.search(pattern, name, re.IGNORECASE):
                families.append(family)
                break
    return tuple(families)


def chips_in(identifier: str) -> tuple[str, ...]:
    """The families that a name such as ASCEND910B_DTYPE_SUPPORT_LIST is about."""
    name = identifier.upper()
    return tuple(family for pattern, families in _CHIPS.items() if re.search(pattern, name) for family in families)
