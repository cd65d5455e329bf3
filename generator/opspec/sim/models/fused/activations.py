"""The activations that fused kernels choose by name."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import Unmodelled

_BY_NAME: dict[str, Callable[[Tensor], Tensor]] = {
    "": lambda x: x,
    "relu": torch.relu,
    "silu": F.silu,
    "gelu_erf": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "fastgelu": lambda x: x * torch.sigmoid(1.702 * x),
}


def activate(x: Tensor, name: str) -> Tensor:
    if name not in _BY_NAME:
        raise Unmodelled(f"the activation {name!r}")
    return _BY_NAME[name](x)


def halves(x: Tensor, dim: int = -1, activate_left: bool = True) -> tuple[Tensor, Tensor]:
    """The half of a gated unit's input that is activated, and the other, in float32."""
    if x.shape[dim] % 2:
        raise ValueError(f"an axis of size {x.shape[dim]} has no halves")
    left, right = x.float().tensor_split(2, dim)
    return (left, right) if activate_left else (right, left)


def swiglu(x: Tensor, dim: int = -1, activate_left: bool = True) -> Tensor:
    gate, linear = halves(x, dim, activate_left)
    return F.silu(gate) * linear


def swiglu_grad(grad: Tensor, x: Tensor, dim: int = -1, activate_left: bool = True) -> Tensor:
    gate, linear = halves(x, dim, activate_left)
    parts = [torch.ops.aten.silu_backward(grad * linear, gate), grad * F.silu(gate)]
    return torch.cat(parts if activate_left else parts[::-1], dim)
