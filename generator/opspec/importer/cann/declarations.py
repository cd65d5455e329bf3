"""Declares a kernel as its definition gives it, or as a table would list it."""

import keyword
from collections.abc import Mapping, Sequence
from dataclasses import replace

from opspec.diagnostics import Span
from opspec.importer.cann.combinations import combinations
from opspec.importer.cann.defined_ops import Definition, Member
from opspec.importer.cann.spellings import CONFIGS
from opspec.importer.failure import Untranslatable
from opspec.importer.templates import rule
from opspec.kernel_table.facts import KernelFacts
from opspec.kernel_table.names import snake_case
from opspec.kernel_table.slots import with_slot_names
from opspec.lang import ir
from opspec.runtime.contracts.dtype_limits import DtypeLimit
from opspec.runtime.contracts.kinds import Role
from opspec.spec.check.kernels import TAKEN_NAMES
from opspec.spec.model.kernel import CType, Kernel, Param
from opspec.target.socs import FAMILIES

# A team that builds for the 950 under its earlier name means the same chip.
_FAMILY_OF_CHIP = {"ascend910_95": "Ascend950", **CONFIGS}
_ANY_FAMILY = ""
_MOST_MEMBERS = 128

Members = dict[str, Member]  # by the names that a declaration gives them


def members_by_family(definition: Definition, kernel: str) -> dict[str, Members]:
    """The kernel's parameters on each family that has it, or on any if those are not known."""
    if len(definition.members) > _MOST_MEMBERS:
        raise Untranslatable(f"it has more than {_MOST_MEMBERS} inputs, outputs and attributes")
    version = definition.kernels()[kernel]
    unsure = [replace(member, dtypes=()) for member in definition.unplaced]
    replaced = {family: definition.chips[chip] for chip, family in _FAMILY_OF_CHIP.items() if chip in definition.chips}
    if definition.has_other_chips or not replaced:
        replaced = {_ANY_FAMILY: [replace(each, dtypes=()) for own in definition.chips.values() for each in own]}
    families = [family for family in (*FAMILIES, _ANY_FAMILY) if family in replaced]
    return {family: _named(definition.parameters(version, [*unsure, *replaced[family]])) for family in families}


def _named(members: Sequence[Member]) -> Members:
    named: Members = {}
    for member in members:
        if not member.name:
            raise Untranslatable("the name of one of its inputs, outputs or attributes is not a constant")
        name = snake_case(member.name).lstrip("_")
        while keyword.iskeyword(name) or name in named or name in TAKEN_NAMES:
            name += "_out" if member.role is Role.OUT else "_"
        named[name] = member
    return named


def defined_kernel(definition: Definition, name: str) -> Kernel:
    by_family = members_by_family(definition, name)
    params = []
    for own_name, member in next(iter(by_family.values())).items():
        if member.type is None:
            raise Untranslatable(f"no aclnn kernel can take `{member.name}`, or its type is not stated in the file")
        params.append(Param(own_name, member.type, member.role, member.is_nullable))
    if not params:
        raise Untranslatable("it has no inputs, outputs or attributes")
    rules = {family: combinations(members).rules() for family, members in by_family.items()}
    return Kernel(
        name=name,
        params=tuple(params),
        span=definition.span,
        socs=None if _ANY_FAMILY in by_family else tuple(by_family),
        requires=_requirements(rules, params, definition.span),
        dtypes=tuple(limit for param in params if (limit := _limit(param, by_family))),
    )


def _limit(param: Param, by_family: Mapping[str, Members]) -> DtypeLimit | None:
    taken = {family: members[param.name].dtypes for family, members in by_family.items()}
    if not param.is_tensor or not all(taken.values()):
        return None
    allowed = tuple(dict.fromkeys(dtype for dtypes in taken.values() for dtype in dtypes))
    lacking = {family: tuple(dtype for dtype in allowed if dtype not in dtypes) for family, dtypes in taken.items()}
    return DtypeLimit((param.name,), allowed, {family: dtypes for family, dtypes in lacking.items() if dtypes})


def listed_kernel(facts: KernelFacts, span: Span) -> Kernel:
    """For a kernel that has a header or code of its own, which may convert a tensor before the defined op gets it."""
    facts = with_slot_names(facts, TAKEN_NAMES)
    params = [Param(param.name, CType(param.type), param.role, param.optional) for param in facts.params]
    rules = {}
    for family in facts.socs or (_ANY_FAMILY,):
        limits = [] if family in facts.unknown_socs else facts.dtypes
        allowed = {name: limit.on(family) for limit in limits for name in limit.params}
        members = {
            param.name: Member(
                name=param.name,
                type=param.type,
                is_optional=param.optional,
                dtypes=allowed.get(param.name) or (),
                is_combined=False,
            )
            for param in params
        }
        rules[family] = combinations(members).rules()
    socs = None if facts.socs is None or set(facts.socs) == set(FAMILIES) else facts.socs
    requires = _requirements(rules, params, span)
    return Kernel(facts.name, tuple(params), span, socs=socs, requires=requires, dtypes=facts.dtypes)


def _requirements(by_family: Mapping[str, Sequence[str]], params: Sequence[Param], span: Span) -> tuple[ir.Rule, ...]:
    """A rule that only some families have says which."""
    requirements = []
    for text in dict.fromkeys(text for rules in by_family.values() for text in rules):
        families = [family for family, rules in by_family.items() if text in rules]
        if len(families) < len(by_family):
            text = f"soc not in [{', '.join(families)}] or {text}"
        requirements.append(requirement(text, params, span))
    return tuple(requirements)


def requirement(text: str, params: Sequence[Param], span: Span) -> ir.Rule:
    variables = {param.name: ir.Var(param.rule_type, param.name, param.rule_type) for param in params}
    return ir.Rule(rule(text, **variables), text, span)
