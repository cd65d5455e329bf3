"""Which of a prototype's tensors the kernel writes. C does not say: many of CANN's outputs are `const`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from opspec.importer.headers import Prototype
from opspec.runtime.contracts.kinds import Role
from opspec.spec.model.kernel import Param


class Roles(NamedTuple):
    params: list[Param]
    guessed: list[Param]  # those whose role the header does not state, or states in two ways


def assign_roles(prototype: Prototype) -> Roles:
    tensors = [param for param in prototype.params if param.is_tensor]
    stated = {param.name: _stated_role(param, prototype) for param in tensors}
    roles = dict(stated)
    for index, param in enumerate(tensors):
        if _is_forward_result(param, tensors[:index], tensors[index + 1 :], prototype):
            roles[param.name] = "in"
    if tensors and prototype.name.startswith("aclnnInplace") and "inout" not in roles.values():
        roles[tensors[0].name] = "inout"
    else:
        roles |= dict.fromkeys(_unmarked_outputs(prototype, roles), "out")
    if tensors and set(roles.values()) == {"in"}:
        roles[tensors[-1].name] = "out" if len(tensors) > 1 else "inout"

    params = [replace(param, role=Role(roles.get(param.name, "in"))) for param in prototype.params]
    guessed = []
    follows_output = False
    for param in (param for param in params if param.is_tensor):
        is_odd_input = param.role == "in" and (follows_output or param.name in prototype.writable)
        is_odd_output = param.role == "out" and param.name == tensors[0].name and len(tensors) > 1
        if param.role != stated[param.name] or is_odd_input or is_odd_output:
            guessed.append(param)
        follows_output |= param.role == "out"
    return Roles(params, guessed)


def _stated_role(param: Param, prototype: Prototype) -> str:
    """By its suffix or a `@param [out]` comment. `[in]` tells nothing: CANN's headers say it of most outputs too."""
    return "out" if param.role == "in" and param.name in prototype.documented_outputs else param.role


def _is_forward_result(param: Param, before: Sequence[Param], after: Sequence[Param], prototype: Prototype) -> bool:
    """Whether a name such as `gradOut` or `attentionOut` is the forward op's result or its gradient, which is read."""
    if param.role != "out" or param.name in prototype.writable | prototype.documented_outputs or not after:
        return False
    if re.fullmatch(r"(grad|d)Out(Optional)?", param.name):
        return True
    if not re.search("Backward|Grad|Bwd", prototype.name):
        return False
    if not before or any(other.name in prototype.writable for other in after):
        return True
    if not all(other.is_tensor for other in prototype.params):
        return _precedes_attribute(param, prototype)
    return any(other.role == "in" for other in after[:-1])


def _precedes_attribute(param: Param, prototype: Prototype) -> bool:
    return not all(other.is_tensor for other in prototype.params[prototype.params.index(param) :])


def _unmarked_outputs(prototype: Prototype, roles: dict[str, str]) -> list[str]:
    """CANN orders a prototype as inputs, attributes, outputs. These are the tensors that only their place marks."""
    tensors = [param.name for param in prototype.params if param.is_tensor]
    reading = [name for name in tensors if roles[name] == "in"]
    constant = [name for name in reading if name not in prototype.writable]
    if not constant:
        return []
    if prototype.writable:
        # The header marks its inputs with `const`.
        return [name for name in tensors[tensors.index(constant[-1]) + 1 :] if roles[name] == "in"]
    last = [param.name for param in prototype.params if param.is_tensor and not _precedes_attribute(param, prototype)]
    marked = [name for name in last if roles[name] == "out"]
    if marked:
        last = last[last.index(marked[0]) :]
    elif len(last) == len(tensors) or set(roles.values()) != {"in"}:
        return []
    return [] if reading[0] in last else [name for name in last if roles[name] == "in"]
