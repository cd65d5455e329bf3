"""The backend that torch_npu's dispatcher picks for a call, before any of the op's own steps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from ...target.env import Env
from ...target.formats import BASE_FORMATS
from ...target.socs import has_aclop
from .errors import RouteError
from .kinds import Route
from .signature import Argument, tensors_among

if TYPE_CHECKING:
    from .contract import Contract


class Dispatch(NamedTuple):
    route: Route
    why: str


def dispatch(contract: Contract, env: Env, args: Sequence[Argument]) -> Dispatch:
    """Raises a `RouteError` if no backend takes the call."""
    oldest, newest = contract.versions
    if not oldest <= env.torch <= newest:
        major, minor = env.torch
        raise RouteError(f"{contract.name} does not exist in torch {major}.{minor}")
    if contract.op_api is None:
        return Dispatch(Route.ACL_OP, "the op has no aclnn backend")
    if not contract.internal_formats and _has_internal_format(args):
        if contract.acl_op is None:
            raise RouteError(f"{contract.name} takes no tensor in an internal format")
        return to_aclop(env, "an input has an internal format")
    if env.jit and contract.acl_op is not None:
        return to_aclop(env, "JIT compilation is on")
    return Dispatch(Route.OP_API, "the default route")


def to_aclop(env: Env, why: str) -> Dispatch:
    require_aclop(env, why)
    return Dispatch(Route.ACL_OP, why)


def require_aclop(env: Env, why: str) -> None:
    if not has_aclop(env.soc):
        raise RouteError(f"{why}, and {env.soc} has no aclop to fall back to")


def _has_internal_format(args: Sequence[Argument]) -> bool:
    return any(tensor.format not in BASE_FORMATS for tensor in tensors_among(args))
