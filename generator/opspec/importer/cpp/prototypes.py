"""The prototypes of aclop kernels. CANN has no header for them, so an undeclared one is made from its launches."""

from __future__ import annotations

import keyword
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from opspec.diagnostics import Source, Span
from opspec.importer.cpp.values import Command, is_none
from opspec.importer.failure import Untranslatable
from opspec.lang import ir, types
from opspec.runtime.contracts.kinds import Role, is_aclnn
from opspec.spec.check.kernels import TAKEN_NAMES
from opspec.spec.model.kernel import ATTRIBUTE_TYPES, PARAM_TYPES, CType, Kernel, Param

_ATTRIBUTE_TYPES = {PARAM_TYPES[c_type]: c_type for c_type in ATTRIBUTE_TYPES}
_NOWHERE = Span(Source("<launches>", ""), 0, 0)

Slot = tuple[Role, int] | str  # a tensor's side and its position there, or an attribute's name


class Prototypes:
    """A made prototype only gains parameters at its end, so an earlier launch's arguments fit its first ones."""

    def __init__(self, declared: Callable[[str], Kernel | None]) -> None:
        self._declared = declared
        self._made: dict[str, Kernel] = {}

    def kernel(self, name: str) -> Kernel | None:
        return self._made.get(name) or self._declared(name)

    def declare(self, kernel: Kernel) -> None:
        """An aclnn kernel of the sources' own, which the import writes a declaration for."""
        self._made[kernel.name] = kernel

    def declaration(self, name: str) -> Kernel | None:
        """A made prototype as a person would write it: inputs, outputs, attributes."""
        if name not in self._made or is_aclnn(name):
            return self._made.get(name)
        params = sorted(self._made[name].params, key=lambda param: (not param.is_tensor, param.role is not Role.IN))
        return replace(self._made[name], params=tuple(params))

    def launch(self, command: Command) -> tuple[ir.Launch, bool]:
        """The launch, and whether the generated code will pass the names that the command gives its tensors."""
        if not _is_name(command.kernel) or is_aclnn(command.kernel):
            raise Untranslatable(f"`{command.kernel}` is not the name of an aclop kernel")
        own = _prototype_of(command)
        values = [value for _, value in (*command.inputs, *command.outputs, *command.attributes)]
        passed = dict(zip(_slots(own.params), values, strict=True))
        kernel = self._declared(own.name)
        if kernel is None:
            kernel = self._made[own.name] = _widened(self._made.get(own.name, own), own)
        _require_fit(kernel, own)
        slots = zip(_slots(kernel.params), kernel.params, strict=True)
        args = tuple(passed.get(slot, ir.Const(param.rule_type, None)) for slot, param in slots)
        has_names = any(name for name, _ in (*command.inputs, *command.outputs))
        return ir.Launch(kernel.name, args), not has_names or (kernel.named_slots and _names_agree(kernel, own))


def _is_name(name: str) -> bool:
    return re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) is not None and not keyword.iskeyword(name)


def _can_name_parameter(name: str) -> bool:
    return _is_name(name) and name not in TAKEN_NAMES and name != "out"


def _slots(params: Sequence[Param]) -> list[Slot]:
    slots: list[Slot] = []
    for index, param in enumerate(params):
        position = sum(other.is_tensor and other.role is param.role for other in params[:index])
        slots.append((param.role, position) if param.is_tensor else param.name)
    return slots


def _by_slot(kernel: Kernel) -> dict[Slot, Param]:
    return dict(zip(_slots(kernel.params), kernel.params, strict=True))


def _prototype_of(command: Command) -> Kernel:
    """The one that takes just this launch."""
    attributes = [_attribute(name, value) for name, value in command.attributes]
    if len({param.name for param in attributes}) < len(attributes):
        raise Untranslatable("an OpCommand is given one attribute twice")
    tensors: list[Param] = []
    is_named = True
    for role, side in ((Role.IN, command.inputs), (Role.OUT, command.outputs)):
        for position, (name, value) in enumerate(side):
            taken = [param.name for param in (*tensors, *attributes)]
            if not _can_name_parameter(name) or name in taken:
                # Generated code gives no name to a host input or an absent one.
                is_named = is_named and not name and (value.type == types.HOST or is_none(value))
                name = _free_name(role, position, taken)
            tensors.append(Param(name, CType.TENSOR, role, optional=value.type.optional))
    return Kernel(command.kernel, (*tensors, *attributes), _NOWHERE, named_slots=is_named and bool(command.outputs))


def _attribute(name: str, value: ir.Expr) -> Param:
    if not _can_name_parameter(name):
        raise Untranslatable(f"a spec cannot name an attribute `{name}`")
    if value.type not in _ATTRIBUTE_TYPES:
        raise Untranslatable(f"an OpCommand's attribute of {value.type} has no translation")
    return Param(name, _ATTRIBUTE_TYPES[value.type])


def _free_name(role: Role, position: int, taken: Sequence[str]) -> str:
    name = f"{'x' if role is Role.IN else 'y'}{position + 1}"
    while name in taken:
        name += "_"
    return name


def _names_agree(kernel: Kernel, own: Kernel) -> bool:
    known = _by_slot(kernel)
    return own.named_slots and all(slot in known and known[slot].name == p.name for slot, p in _by_slot(own).items())


def _widened(kernel: Kernel, own: Kernel) -> Kernel:
    """With what only one of the two has as optional."""
    known, passed = _by_slot(kernel), _by_slot(own)
    params = [
        replace(param, optional=param.optional or slot not in passed or passed[slot].optional)
        for slot, param in known.items()
    ]
    for slot, param in passed.items():
        if slot not in known:
            taken = [other.name for other in params]
            if param.name in taken:
                if isinstance(slot, str):
                    raise Untranslatable(f"`{slot}` names both a tensor and an attribute of {kernel.name}")
                param = replace(param, name=_free_name(*slot, taken))
            params.append(replace(param, optional=True))
    widened = replace(kernel, params=tuple(params))
    _require_fit(widened, own)
    return replace(widened, named_slots=kernel.named_slots and _names_agree(widened, own))


def _require_fit(kernel: Kernel, own: Kernel) -> None:
    known, passed = _by_slot(kernel), _by_slot(own)
    is_taken = all(slot in known and known[slot].type is param.type for slot, param in passed.items())
    is_whole = all(param.optional or (slot in passed and not passed[slot].optional) for slot, param in known.items())
    if not is_taken or not is_whole:
        raise Untranslatable(f"an OpCommand does not fit {kernel.name}({', '.join(map(str, kernel.params))})")
