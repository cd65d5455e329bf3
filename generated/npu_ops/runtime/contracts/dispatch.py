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


_ONLY_ACLOP = Dispatch(Route.ACL_OP, "the op has no aclnn backend")
_DEFAULT = Dispatch(Route.OP_API, "the default route")


def dispatch(contract: Contract, env: Env, args: Sequence[Argument]) -> Dispatch:
    """Raises a `RouteError` if no backend takes the call."""
    oldest, newest = contract.versions
    if not oldest <= env.torch <= newest:
        major, minor = env.torch
        raise RouteError(f"{contract.name} does not exist in torch {major}.{minor}")
    if contract.op_api is None:
        return _ONLY_ACLOP
    if not contract.internal_formats and _has_internal_format(args):
        if contract.acl_op is None:
            raise RouteError(f"{contract.name} takes no tensor in an internal format")
        return to_aclop(env, "an input has an internal format")
    if env.jit and contract.acl_op is not None:
        return to_aclop(env, "JIT compilation is on")
    return _DEFAULT


def to_aclop(env: Env, why: str) -> Dispatch:
    require_aclop(env, why)
    return Dispatch(Route.ACL_OP, why)


def require_aclop(env: Env, why: str) -> None:
    if not has_aclop(env.soc):
        raise RouteError(f"{why}, and {env.soc} has no aclop to fall back to")


def _has_internal_format(args: Sequence[Argument]) -> bool:
    return not {tensor.format for tensor in tensors_among(args)}.issubset(BASE_FORMATS)
