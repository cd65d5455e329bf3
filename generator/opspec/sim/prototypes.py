"""aclnn prototypes as the stand-in needs them: a letter for each argument, which tells it where that arrives."""

from collections.abc import Iterable, Mapping

from opspec.sim.kernels import ParamEntry

ALL = "all"  # the file of every shipped prototype. Beside it, one for each family names the kernels that it lacks.
INTEGER_TYPES = ("int8_t", "uint8_t", "int32_t", "uint32_t", "int64_t", "uint64_t")
TENSOR_TYPES = ("Tensor", "Tensor[]")


def is_op_api(kernel: str) -> bool:
    """Whether it is launched as aclnn kernels are. A few of those, such as aclStft, lack the `nn`."""
    return kernel.startswith("acl")


def declarations(prototypes: Mapping[str, Iterable[ParamEntry]]) -> bytes:
    """A line for each kernel, for `sim_declare`."""
    return "".join(f"{name} {''.join(map(_letter, params))}\n" for name, params in prototypes.items()).encode()


def _letter(param: ParamEntry) -> str:
    if param.type in ("float", "double"):
        return "f"
    if param.type in ("bool", "dtype", *INTEGER_TYPES):
        return "i"
    if param.type == "char*":
        return "s"
    return "h"  # a handle
