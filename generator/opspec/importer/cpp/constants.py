"""The constants of ATen, torch_npu and CANN."""

import functools

from opspec.importer.cpp.values import NOTHING, Struct, Term, Value, constant
from opspec.importer.cpp.vocabulary import vocabulary
from opspec.lang import ir, types
from opspec.target.dtypes import ACL_CODES, ACL_DTYPES, ACL_OFFSET, DTYPES
from opspec.target.formats import FORMATS
from opspec.target.socs import Soc

# The namespace `torch` has these too.
_TORCH_SPELLINGS = {
    **{f"int{bits}": (f"kInt{bits}", f"kI{bits}") for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (f"kUInt{bits}", f"kU{bits}") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": (f"kFloat{bits}", f"kF{bits}") for bits in (16, 32, 64)},
}


def device_type(is_cpu: ir.Expr) -> Struct:
    return Struct("DeviceType", {"is_cpu": Term(is_cpu)})


def capture_status(is_active: ir.Expr) -> Struct:
    return Struct("CaptureStatus", {"is_active": Term(is_active)})


def known_constant(name: str, scope: str) -> Value | None:
    constants = _constants()
    return constants.get(f"{scope}::{name}") or constants.get(name)


@functools.cache
def _constants() -> dict[str, Value]:
    found: dict[str, Value] = {"nullopt": NOTHING, "NULL": NOTHING, "ScalarType::Undefined": NOTHING}
    for name, dtype in DTYPES.items():
        found[f"k{dtype.aten}"] = found[f"ScalarType::{dtype.aten}"] = constant(name, types.DTYPE)
    for name, spellings in _TORCH_SPELLINGS.items():
        found |= dict.fromkeys(spellings, constant(name, types.DTYPE))
    for name, code in ACL_CODES.items():
        spelling = ACL_DTYPES[name].constant
        found[spelling] = constant(name, types.ACL_DTYPE)
        # torch_npu numbers its own dtypes in CANN's order.
        found[f"DType::{spelling.removeprefix('ACL_').removeprefix('DT_')}"] = constant(code + ACL_OFFSET, types.INT)
    found |= {each.constant: constant(name, types.FORMAT) for name, each in FORMATS.items()}
    found |= {f"SocVersion::{soc.name}": constant(soc, types.SOC) for soc in Soc}
    for names, is_cpu in (
        (("kCPU", "DeviceType::CPU"), ir.TRUE),
        (("kPrivateUse1", "DeviceType::PrivateUse1"), ir.FALSE),
    ):
        found |= dict.fromkeys(names, device_type(is_cpu))
    found["CaptureStatus::None"] = capture_status(ir.FALSE)
    found["CaptureStatus::Active"] = capture_status(ir.TRUE)
    return found | dict(vocabulary().constants)
