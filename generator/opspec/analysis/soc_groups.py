"""Sets of SoCs that an op treats alike, and their names."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable

from opspec.analysis.oracle import Program
from opspec.lang import ir, types
from opspec.lang.records import remembered
from opspec.spec.model.op import Op
from opspec.target.env import Env
from opspec.target.socs import FAMILIES, FAMILY_OF, REPRESENTATIVE, Soc, has_aclop

SocGroup = tuple[Soc, ...]


def soc_gates(nodes: Iterable[ir.Node]) -> list[ir.Expr]:
    """The comparisons of the SoC among the nodes."""
    gates: list[ir.Expr] = []
    for node in nodes:
        if type(node) is ir.InFamilies or (type(node) is ir.Apply and types.SOC in node.builtin.params):
            gates.append(node)
    return gates


@remembered
def soc_groups(op: Op) -> list[SocGroup]:
    """The sets of SoCs that no rule or kernel of the op, or of one that it calls, tells apart."""
    ops = [op, *op.all_callees()]
    kernels = [kernel for each in ops for kernel in each.kernels.values()]
    gates = [gate for each in ops for gate in soc_gates(each.nodes)]
    gates += soc_gates(ir.walk_through_calls(rule.expr for kernel in kernels for rule in kernel.requires))
    gates += [ir.InFamilies(types.BOOL, kernel.socs, False) for kernel in kernels if kernel.socs is not None]
    return alike(frozenset(gates))


@remembered
def fact_groups(op: Op) -> list[SocGroup]:
    """The sets of SoCs of which the same is known for each kernel: whether it runs, and the dtypes that it lacks."""
    sets: set[tuple[str, ...]] = set()
    for kernel in (kernel for each in (op, *op.all_callees()) for kernel in each.kernels.values()):
        sets.add(kernel.unknown_socs)
        for limit in kernel.dtypes:
            lacked = set(limit.lacking.values())
            sets |= {tuple(family for family in limit.lacking if limit.lacking[family] == each) for each in lacked}
    return alike(frozenset(ir.InFamilies(types.BOOL, families, False) for families in sets if families))


@functools.cache
def alike(gates: frozenset[ir.Expr]) -> list[SocGroup]:
    """The sets of SoCs that none of the gates tells apart."""
    passing = [_socs_passing(gate) for gate in gates]
    groups: dict[tuple[bool, ...], list[Soc]] = {}
    for soc in Soc:
        answers = (has_aclop(soc), *(soc in socs for socs in passing))
        groups.setdefault(answers, []).append(soc)
    return [tuple(socs) for socs in groups.values()]


@functools.cache
def _socs_passing(gate: ir.Expr) -> frozenset[Soc]:
    test = Program().rule(gate, ())
    return frozenset(soc for soc in Soc if test(Env(soc)))


def common_groups(first: Iterable[SocGroup], second: Collection[SocGroup]) -> list[SocGroup]:
    """The sets of SoCs that both groupings keep together."""
    overlaps = (_overlap(one, other) for one in first for other in second)
    return [socs for socs in overlaps if socs]


@functools.cache
def _overlap(one: SocGroup, other: SocGroup) -> SocGroup:
    return tuple(soc for soc in one if soc in other)


@functools.cache
def soc_names(socs: SocGroup) -> str:
    """Whole families by their own names."""
    names = []
    for family in dict.fromkeys(FAMILY_OF[soc] for soc in socs):
        present = [soc.name for soc in FAMILIES[family] if soc in socs]
        names += [family] if len(present) == len(FAMILIES[family]) else present
    return ", ".join(names)


def typical(socs: Collection[Soc]) -> Soc:
    """The SoC of a set that makes the most familiar example."""
    return next((soc for soc in (Env.soc, *REPRESENTATIVE.values()) if soc in socs), min(socs))
