"""An op as its definition gives it, and the aclnn kernels that CANN's build, opbuild, makes from that."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from opspec.diagnostics import Span
from opspec.importer.cann.spellings import CONFIGS
from opspec.importer.cann.statements import Slot, Statement
from opspec.kernel_table.facts import Origin
from opspec.runtime.contracts.kinds import Role
from opspec.spec.model.kernel import NULLABLE, CType


@dataclass(frozen=True, kw_only=True)
class Member:
    """An input, an attribute or an output."""

    name: str
    role: Role = Role.IN
    is_attribute: bool = False
    type: CType | None = CType.TENSOR  # as the kernel takes it, or None if that is not known
    is_optional: bool = False
    version: int = 0  # of the first kernel that has it
    default: str = ""  # of an optional attribute, as a schema spells it
    dtypes: tuple[str, ...] = ()  # by CANN's names, or none if they are not known
    is_combined: bool = True  # `dtypes` has an item for each combination. Otherwise any of them goes with each
    follows: str = ""  # the input whose dtype it has

    @property
    def key(self) -> tuple[str, Role, bool]:
        return self.name, self.role, self.is_attribute

    @property
    def is_tensor(self) -> bool:
        return self.type in (CType.TENSOR, CType.TENSORS)

    @property
    def is_nullable(self) -> bool:
        """A kernel takes every optional number, and null for anything else that is optional."""
        return self.is_optional and self.type in NULLABLE


@dataclass(frozen=True, kw_only=True)
class Definition:
    name: str
    span: Span
    members: Sequence[Member]
    chips: Mapping[str, Sequence[Member]] = field(default_factory=dict)  # each with the members that it replaces
    unplaced: Sequence[Member] = ()  # those that replace a member on chips that are not known
    has_other_chips: bool = False  # it may run on more than `chips`

    def kernels(self) -> dict[str, int]:
        """The version of each kernel, by its name."""
        versions = sorted({0, *(member.version for member in self.members)})
        return {f"aclnn{self.name}V{version}" if version else f"aclnn{self.name}": version for version in versions}

    def parameters(self, version: int, replaced: Sequence[Member] = ()) -> list[Member]:
        """In the kernel's order: inputs, attributes, outputs. An output with an input's name updates that input."""
        others = {member.key: member for member in replaced}
        members = [_with_dtypes_of(each, others.get(each.key)) for each in self.members if each.version <= version]
        inputs = {each.name: each for each in members if each.role is Role.IN and not each.is_attribute}
        outputs = {each.name: each for each in members if each.role is Role.OUT}
        for name in inputs.keys() & outputs.keys():
            inputs[name] = replace(inputs[name], role=Role.INOUT)
            del outputs[name]
        for name, output in outputs.items():
            if output.follows in inputs and not output.dtypes:
                model = inputs[output.follows]
                outputs[name] = replace(output, dtypes=model.dtypes, is_combined=model.is_combined)
        return [*inputs.values(), *(each for each in members if each.is_attribute), *outputs.values()]

    def statements(self) -> Iterator[Statement]:
        families = {CONFIGS[chip]: members for chip, members in self.chips.items() if chip in CONFIGS}
        for kernel, version in self.kernels().items():
            parameters = self.parameters(version)
            is_only_output = sum(member.role is Role.OUT for member in parameters) == 1
            slots = [self._slot(member, families, is_only_output=is_only_output) for member in parameters]
            yield Statement(kernel, Origin.DEFINITION, self.span, slots, dict.fromkeys(families, True))

    def _slot(self, member: Member, families: Mapping[str, Sequence[Member]], *, is_only_output: bool) -> Slot:
        slot = Slot(_generated_name(member, is_only_output=is_only_output), member.type, member.role)
        slot.nullable = member.is_nullable
        key = replace(member, role=Role.IN).key if member.role is Role.INOUT else member.key
        said = [(each, ()) for each in (member, *(other for other in self.unplaced if other.key == key))]
        on_families = [(each, (family,)) for family, own in families.items() for each in own if each.key == key]
        for each, where in (*said, *on_families):
            slot.allow(set(each.dtypes), where)
            slot.is_open = slot.is_open or not each.dtypes
        for family, dtypes in slot.dtypes_on.items():
            slot.deny(slot.dtypes - dtypes, (family,))
        return slot


def _with_dtypes_of(member: Member, other: Member | None) -> Member:
    if other is None:
        return member
    return replace(member, dtypes=other.dtypes, is_combined=other.is_combined, follows=other.follows)


def _generated_name(member: Member, *, is_only_output: bool) -> str:
    name = re.sub(r"_+(\w)", lambda match: match[1].upper(), member.name)
    if member.role is Role.INOUT:
        return f"{name}Ref"
    if member.role is Role.OUT:
        name = "out" if is_only_output else name.removesuffix("Out") + "Out"
    return f"{name}Optional" if member.is_nullable else name
