"""Narrow number formats: reading them as float32, and rounding to them."""

import math
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from opspec.sim.modelling import Unmodelled, acl_dtype

LARGEST = {
    "int8": 127.0,
    "int4": 7.0,
    "float8_e4m3fn": 448.0,
    "float8_e5m2": 57344.0,
    "hifloat8": 32768.0,
    "float4_e2m1": 6.0,
    "float4_e1m2": 1.75,
}
E8M0_BIAS = 127

_FOUR_BIT = ("int4", "float4_e2m1", "float4_e1m2")
_WORDS = {"int32": "int4", "float32": "float4_e2m1"}  # what a 32-bit word holds eight of, where a kernel says so
_INTEGER_ROUNDING: dict[str, Callable[[Tensor], Tensor]] = {
    "rint": torch.round,
    "round": torch.round,  # CANN's integer kernels round a tie to even under either name.
    "floor": torch.floor,
    "ceil": torch.ceil,
    "trunc": torch.trunc,
}


def _hifloat8(code: int) -> float:
    """After the sign, a prefix gives the exponent's width. The exponent has a sign, and a hidden leading one."""
    sign, bits = -1 if code & 0x80 else 1, f"{code & 0x7F:07b}"
    if bits.startswith("0000"):
        return sign * 2.0 ** (int(bits, 2) - 23) if code & 7 else (math.nan if code else 0.0)
    prefix, width = next(
        pair for pair in (("11", 4), ("10", 3), ("01", 2), ("001", 1), ("0001", 0)) if bits.startswith(pair[0])
    )
    field, mantissa = bits[len(prefix) :][:width], bits[len(prefix) + width :]
    exponent = int("1" + field[1:], 2) * (-1 if field[0] == "1" else 1) if width else 0
    value = math.ldexp(1 + int(mantissa, 2) / 2 ** len(mantissa), exponent)
    return sign * (math.inf if value > LARGEST["hifloat8"] else value)


@cache
def _values_by_code(name: str) -> Tensor:
    if name == "hifloat8":
        return torch.tensor([_hifloat8(code) for code in range(256)])
    if name == "float8_e8m0":
        return torch.tensor([2.0 ** (code - E8M0_BIAS) for code in range(255)] + [math.nan])
    if name == "int4":
        return torch.tensor([*range(8), *range(-8, 0)], dtype=torch.float32)
    magnitudes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6]) if name == "float4_e2m1" else torch.arange(8) / 4
    return torch.cat([magnitudes, -magnitudes])


def packed_format(tensor: Tensor) -> str:
    """The format of an argument's elements, for a kernel that packs 4-bit values into 32-bit words."""
    return _WORDS.get(acl_dtype(tensor), acl_dtype(tensor))


def decode(tensor: Tensor, name: str | None = None) -> Tensor:
    """An argument's values as float32. For a view of an argument, or for packed words, give the format's name."""
    name = name or acl_dtype(tensor)
    if name in _FOUR_BIT:
        # Values share bytes along the axis that is dense in memory.
        if tensor.stride(-1) != 1 and tensor.ndim > 1 and tensor.stride(-2) == 1:
            return decode(tensor.mT, name).mT
        codes = torch.arange(256)
        pairs = _values_by_code(name)[torch.stack([codes & 0xF, codes >> 4], -1)]
        return pairs[tensor.contiguous().view(torch.uint8).int()].flatten(-2)
    if name in ("hifloat8", "float8_e8m0"):
        return _values_by_code(name)[tensor.view(torch.uint8).int()]
    return tensor.float()


def encode(values: Tensor, out: Tensor, rounding: str | None = None, name: str | None = None) -> Tensor:
    """Values as the output `out` stores them: rounded, saturated, and packed along the last axis."""
    name = name or acl_dtype(out)
    rounding = rounding or ("round" if name == "hifloat8" else "rint")
    if name in ("float16", "bfloat16", "float32"):
        return values.to(out.dtype)
    if name in ("float8_e4m3fn", "float8_e5m2"):
        if rounding != "rint":
            raise Unmodelled(f"the rounding {rounding!r} to {name}")
        return values.clamp(-LARGEST[name], LARGEST[name]).to(out.dtype)
    if name == "int4":
        codes = round_to_integers(values, -8, 7, rounding).to(torch.int8).view(torch.uint8) & 0xF
    elif name in LARGEST and name != "int8":
        codes = _nearest_codes(values, name, rounding)
    else:
        limits = torch.iinfo(out.dtype)
        wide = values.double() if limits.bits > 16 else values
        return round_to_integers(wide, limits.min, limits.max, rounding).to(out.dtype)
    if name in _FOUR_BIT:
        codes = codes[..., 0::2] | codes[..., 1::2] << 4
    return codes.contiguous().view(out.dtype)


def round_to_integers(values: Tensor, low: float, high: float, rounding: str = "rint") -> Tensor:
    if rounding not in _INTEGER_ROUNDING:
        raise Unmodelled(f"the rounding {rounding!r} to integers")
    return _INTEGER_ROUNDING[rounding](values).nan_to_num(0.0).clamp(low, high)


def _nearest_codes(values: Tensor, name: str, rounding: str) -> Tensor:
    table = _values_by_code(name)
    sign_bit = len(table) // 2
    magnitudes, codes = table[:sign_bit].sort()
    magnitudes = magnitudes[magnitudes.isfinite()]
    sizes = values.float().abs().nan_to_num(0.0).clamp(max=LARGEST[name]).contiguous()
    midpoints = (magnitudes[1:] + magnitudes[:-1]) / 2
    if rounding == "round":
        index = torch.bucketize(sizes, midpoints, right=True)
    elif rounding == "rint" and name != "hifloat8":
        below, above = torch.bucketize(sizes, midpoints), torch.bucketize(sizes, midpoints, right=True)
        index = below.where(below % 2 == 0, above)
    elif rounding == "floor":
        index = torch.bucketize(sizes, magnitudes).where(values < 0, torch.bucketize(sizes, magnitudes, right=True) - 1)
    else:
        raise Unmodelled(f"the rounding {rounding!r} to {name}")
    negative = values.signbit() & ~values.isnan()
    if name == "hifloat8":  # Its negative zero is NaN.
        negative = (negative & (index > 0)) | values.isnan()
    return (codes[index] + sign_bit * negative).to(torch.uint8)


def is_packed_scale(scale: Tensor) -> bool:
    return scale.dtype in (torch.int64, torch.uint64)


def decode_scale(scale: Tensor, name: str | None = None) -> Tensor:
    """A 64-bit scale has a float32 in its low half."""
    if is_packed_scale(scale):
        return scale.view(torch.int64).to(torch.int32).view(torch.float32)
    return decode(scale, name)


def packed_offset(scale: Tensor) -> Tensor:
    """The signed 9-bit offset that a 64-bit scale has in bits 37 to 45."""
    field = scale.view(torch.int64) >> 37 & 0x1FF
    return (field - (field & 0x100) * 2).float()


def affine(values: Tensor, scale: Tensor | None, offset: Tensor | None = None, *, divide: bool = False) -> Tensor:
    """`values * scale + offset`, in float32 at least."""
    if scale is not None:
        values = values / scale.float() if divide else values * scale.float()
    return values if offset is None else values + offset.float()


def quantise_rows(values: Tensor, out: Tensor, rounding: str | None = None) -> tuple[Tensor, Tensor]:
    """Symmetric dynamic quantisation along the last axis: the stored values, and each row's scale."""
    name = packed_format(out)
    scale = values.abs().amax(-1, keepdim=True) / LARGEST[name]
    return encode((values / scale).where(scale != 0, 0), out, rounding, name), scale.squeeze(-1)


def from_nz(tiles: Tensor) -> Tensor:
    """A matrix that the caller has laid out as NZ tiles, [..., columns / c, rows / 16, 16, c], as rows and columns."""
    return tiles.movedim(-4, -2).flatten(-4, -3).flatten(-2)
