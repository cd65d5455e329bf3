"""Which of a prototype's tensors the kernel writes. C does not say: many of CANN's outputs are `const`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from opspec.importer.headers import Prototype
from opspec.runtime.contracts.kinds import Role
from opspec.spec.model.kernel import Param


@dataclass(frozen=True)
class Roles:
    params: list[Param]
    guessed: list[Param]  # those whose role the header does not state, or states in two ways


def assign_roles(prototype: Prototype) -> Roles:
    tensors = [param for param in prototype.params if param.is_tensor]
    if not tensors:
        return Roles(list(prototype.params), [])
    stated = {param.name: _stated_role(param, prototype) for param in tensors}
    roles = dict(stated)
    for index, param in enumerate(tensors):
        if _is_forward_result(param, tensors[:index], tensors[index + 1 :], prototype):
            roles[param.name] = Role.IN
    if prototype.name.startswith("aclnnInplace") and Role.INOUT not in roles.values():
        roles[tensors[0].name] = Role.INOUT
    else:
        roles |= dict.fromkeys(_unmarked_outputs(prototype, roles), Role.OUT)
    if _all_read(roles):  # every kernel writes something
        roles[tensors[-1].name] = Role.OUT if len(tensors) > 1 else Role.INOUT
    params = [replace(param, role=roles.get(param.name, Role.IN)) for param in prototype.params]
    return Roles(params, _doubtful([param for param in params if param.is_tensor], stated, prototype))


def _doubtful(tensors: Sequence[Param], stated: Mapping[str, Role], prototype: Prototype) -> list[Param]:
    """The tensors whose role is not the one stated, or is odd for their place."""
    doubtful = []
    follows_output = False
    for position, param in enumerate(tensors):
        is_odd_input = param.role is Role.IN and (follows_output or param.name in prototype.writable)
        is_odd_output = param.role is Role.OUT and position == 0 and len(tensors) > 1
        if param.role is not stated[param.name] or is_odd_input or is_odd_output:
            doubtful.append(param)
        if param.role is Role.OUT:
            follows_output = True
    return doubtful


def _all_read(roles: Mapping[str, Role]) -> bool:
    return all(role is Role.IN for role in roles.values())


def _stated_role(param: Param, prototype: Prototype) -> Role:
    """By its suffix or a `@param [out]` comment. `[in]` tells nothing: CANN's headers say it of most outputs too."""
    if param.role is Role.IN and param.name in prototype.documented_outputs:
        return Role.OUT
    return param.role


def _is_forward_result(param: Param, before: Sequence[Param], after: Sequence[Param], prototype: Prototype) -> bool:
    """Whether a name such as `gradOut` or `attentionOut` is the forward op's result or its gradient, which is read."""
    if param.role is not Role.OUT or param.name in prototype.writable | prototype.documented_outputs or not after:
        return False
    if re.fullmatch(r"(grad|d)Out(Optional)?", param.name):
        return True
    if not re.search("Backward|Grad|Bwd", prototype.name):
        return False
    if not before or any(other.name in prototype.writable for other in after):
        return True
    if not all(other.is_tensor for other in prototype.params):
        return _precedes_attribute(param, prototype)
    return any(other.role is Role.IN for other in after[:-1])


def _precedes_attribute(param: Param, prototype: Prototype) -> bool:
    return not all(other.is_tensor for other in prototype.params[prototype.params.index(param) :])


def _unmarked_outputs(prototype: Prototype, roles: Mapping[str, Role]) -> list[str]:
    """CANN orders a prototype as inputs, attributes, outputs. These are the tensors that only their place marks."""
    read = [name for name, role in roles.items() if role is Role.IN]
    constant = [name for name in read if name not in prototype.writable]
    if not constant:
        return []
    if prototype.writable:
        # The header marks its inputs with `const`.
        return read[read.index(constant[-1]) + 1 :]
    trailing = [each.name for each in prototype.params if each.is_tensor and not _precedes_attribute(each, prototype)]
    marked = [name for name in trailing if roles[name] is Role.OUT]
    if marked:
        trailing = trailing[trailing.index(marked[0]) :]
    elif len(trailing) == len(roles) or not _all_read(roles):
        return []
    if read[0] in trailing:
        return []  # nothing would be left to read
    return [name for name in trailing if name in read]
