"""Pairs the parameters of a shipped model with those of a project's declaration of the same kernel."""

from collections.abc import Sequence

from opspec.runtime.contracts.kinds import Role
from opspec.sim.kernels import ParamEntry
from opspec.sim.prototypes import INTEGER_TYPES, TENSOR_TYPES, is_op_api


def paired_positions(kernel: str, ours: Sequence[ParamEntry], theirs: Sequence[ParamEntry]) -> list[int | None] | None:
    """For each of our parameters, the position of theirs, if they have it. None if the prototypes do not agree."""
    pairs = dict(enumerate(range(len(theirs)))) if is_op_api(kernel) else _aclop_pairs(ours, theirs)
    if is_op_api(kernel) and len(ours) != len(theirs):
        return None
    has_ours = all(param.optional or position in pairs for position, param in enumerate(ours))
    has_theirs = len(set(pairs.values())) == len(theirs)
    if has_ours and has_theirs and all(_agree(ours[our], theirs[their]) for our, their in pairs.items()):
        return [pairs.get(position) for position in range(len(ours))]
    return None


def _aclop_pairs(ours: Sequence[ParamEntry], theirs: Sequence[ParamEntry]) -> dict[int, int]:
    """Inputs and outputs pair off in order, and attributes by name."""
    pairs: dict[int, int] = {}
    for other_side in (Role.OUT, Role.IN):
        pairs.update(zip(_tensors(ours, other_side), _tensors(theirs, other_side), strict=False))
    attributes = {param.name: position for position, param in enumerate(ours) if param.type not in TENSOR_TYPES}
    return pairs | {attributes[param.name]: at for at, param in enumerate(theirs) if param.name in attributes}


def _tensors(params: Sequence[ParamEntry], without: Role) -> list[int]:
    return [position for position, param in enumerate(params) if param.type in TENSOR_TYPES and param.role != without]


def _agree(ours: ParamEntry, theirs: ParamEntry) -> bool:
    types = {ours.type, theirs.type}
    same_type = len(types) == 1 or types <= set(INTEGER_TYPES) or types == {"float", "double"}
    return same_type and (ours.role == Role.IN) == (theirs.role == Role.IN)
