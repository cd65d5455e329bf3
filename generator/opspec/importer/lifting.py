"""Takes out of an adapter's body what a spec states beside its steps: fallbacks, checks, and its results' rules."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from opspec.importer import aten
from opspec.importer.adapters import Adapter
from opspec.importer.cpp.conversions import without_given
from opspec.importer.cpp.hand_overs import TO_ACL_OP
from opspec.importer.cpp.messages import LEFT_OUT
from opspec.importer.passes.body import is_pure, statements_in
from opspec.importer.passes.closing import Closer
from opspec.importer.passes.dead_code import with_checks_kept, without_dead_code
from opspec.importer.passes.memory import Memory
from opspec.importer.results import Result, Returned, lift_target, written_in_some_environments
from opspec.importer.signatures import Schema
from opspec.importer.simplify import joined, negated
from opspec.importer.table import TableEntry
from opspec.lang import ir, types
from opspec.lang.builtins import AtenOp
from opspec.runtime.contracts.kinds import FormKind
from opspec.spec.model.kernel import Kernel
from opspec.spec.unparse.drafts import CheckDraft


class Outline(Enum):
    """What gives the results of an entry whose backend stays hand-written."""

    CODE = auto()  # the part of its C++ that has a translation
    SCHEMA = auto()
    ATEN = auto()  # the meta of ATen's op


@dataclass(eq=False, kw_only=True)
class Lifted:
    """Its rules are closed: they read only inputs, and the names of `closer.lets`."""

    adapter: Adapter
    closer: Closer
    memory: Memory
    results: list[Result] = field(default_factory=list)
    checks: list[CheckDraft] = field(default_factory=list)
    when_missing: list[str] = field(default_factory=list)
    also_when: ir.Expr | None = None
    checks_follow_fallback: bool = False  # in the C++, where a spec's checks come first
    fallback_checks_dtypes: bool = False  # those of the out= tensors, by the same rules
    steps: ir.Block = ()
    mutated: set[str] = field(default_factory=set)
    cpu_scalars: set[str] = field(default_factory=set)
    outline: Outline | None = None  # None for an entry that is translated

    @property
    def entry(self) -> TableEntry:
        return self.adapter.entry

    @property
    def schema(self) -> Schema:
        return self.entry.schema

    @property
    def kind(self) -> FormKind:
        return self.schema.kind

    @property
    def falls_back(self) -> bool:
        return bool(self.when_missing or self.also_when)

    @property
    def targets(self) -> list[ir.Var]:
        written = self.schema.arguments[:1] if self.kind is FormKind.INPLACE else self.schema.targets
        return [argument.var for argument in written]


def lifted(adapter: Adapter, kernel: Callable[[str], Kernel | None]) -> Lifted:
    schema, body = adapter.entry.schema, adapter.body
    inputs = [argument.var.name for argument in schema.inputs]
    form = Lifted(adapter=adapter, closer=Closer(body, inputs), memory=Memory(body, kernel))
    block = without_dead_code(with_checks_kept(body.block))
    form.mutated = form.memory.written(block).intersection(inputs)
    form.cpu_scalars = _cpu_scalars(adapter.entry, block)
    for statement in block:
        if any(isinstance(each, ir.Finish) for each in statements_in((statement,))):
            break
        if isinstance(statement, ir.Assign):
            form.closer.allow(statement.name)
    if schema.kind is FormKind.FUNCTIONAL:
        kinds = [result.type.rule_type.required for result in schema.returns]
        form.results, block = Returned(block, form.closer, form.memory).lift(kinds)
    for target in form.targets:
        result, block = lift_target(block, target, form.closer)
        if schema.kind is FormKind.OUT:
            result.written_if = written_in_some_environments(block, target, form.closer, form.memory)
        form.results.append(result)
    form.steps = _without_preamble(block, form)
    return form


def _without_preamble(block: ir.Block, form: Lifted) -> ir.Block:
    """Lifts the fallbacks and the checks that come before anything is done."""
    kept: list[ir.Statement] = []
    may_fall_back = True
    for position, statement in enumerate(block):
        if isinstance(statement, ir.If) and statement.then == (TO_ACL_OP,) and not statement.otherwise:
            if not may_fall_back or not _lift_fallback(statement.test, form):
                return (*kept, *block[position:])
        elif (checks := _as_checks(statement, ir.TRUE, form.closer)) is not None:
            form.checks += [check for check in checks if check not in form.checks]
            form.checks_follow_fallback |= bool(checks) and form.falls_back
            if not isinstance(statement, ir.Require):
                kept.append(_without_checks(statement))
        elif _only_prepares(statement):
            may_fall_back = may_fall_back and isinstance(statement, ir.Assign) and is_pure(statement.value)
            kept.append(statement)
        else:
            return (*kept, *block[position:])
    return tuple(kept)


def _only_prepares(statement: ir.Statement) -> bool:
    """Whether it launches nothing and lets no call return."""
    inside = list(statements_in((statement,)))
    return not ir.acts([statement]) and not any(isinstance(each, ir.Finish | ir.FallBack) for each in inside)


def _lift_fallback(test: ir.Expr, form: Lifted) -> bool:
    if isinstance(kernel := negated(test), ir.Gate) and kernel.subject is ir.GateSubject.KERNEL:
        form.when_missing.append(kernel.value)
        return True
    closed = form.closer.attempt(test)
    if closed is not None:
        form.also_when = closed if form.also_when is None else joined(ir.Connective.OR, form.also_when, closed)
    return closed is not None


def _as_checks(statement: ir.Statement, guard: ir.Expr, closer: Closer) -> list[CheckDraft] | None:
    """The checks of a statement that only checks and computes, each under the conditions around it."""
    if isinstance(statement, ir.Assign):
        return [] if is_pure(statement.value) else None
    test = closer.attempt(statement.test) if isinstance(statement, ir.Require | ir.If) else None
    if test is None or _reads_a_format(closer.in_full(test)):
        return None
    if isinstance(statement, ir.Require):
        message = tuple(
            part if isinstance(part, str) else closer.attempt(part) or LEFT_OUT for part in statement.message
        )
        return [CheckDraft(joined(ir.Connective.OR, negated(guard), test), message, statement.code)]
    assert isinstance(statement, ir.If)
    found: list[CheckDraft] = []
    for arm, holds in ((statement.then, test), (statement.otherwise, negated(test))):
        for inner in arm:
            checks = _as_checks(inner, joined(ir.Connective.AND, guard, holds), closer)
            if checks is None:
                return None
            found += checks
    # A condition that guards many checks is better written once.
    return found if len(found) <= 2 else None


def _reads_a_format(test: ir.Expr) -> bool:
    """The fake runs the checks, and its tensors have no format."""
    return any(isinstance(node, ir.Apply) and node.builtin.name == ".format" for node in ir.walk_through_calls([test]))


def _without_checks(statement: ir.Statement) -> ir.Statement:
    if not isinstance(statement, ir.If):
        return statement
    then, otherwise = (
        tuple(_without_checks(each) for each in arm if not isinstance(each, ir.Require))
        for arm in (statement.then, statement.otherwise)
    )
    return replace(statement, then=then, otherwise=otherwise)


def _cpu_scalars(entry: TableEntry, block: ir.Block) -> set[str]:
    """The inputs that may be scalars on the CPU."""
    taken = _asked_for_device(block)
    nodes = ir.walk_through_calls(block)
    if entry.aten and not any(isinstance(node, ir.Launch) for node in nodes):
        for node in ir.walk(block):
            origin = node.builtin.origin if isinstance(node, ir.Apply) else None
            if isinstance(node, ir.Apply) and isinstance(origin, AtenOp) and not aten.checks_devices(origin.name):
                taken |= {arg.name for arg in node.args[1:] if isinstance(arg, ir.Var) and arg.type == types.TENSOR}
    reachable = (each for each in entry.schema.inputs if each.keyword or entry.aten or not entry.checks_devices)
    return taken.intersection(each.var.name for each in reachable)


def _asked_for_device(roots: Sequence[ir.Node]) -> set[str]:
    """The names of the tensors of which the code reads the value, or asks whether they are on the CPU."""
    asked = set()
    nodes = ir.walk(roots)
    refused = {id(node) for each in nodes if isinstance(each, ir.Require) for node in ir.walk([each])}
    for node in nodes:
        positions: Sequence[int] = ()
        if (
            isinstance(node, ir.Apply)
            and node.builtin.name in (".is_cpu_scalar", ".is_cpu", ".read()")
            and id(node) not in refused
        ):
            positions = [0]
        elif isinstance(node, ir.Call) and any(param.type == types.TENSOR for param in node.function.params):
            inner = _asked_for_device(node.function.body)
            positions = [index for index, param in enumerate(node.function.params) if param.name in inner]
        if isinstance(node, ir.Apply | ir.Call):
            args = (without_given(node.args[index]) for index in positions)
            asked |= {arg.name for arg in args if isinstance(arg, ir.Var)}
    return asked
