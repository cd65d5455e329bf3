"""Finds the adapters of an op that end with the same statements, so that one helper can hold those."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from opspec.emit.cpp.rules import is_none
from opspec.emit.cpp.signatures import boxed_names, result_type
from opspec.lang import ir, types
from opspec.lang.records import record
from opspec.lang.types import Type
from opspec.lower.blocks import always_leaves, each_statement, with_each_step
from opspec.lower.memory.names import renamed
from opspec.runtime.contracts.kinds import FormKind
from opspec.spec.model.op import Form, Op, Overload
from opspec.spec.model.tensors import holders

_WORTH_A_HELPER = 30  # nodes. Below that, the call would be about as long as the statements
_OF_THE_FORM = (ir.FallBack, ir.Resize, ir.CheckOverlap)  # they name all of their own form's arguments


@record
class AdapterBody:
    """The statements of one form's adapter."""

    overload: Overload
    form: Form
    statements: ir.Block
    shared_call: SharedCall | None = None


@record
class SharedSteps:
    """A helper, in the names of the first adapter that calls it."""

    name: str
    first: AdapterBody
    body: ir.Block
    params: Mapping[str, Type]
    boxed: frozenset[str]  # the tensors that every caller has as c10::optional
    returns: bool  # it returns the op's results. Otherwise it only writes them, and the adapters return them


@record
class SharedCall:
    """An adapter's call of a helper."""

    steps: SharedSteps
    args: Mapping[str, ir.Var]  # by parameter
    stand_in: ir.Statement  # holds the call's place among the statements, and reads its arguments


def share_steps(op: Op, bodies: Sequence[AdapterBody]) -> tuple[list[SharedSteps], list[AdapterBody]]:
    """The helpers, and the adapters with a call in place of what those hold."""
    helpers: list[SharedSteps] = []
    result = [_absent_values_first(body) for body in bodies]
    for index in range(len(result) - 1):
        others = [other for other in range(index + 1, len(result)) if result[other].shared_call is None]
        if result[index].shared_call or not others or len(ir.walk(result[index].statements)) < _WORTH_A_HELPER:
            continue
        endings = [_Ending(op, result[index], returns=returns) for returns in (True, False)]
        found = [(ending, *ending.best_match({other: result[other] for other in others})) for ending in endings]
        ending, length, sharers = max(found, key=lambda each: len(ir.walk(each[0].tail(each[1]))) * len(each[2]))
        if sharers:
            name = f"{op.name}_steps{len(helpers) + 1 if helpers else ''}".replace("__", "_")
            steps = ending.helper(name, length, [result[other] for other in sharers])
            helpers.append(steps)
            for position in (index, *sharers):
                result[position] = ending.calling(steps, result[position], length)
    return helpers, result


def _absent_values_first(body: AdapterBody) -> AdapterBody:
    """A `let` of None stands for an input of another overload's. Once it is out of the way, the two read the same."""

    def is_absent(node: ir.Statement) -> bool:
        return isinstance(node, ir.Assign) and node.name in body.overload.lets and is_none(node.value)

    absent = [node for node in body.statements if is_absent(node)]
    if not absent:
        return body
    return replace(body, statements=(*absent, *(node for node in body.statements if not is_absent(node))))


class _Ending:
    """The statements at the end of one adapter that a helper could hold, with the op's results or without."""

    def __init__(self, op: Op, first: AdapterBody, *, returns: bool) -> None:
        self._op = op
        self._first = first
        self._returns = returns
        self._statements = self._movable(first)

    def tail(self, length: int) -> ir.Block:
        return self._statements[len(self._statements) - length :]

    def _movable(self, body: AdapterBody) -> ir.Block:
        statements = body.statements
        returned: list[str] = []
        if self._returns:
            if body.form.kind is not FormKind.FUNCTIONAL or any(each.type.annotated for each in body.overload.outputs):
                return ()
        else:
            results = _only_results(statements)
            if results is None:
                return ()
            returned = ir.reads(results)
            statements = with_each_step(statements, _without_results)
        start = len(statements)
        while start > 0 and _can_move(statements[start - 1], returned, allocates=self._returns):
            start -= 1
        return with_each_step(statements[start:], self._without_layout_notes)

    def _without_layout_notes(self, node: ir.Statement) -> list[ir.Statement]:
        """An aclnn kernel takes any strides, so its launch is the same whoever owns its outputs."""
        if isinstance(node, ir.Launch) and node.in_place and self._op.kernels[node.kernel].is_aclnn:
            return [replace(node, in_place=frozenset())]
        return [node]

    def _names_in(self, other: AdapterBody) -> dict[str, str]:
        """What another adapter calls the first one's outputs."""
        own, theirs = (holders(each.overload.outputs, each.form.params) for each in (self._first, other))
        return {own[name].name: theirs[name].name for name in own if name in theirs}

    def _common_length(self, other: AdapterBody) -> int:
        first = self._first
        if other.form.versions != first.form.versions:
            return 0
        if self._returns and result_type(other.overload, other.form) != result_type(first.overload, first.form):
            return 0
        length = 0
        own = renamed(self._statements, self._names_in(other))
        for mine, theirs in zip(reversed(own), reversed(self._movable(other)), strict=False):
            if mine != theirs:
                break
            length += 1
        source = _device_source(first)
        if any(isinstance(node, ir.Allocate) for node in each_statement(self.tail(length))):
            return length if source is not None and source == _device_source(other) else 0
        return length

    def best_match(self, others: Mapping[int, AdapterBody]) -> tuple[int, list[int]]:
        """The most statements that are worth sharing, and the adapters that have them all."""
        if len(ir.walk(self._statements)) < _WORTH_A_HELPER:
            return 0, []
        lengths = {index: self._common_length(other) for index, other in others.items()}
        length = max(lengths.values())
        tail = self.tail(length)
        if len(ir.walk(tail)) < _WORTH_A_HELPER or not ir.acts(tail):
            return 0, []
        return length, [index for index, own in lengths.items() if own == length]

    def helper(self, name: str, length: int, sharers: Sequence[AdapterBody]) -> SharedSteps:
        first, body = self._first, self.tail(length)
        earlier = first.statements[: len(first.statements) - length]
        known = {param.name: param.type.rule_type for param in first.form.params}
        known |= {name: kind for node in each_statement(earlier) for name, kind in ir.bound_by(node).items()}
        read = set(ir.reads(body))
        for node in each_statement(body):
            if isinstance(node, ir.Allocate):
                read |= {_device_source(first) or "", *([node.name] if node.appends else ())}
        # A local of an earlier branch is no argument if the helper assigns it before it reads it.
        visible = {*(param.name for param in first.form.params), *_certainly_bound(earlier)}
        params = {name: kind for name, kind in known.items() if name in read and name in visible}
        boxed = frozenset(params).intersection(*(boxed_names(each.form.params) for each in (first, *sharers)))
        return SharedSteps(name, first, body, params, boxed, self._returns)

    def calling(self, steps: SharedSteps, body: AdapterBody, length: int) -> AdapterBody:
        names = self._names_in(body)
        args = {name: ir.Var(kind, names.get(name, name), kind) for name, kind in steps.params.items()}
        stand_in = ir.Effect(ir.ListOf(types.VOID, tuple(args.values())))
        statements = [*body.statements[: len(body.statements) - length], stand_in]
        if not self._returns:
            statements.append(ir.Finish(_only_results(body.statements) or ()))
        return replace(body, statements=tuple(statements), shared_call=SharedCall(steps, args, stand_in))


def _only_results(statements: ir.Block) -> tuple[ir.Expr, ...] | None:
    """What every `return` gives, if that is always the same names."""
    results = {node.results for node in each_statement(statements) if isinstance(node, ir.Finish)}
    if len(results) != 1:
        return None
    (only,) = results
    return only if all(isinstance(result, ir.Var) for result in only) else None


def _without_results(statement: ir.Statement) -> list[ir.Statement]:
    return [replace(statement, results=()) if isinstance(statement, ir.Finish) else statement]


def _can_move(statement: ir.Statement, returned: Sequence[str], *, allocates: bool) -> bool:
    for node in each_statement((statement,)):
        if isinstance(node, _OF_THE_FORM) or (isinstance(node, ir.Allocate) and not allocates):
            return False
        changed = [node.target.name] if isinstance(node, ir.Append) else ir.bound_by(node)
        if any(name in returned for name in changed):
            return False
    return True


def _certainly_bound(block: ir.Block) -> set[str]:
    names: set[str] = set()
    for statement in block:
        names.update(ir.bound_by(statement))
        if isinstance(statement, ir.If):
            arms = [_certainly_bound(arm) for arm in (statement.then, statement.otherwise) if not always_leaves(arm)]
            names |= set.intersection(*arms) if arms else set()
    return names


def _device_source(body: AdapterBody) -> str | None:
    """The input whose device the outputs are allocated on."""
    return next((param.name for param in body.form.params if param.is_on_device), None)
